"""`rcnn export`"""

import re
from argparse import Namespace

from rcnn.cli.printing import print_json, printable
from rcnn.data.images import MAX_PIXELS
from rcnn.detector.export import export_complete, export_onnx
from rcnn.detector.model import Model
from rcnn.errors import RcnnError
lazy from rcnn.detector.detector import VOC_MODEL


def run(arguments: Namespace) -> None:
    out, size = arguments.out, None if arguments.size is None else _size(arguments.size)
    as_onnx = out.suffix.lower() == ".onnx"
    if size and not as_onnx:
        raise RcnnError("--size is for ONNX files. Leave it out, or give --out a name that ends in .onnx.")
    model = Model.load(arguments.model or VOC_MODEL)
    if as_onnx:
        export_onnx(model, out, size)
        use = f"takes images of {f'{size[0]}x{size[1]} pixels' if size else 'any size'}"
    else:
        export_complete(model, out)
        use = "holds its backbone, and so needs no download"
    if arguments.json:
        print_json({"out": str(out), "format": "onnx" if as_onnx else "rcnn", "bytes": out.stat().st_size})
    else:
        print(f"Wrote {printable(out)} ({out.stat().st_size / 1e6:.0f} MB). It {use}.")


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,9})[xX]([0-9]{1,9})", text)
    if not match or not 0 < int(match[1]) * int(match[2]) <= MAX_PIXELS:
        raise RcnnError(
            f"--size should be like 640x480, and at most {MAX_PIXELS // 10**6} megapixels, not {text!r}"
        )
    return int(match[1]), int(match[2])
