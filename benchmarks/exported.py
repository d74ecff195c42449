"""A model's AP beside that of its ONNX file, which runs in an environment of ONNX Runtime and Pillow alone.

    python benchmarks/exported.py MODEL DATASET [--images N]

uv makes that environment, with Python 3.14, since ONNX Runtime has no build for 3.15.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import rcnn
from rcnn.data.reading import read_dataset
from rcnn.data.splits import default_test_split, find_split
from rcnn.detector.export import export_onnx
from rcnn.detector.model import Model
from rcnn.evaluation.average_precision import evaluate
from rcnn.evaluation.coco import coco_ap

APART = "uv run --quiet --isolated --no-project --python 3.14 --with onnxruntime --with pillow python -I -c"
RUNTIME = """
import importlib.util, json, sys, time
import numpy as np, onnxruntime
from PIL import Image, ImageOps
assert not importlib.util.find_spec("torch")
session, found, start = onnxruntime.InferenceSession(sys.argv[1]), [], time.perf_counter()
for path in json.load(sys.stdin):
    image = np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))
    found.append([output.tolist() for output in session.run(None, {"image": image})])
classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
print(json.dumps([onnxruntime.__version__, time.perf_counter() - start, classes, found]))
"""


def run_apart(file: Path, images: list[str]) -> tuple[str, float, list[rcnn.Detections]]:
    version, seconds, classes, found = json.loads(
        subprocess.check_output(
            [*APART.split(), RUNTIME, file],
            input=json.dumps(images).encode(),
            env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"},
        )
    )
    detections = [
        rcnn.Detections(np.float32(boxes).reshape(-1, 4), np.float32(scores), np.array(classes)[np.intp(ids)])
        for boxes, scores, ids in found
    ]
    return f"ONNX Runtime {version}", seconds, detections


def without_shortcuts(model: Model) -> rcnn.Detector:
    """It computes what the ONNX file should, which tells an error in the export from the effect of rounding."""
    features = model.settings.features.model_copy(update={"map_quick": False, "compact": False})
    settings = model.settings.model_copy(update={"features": features})
    return rcnn.Detector(replace(model, settings=settings), device="cpu", precision="float32")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--images", type=int, help="only the first so many of the test split")
    parser.add_argument(
        "--onnx", type=Path, help="an earlier export of the model, to use instead of a new one"
    )
    arguments = parser.parse_args()
    dataset, detector = read_dataset(arguments.dataset), rcnn.Detector.load(arguments.model, device="cpu")
    split = default_test_split(dataset)
    samples = find_split(dataset, split)[: arguments.images]
    images = [str(sample.path) for sample in samples]

    runs = []
    for name, each in (("rcnn", detector), ("rcnn without shortcuts", without_shortcuts(detector.model))):
        start = time.perf_counter()
        found = each(images, threshold=0)
        runs.append((name, time.perf_counter() - start, found))
    with tempfile.TemporaryDirectory() as folder:
        file = arguments.onnx or Path(folder, "model.onnx")
        if not arguments.onnx:
            export_onnx(detector.model, file)
        runs.append(run_apart(file, images))

    print(f"{len(samples)} images of {split}")
    for name, seconds, found in runs:
        result = evaluate(samples, found, detector.classes)
        print(
            f"{name:<22} AP at IoU 0.5 {100 * result.map_all_points:.2f} (11-point {100 * result.map:.2f}), "
            f"COCO AP {100 * coco_ap(samples, found):.2f}, {1000 * seconds / len(samples):.0f} ms an image"
        )


if __name__ == "__main__":
    main()
