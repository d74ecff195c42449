"""`rcnn train`"""

import shlex
from argparse import Namespace

from rcnn.cli.printing import points, print_json, print_notes, print_scores, printable
from rcnn.params.loading import parse_assignments
from rcnn.pipeline.api import train


def run(arguments: Namespace) -> None:
    done = train(
        arguments.dataset, arguments.out, preset=arguments.preset, settings=parse_assignments(arguments.set)
    )
    splits, images = done.dataset["splits"], done.dataset["images"]
    if arguments.json:
        about = {"splits": splits, "images": images, "notes": done.dataset["notes"] + done.diagnosis}
        files = {"model": str(done.model), "report": str(done.report)}
        print_json({**done.metrics, "at_threshold": done.at_threshold, **about, **files})
        return
    kind = "synthetic images" if done.dataset["synthetic"] else "images"
    print(
        f"Trained on {images['train']} {kind} ({splits['train']}), tested on {images['test']} ({splits['test']})."
    )
    print_notes(done.dataset["notes"])
    print_scores(done.metrics, done.at_threshold)
    print(
        f"The model keeps that threshold. The same {images['test']} test images chose it, which can flatter it: "
        f"F1 is {points(done.at_threshold['crossed_f1'])} if each half of them chooses for the other.\n"
    )
    for reason in done.diagnosis:
        print(printable(reason))
    print(f"Model:  {done.model}\nReport: {done.report}")
    print(f"Next:   rcnn detect PHOTO --model {shlex.quote(str(done.model))} --draw out/")
