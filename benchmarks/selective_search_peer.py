"""Runs the peers for selective_search.py, in their own environment: one JSON request a line, one reply."""

import json
import sys
import time
import warnings

import cv2
import numpy as np
import selectivesearch


def opencv(pixels: np.ndarray, quality: bool) -> np.ndarray:
    search = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
    search.setBaseImage(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))
    if quality:
        search.switchToSelectiveSearchQuality()
    else:
        search.switchToSelectiveSearchFast()
    boxes = search.process()
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def python_package(pixels: np.ndarray) -> np.ndarray:
    """One hierarchy, with the settings of our single mode. Its widths and heights are one pixel short."""
    _, regions = selectivesearch.selective_search(pixels, scale=100, sigma=0.8, min_size=100)
    boxes = np.array([region["rect"] for region in reversed(regions)])
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:] + 1])


PEERS = {
    "opencv fast": lambda pixels: opencv(pixels, quality=False),
    "opencv quality": lambda pixels: opencv(pixels, quality=True),
    "selectivesearch": python_package,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cv2.setNumThreads(1)
    for line in sys.stdin:
        name, path = json.loads(line)
        pixels = np.load(path)
        cpu, wall = time.process_time(), time.perf_counter()
        boxes = PEERS[name](pixels)
        cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
        print(json.dumps([boxes.tolist(), cpu, wall]), flush=True)
