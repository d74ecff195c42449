"""`rcnn train`"""

import shlex
from argparse import Namespace

from rcnn.cli.printing import print_ap, print_json, printable
from rcnn.params.loading import parse_assignments
from rcnn.pipeline.api import train


def run(arguments: Namespace) -> None:
    done = train(
        arguments.dataset, arguments.out, preset=arguments.preset, settings=parse_assignments(arguments.set)
    )
    splits, images = done.dataset["splits"], done.dataset["images"]
    if arguments.json:
        about = {"splits": splits, "images": images, "notes": done.dataset["notes"] + done.diagnosis}
        print_json({**done.metrics, **about, "model": str(done.model), "report": str(done.report)})
        return
    kind = "synthetic images" if done.dataset["synthetic"] else "images"
    print(
        f"Trained on {images['train']} {kind} ({splits['train']}), tested on {images['test']} ({splits['test']})."
    )
    print("".join(f"Note: {printable(note)}\n" for note in done.dataset["notes"]))
    print_ap(done.metrics)
    for reason in done.diagnosis:
        print(printable(reason))
    print(f"Model:  {done.model}\nReport: {done.report}")
    print(f"Next:   rcnn detect PHOTO --model {shlex.quote(str(done.model))} --draw out/")
