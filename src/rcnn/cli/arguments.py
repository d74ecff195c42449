"""The command line's arguments and help."""

from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from contextlib import suppress
from pathlib import Path

from rcnn import __version__

DATASET = "a folder of images with VOC, COCO, YOLO, LabelMe, CVAT or CSV labels"
IMAGES = "image files, or folders of them"


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="rcnn",
        description="Train and run an R-CNN object detector, with or without a GPU.",
        epilog=_examples("detect photo.jpg --draw out/", "train my-dataset --out my.model", "train --help"),
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"rcnn {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, about: str, *examples: str) -> ArgumentParser:
        epilog = _examples(*(f"{name} {example}".rstrip() for example in examples))
        added = commands.add_parser(
            name, help=about, description=about, epilog=epilog, formatter_class=RawDescriptionHelpFormatter
        )
        added.add_argument("--json", action="store_true", help="print the result as JSON")
        return added

    check = command(
        "check", "summarise a dataset and list all its problems", "my-dataset", "my-dataset --json"
    )
    check.add_argument("dataset", type=Path, metavar="DATASET", help=DATASET)

    propose = command(
        "propose",
        "print selective search's boxes, best first",
        "photo.jpg --top 10",
        "photos/ --mode turbo --set a2=0 --json",
        "my-dataset --top 2000 --out boxes.csv",
    )
    propose.add_argument("images", nargs="+", metavar="IMAGES", help=IMAGES)
    propose.add_argument("--mode", default="fast", help="single, fast (the default), quality or turbo")
    propose.add_argument("--top", type=_count, metavar="N", help="only the first N boxes of each image")
    propose.add_argument("--out", type=Path, metavar="FILE", help="write a CSV file for proposals.file")
    _add_settings(propose, "a key of the proposals block")

    train = command(
        "train",
        "train and test a detector",
        "my-dataset --out my.model",
        "my-dataset --out my.model --set features.map_size=640 --set detect.nms_iou=0.5",
        "my-dataset --out my.model --set model.scores=svm --set svm.c=0.01",
    )
    train.add_argument("dataset", metavar="DATASET", help=f"{DATASET}, or scenes, voc2007 or bccd")
    train.add_argument("--out", type=Path, required=True, metavar="MODEL", help="the model file to write")
    train.add_argument(
        "--preset", default="modern", metavar="NAME", help="modern (the default), search, paper or offline"
    )
    _add_settings(train, "a key of params.yaml that the run uses")

    detect = command(
        "detect",
        "find objects in images",
        "photo.jpg --draw out/",
        "photos/ --model my.model --out found.csv",
    )
    detect.add_argument("images", nargs="+", metavar="IMAGES", help=IMAGES)
    detect.add_argument("--model", type=Path, help="default: the built-in model of VOC's 20 classes")
    detect.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="a .json (COCO results) or .csv file, or a folder (VOC results)",
    )
    detect.add_argument("--draw", type=Path, metavar="DIR", help="write the images here, with their boxes")
    detect.add_argument(
        "--threshold",
        type=_score,
        default=0.5,
        metavar="SCORE",
        help="the lowest score to keep (default 0.5)",
    )

    evaluate = command(
        "evaluate",
        "score a model, or any detector's results",
        "my-dataset --model my.model",
        "VOC2007 --detections results/ --split test --json",
    )
    evaluate.add_argument("dataset", type=Path, metavar="DATASET", help=DATASET)
    scored = evaluate.add_mutually_exclusive_group(required=True)
    scored.add_argument("--model", type=Path, help="a model file")
    scored.add_argument(
        "--detections", type=Path, metavar="PATH", help="a VOC results folder or a COCO results file"
    )
    evaluate.add_argument("--split", metavar="NAME", help="default: the split that training tests on")
    evaluate.add_argument(
        "--iou", type=_score, default=0.5, help="the overlap that counts as found (default 0.5)"
    )

    for runs_model in (detect, evaluate):
        runs_model.add_argument(
            "--device", default="auto", help="auto (the default), cpu, cuda, cuda:N or mps"
        )
        runs_model.add_argument(
            "--scale",
            type=float,
            default=1,
            metavar="FACTOR",
            help="look this many times as closely, to find small objects in large images",
        )
        runs_model.add_argument(
            "--precision",
            default="auto",
            choices=("auto", "float32", "bfloat16", "float16", "int8"),
            help="default: the one that the model was trained in, if this device has it",
        )

    store = command("store", "show the size of this folder's store of finished stages", "", "--prune")
    store.add_argument("--prune", action="store_true", help="delete what no current result needs")
    return parser


def _add_settings(parser: ArgumentParser, keys: str) -> None:
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help=f"{keys}; may be repeated"
    )


def _examples(*lines: str) -> str:
    return "examples:" + "".join(f"\n  rcnn {line}" for line in lines)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"should be a whole number from 1, not {text!r}")
    return int(text)


def _score(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise ArgumentTypeError(f"should be a number from 0 to 1, not {text!r}")
