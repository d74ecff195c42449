"""Each `rcnn` command and Python call, on every kind of input."""

import shlex
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from inputs import write_inputs
from timing import shares, show, timed

COPIES = 5
PAPER_METHOD = (
    "features={backbone: resnet18, layer: pool5, size: 64, context: 4}",
    "proposals={mode: turbo, max_boxes: 200}",
)


def run(folder: Path) -> None:
    paths = write_inputs(folder / "data", COPIES)
    one = {kind: images[0].relative_to(folder) for kind, images in paths.items()}
    timed(f"rcnn detect {one['small']}", folder)  # downloads and compiles, which `start_up` times
    settings = shlex.join(f"--set={setting}" for setting in (*PAPER_METHOD, "finetune.steps=0"))
    commands = {
        "--help": "--help",
        "check": "check data",
        **{f"propose, {kind}": f"propose {path}" for kind, path in one.items()},
        **{f"detect, {kind}": f"detect {path} --draw drawn" for kind, path in one.items()},
        "train, cold": "train data --out my.model",
        "train, warm": "train data --out my.model",
        "train with SVMs, cold": f"train data --out svm.model --preset paper {settings}",
        "detect, all images": "detect data --model my.model --threshold 0 --out found.json",
        "evaluate --model": "evaluate data --model my.model",
        "evaluate --detections": "evaluate data --detections found.json",
        "evaluate, two models": "evaluate data --model my.model --model svm.model",
        **{
            f"label, {kind}": f"label {path} --model my.model --format yolo --out labels-{number}"
            for number, (kind, path) in enumerate(one.items())
        },
        "label, all images": "label data --model my.model --format coco --out labels",
        "audit, after training": "audit data",
        "export, ONNX": "export --model my.model --out my.onnx",
        "export, with the backbone": "export --model my.model --out whole.model",
        "info": "info my.model",
        "store": "store",
    }
    timings = {f"rcnn {name}": timed(f"rcnn {arguments}", folder) for name, arguments in commands.items()}
    timings["rcnn.train, warm"] = timed("""python -c 'import rcnn; rcnn.train("data", "my.model")'""", folder)
    show({name: timing.row() for name, timing in timings.items()})
    show(pd.DataFrame({f"{name}, %": shares(timing) for name, timing in timings.items() if "cold" in name}))
    _python_calls(folder, paths)


def _python_calls(folder: Path, paths: dict[str, list[Path]]) -> None:
    import rcnn

    built_in, modern, svms = (
        rcnn.Detector.load(name and folder / name) for name in (None, "my.model", "svm.model")
    )
    calls = {
        "selective_search": lambda images: list(map(rcnn.selective_search, images)),
        "detect, one by one": lambda images: list(map(built_in.detect, images)),
        "detect, a list": built_in.detect,
        "detect, a list, 80 classes": modern.detect,
        "detect, a list, 80 SVMs": svms.detect,
    }
    print("Seconds an image, from Python")
    show(
        {
            name: {"first call": _seconds_an_image(call, paths["small"][:1])}
            | {kind: _seconds_an_image(call, images[:COPIES]) for kind, images in paths.items()}
            for name, call in calls.items()
        },
        2,
    )


def _seconds_an_image(call: Callable[[list[Path]], object], images: list[Path]) -> float:
    started = time.perf_counter()
    call(images)
    return (time.perf_counter() - started) / len(images)
