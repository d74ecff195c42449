"""`rcnn propose`"""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from rcnn.cli.batch import Batch
from rcnn.cli.printing import print_json, printable
from rcnn.outputs import CSV, check_output
from rcnn.parallel import available_cores, ordered_map
from rcnn.params.block import validate
from rcnn.params.loading import parse_assignments
from rcnn.params.proposals import ProposalParams
from rcnn.progress import say
from rcnn.proposals.search import search
lazy from rcnn.proposals.from_file import write_proposals


def run(arguments: Namespace) -> None:
    settings = {
        key.removeprefix("proposals."): value for key, value in parse_assignments(arguments.set).items()
    }
    params = validate(ProposalParams, {"mode": arguments.mode, **settings})
    top = arguments.top or (params.max_boxes if "max_boxes" in settings else None)
    batch = Batch(arguments.images, "Searching")
    if arguments.out:
        check_output(arguments.out, CSV)

    def propose(image: tuple[Path, np.ndarray]) -> tuple[Path, np.ndarray]:
        return image[0], search(image[1], params)[:top]

    results: Iterable[tuple[Path, np.ndarray]] = ordered_map(propose, batch, available_cores())
    if arguments.json:
        results = list(results)
    if arguments.out and write_proposals(arguments.out, results):
        say(f"Written to {arguments.out}")
    if arguments.json:
        print_json([{"image": str(path), "boxes": boxes.tolist()} for path, boxes in results])
    elif not arguments.out:
        for path, boxes in results:
            name = printable(path)
            print("".join(f"{name}\t{x1}\t{y1}\t{x2}\t{y2}\n" for x1, y1, x2, y2 in boxes.tolist()), end="")
    batch.finish()
