"""`rcnn propose`"""

from argparse import Namespace
from pathlib import Path

import numpy as np

from rcnn.cli.batch import Batch
from rcnn.cli.tables import print_json, printable
from rcnn.parallel import available_cores, ordered_map
from rcnn.params.block import validate
from rcnn.params.loading import parse_assignments
from rcnn.params.proposals import ProposalParams
from rcnn.proposals.search import search


def run(arguments: Namespace) -> None:
    settings = {
        key.removeprefix("proposals."): value for key, value in parse_assignments(arguments.set).items()
    }
    params = validate(ProposalParams, {"mode": arguments.mode, **settings})
    top = arguments.top or (params.max_boxes if "max_boxes" in settings else None)
    batch = Batch(arguments.images, "Searching")

    def propose(image: tuple[Path, np.ndarray]) -> tuple[Path, list[list[int]]]:
        return image[0], search(image[1], params)[:top].tolist()

    results = ordered_map(propose, batch, available_cores())
    if arguments.json:
        print_json([{"image": str(path), "boxes": boxes} for path, boxes in results])
    else:
        for path, boxes in results:
            name = printable(path)
            print("".join(f"{name}\t{x1}\t{y1}\t{x2}\t{y2}\n" for x1, y1, x2, y2 in boxes), end="")
    batch.finish()
