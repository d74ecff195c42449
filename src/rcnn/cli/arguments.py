"""The command line's arguments and help."""

from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from contextlib import suppress
from pathlib import Path

from rcnn import __version__

DATASET = "a folder of images with VOC, COCO, YOLO, LabelMe, CVAT or CSV labels"
IMAGES = "image files, or folders of them"
BUILT_IN = "default: the built-in model of VOC's 20 classes"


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
        "--preset",
        default="modern",
        metavar="NAME",
        help="modern (the default), fast, search, paper or offline",
    )
    _add_settings(train, "a key of params.yaml that the run uses")

    detect = command(
        "detect",
        "find objects in images and videos",
        "photo.jpg --draw out/",
        "photos/ --model my.model --out found.csv",
        "street.mp4 --classes car,bus --draw out/",
    )
    detect.add_argument(
        "images", nargs="+", metavar="IMAGES", help="image or video files, or folders of them"
    )
    detect.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="a .json (COCO results) or .csv file, or a folder (VOC results)",
    )
    detect.add_argument(
        "--draw", type=Path, metavar="DIR", help="write the images and videos here, with their boxes"
    )
    detect.add_argument("--crop", type=Path, metavar="DIR", help="write a picture of each object here")
    detect.add_argument("--classes", metavar="A,B", help="keep only these classes")

    label = command(
        "label",
        "write a model's detections as labels, for a person to correct",
        "new-photos/ --model my.model --format yolo --out to-correct/",
    )
    label.add_argument("images", nargs="+", metavar="IMAGES", help=IMAGES)
    label.add_argument("--format", required=True, choices=("yolo", "coco", "voc", "labelstudio"))
    label.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write")

    audit = command(
        "audit", "list a dataset's doubtful labels, likeliest first", "my-dataset", "my-dataset --json"
    )
    audit.add_argument("dataset", type=Path, metavar="DATASET", help=DATASET)
    audit.add_argument("--out", type=Path, metavar="PAGE", help="the page of close-ups to write")
    audit.add_argument("--preset", default="modern", metavar="NAME", help="modern (the default) or fast")
    _add_settings(audit, "a key of params.yaml, as in train")

    export = command(
        "export",
        "write a model as ONNX, or as one file with its backbone inside",
        "--model my.model --out my.onnx",
        "--model my.model --out complete.model",
    )
    export.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="a name that ends in .onnx, or any other"
    )
    export.add_argument(
        "--size", metavar="WIDTHxHEIGHT", help="the size of the images that the ONNX file is for"
    )

    info = command("info", "describe a model", "my.model", "my.model --json")
    info.add_argument("model", type=Path, nargs="?", metavar="MODEL", help=BUILT_IN)

    evaluate = command(
        "evaluate",
        "score a model, compare two, or score any detector's results",
        "my-dataset --model my.model",
        "my-dataset --model before.model --model after.model",
        "VOC2007 --detections results/ --split test --json",
    )
    evaluate.add_argument("dataset", type=Path, metavar="DATASET", help=DATASET)
    scored = evaluate.add_mutually_exclusive_group(required=True)
    scored.add_argument(
        "--model", type=Path, action="append", help="a model file; give it twice to compare two"
    )
    scored.add_argument(
        "--detections", type=Path, metavar="PATH", help="a VOC results folder or a COCO results file"
    )
    evaluate.add_argument("--split", metavar="NAME", help="default: the split that training tests on")
    evaluate.add_argument(
        "--iou", type=_score, default=0.5, help="the overlap that counts as found (default 0.5)"
    )

    for takes_model in (detect, label, export):
        takes_model.add_argument("--model", type=Path, help=BUILT_IN)
    for keeps in (detect, label, evaluate):
        keeps.add_argument(
            "--threshold",
            type=_score,
            metavar="SCORE",
            help="the lowest score to keep (default: the model's own)",
        )
    for runs_model in (detect, label, evaluate):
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
