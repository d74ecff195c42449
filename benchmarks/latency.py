"""From a VOC photo's file to its boxes, against YOLO11. RCNN_TEST_DATA names the data folder.

    python benchmarks/latency.py [MODEL...]

Each detector has two threads, and takes its turn on each photo. Ultralytics runs offline at 640 px with random
weights, so its suppression has little to do, and its ONNX files have none. All ONNX files run in OpenVINO.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from features import DATA, product_rate, timed
from peer_environments import HERE, install_peers

import rcnn
from rcnn.data.images import load_image
from rcnn.detector.detector import VOC_MODEL
from rcnn.networks.hardware import Hardware

PEERS = ("yolo11n", "yolo11s", "yolo11m")
PHOTOS, WARM_UP = 20, 2
PAUSE = 0.1  # seconds, for the last detector's threads to stop spinning


def ask(peer: subprocess.Popen[str], name: str, photo: Path) -> float:
    print(json.dumps([name, str(photo)]), file=peer.stdin, flush=True)
    return next(float(line.split()[1]) for line in peer.stdout if line.startswith("seconds "))


def main(models: list[Path], folder: Path) -> None:
    files = sorted((DATA / "data/voc2007-subset/JPEGImages").resolve().iterdir())
    photos = [file for file in files[:100] if load_image(file).shape[:2] == (375, 500)][: WARM_UP + PHOTOS]
    offline = os.environ | {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": str(folder)}
    command = [install_peers("yolo"), HERE.resolve() / "latency_peer.py"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=folder, env=offline
    ) as peer:
        runs: dict[str, Callable[[Path], float]] = {}
        for name in PEERS:
            runs |= {each: partial(ask, peer, each) for each in (name, f"{name}.onnx")}
        for model in models:
            detector, exported = (
                rcnn.Detector.load(model, device="cpu", workers=2),
                folder / f"{model.stem}.onnx",
            )
            subprocess.run(
                ["rcnn", "export", "--model", model, "--out", exported, "--size", "500x375"], check=True
            )
            runs[model.stem] = lambda photo, detector=detector: timed(partial(detector.detect, photo))[0]
            runs[exported.name] = partial(ask, peer, str(exported))
        seconds: dict[str, list[float]] = {name: [] for name in runs}
        for photo in photos:
            for name, run in runs.items():
                time.sleep(PAUSE)
                seconds[name].append(run(photo))
    median = {name: 1000 * statistics.median(times[WARM_UP:]) for name, times in seconds.items()}
    print("| ms a photo | in PyTorch | as ONNX |\n|---|---|---|")
    for name in (*PEERS, *(model.stem for model in models)):
        print(f"| {name} | {median[name]:.0f} | {median[f'{name}.onnx']:.0f} |")
    for precision in ("float32", *(each for each in Hardware().precisions() if each != "int8_pairs")):
        print(
            f"A matrix product in {precision}: {product_rate(precision, 'cpu') / 1e9:.0f} billion operations a second"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(list(map(Path, sys.argv[1:])) or [VOC_MODEL], Path(scratch))
