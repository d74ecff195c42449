"""Runs beside Ultralytics, for latency.py. It answers each line `[detector, photo]` with the seconds taken."""

import json
import sys
import time
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import openvino
import torch
from PIL import Image
from ultralytics import YOLO

THREADS = 2


def in_openvino(file: str, prepare: Callable[[Image.Image], np.ndarray]) -> Callable[[str], object]:
    compiled = openvino.compile_model(file, "CPU", {"INFERENCE_NUM_THREADS": THREADS})
    return lambda photo: compiled(prepare(Image.open(photo).convert("RGB")))


def for_yolo(image: Image.Image) -> np.ndarray:
    pixels = np.asarray(image.resize((640, 480), Image.Resampling.BILINEAR), np.float32)
    return pixels.transpose(2, 0, 1)[None] / 255


@cache
def load(name: str) -> Callable[[str], object]:
    """`yolo11n`, `yolo11n.onnx`, or the path of one of our ONNX files."""
    if not name.startswith("yolo"):
        return in_openvino(name, np.array)
    model = YOLO(f"{name.removesuffix('.onnx')}.yaml")
    if name.endswith(".onnx"):
        return in_openvino(model.export(format="onnx", imgsz=(480, 640), simplify=False), for_yolo)
    return partial(model.predict, device="cpu", verbose=False)


for line in sys.stdin:
    name, photo = json.loads(line)
    detect = load(name)
    torch.set_num_threads(THREADS)  # Ultralytics sets its own
    start = time.perf_counter()
    detect(photo)
    print("seconds", time.perf_counter() - start, flush=True)
