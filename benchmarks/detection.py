"""A loaded model against the usual Python R-CNN, on 500 x 375 photos. RCNN_TEST_DATA names the data folder.

    python benchmarks/detection.py [MODEL]

The usual one is OpenCV's fast selective search, and then 2,000 regions through plain PyTorch AlexNet.
"""

import json
import statistics
import subprocess
import sys
from functools import partial

import numpy as np
from features import DATA, plain_alexnet, plain_cpu, timed
from peer_environments import install_peers

import rcnn
from rcnn.data.images import load_image

OPENCV = """
import json, sys, time, cv2
image, start = cv2.imread(sys.argv[1]), time.perf_counter()
search = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
search.setBaseImage(image)
search.switchToSelectiveSearchFast()
boxes = search.process()
print(json.dumps([time.perf_counter() - start, boxes.tolist()]))
"""


def main() -> None:
    files = sorted((DATA / "data/voc2007-subset/JPEGImages").iterdir())
    photos = [file for file in files[:60] if load_image(file).shape[:2] == (375, 500)][:12]
    detector, model, python = (
        rcnn.Detector.load(*sys.argv[1:], device="cpu"),
        plain_alexnet(),
        install_peers("search"),
    )
    detector.detect(photos[0])
    ours = statistics.median(timed(partial(detector.detect, photo))[0] for photo in photos)
    usual = []
    for photo in photos[:2]:
        searching, found = json.loads(subprocess.check_output([python, "-c", OPENCV, photo]))
        boxes = np.resize(found, (2000, 4))
        boxes[:, 2:] += boxes[:, :2]
        usual.append(searching + timed(partial(plain_cpu, model, [(load_image(photo), boxes)]))[0])
    print(
        f"ours {ours:.3f} s, the usual {statistics.mean(usual):.1f} s: {statistics.mean(usual) / ours:.0f} times faster"
    )


if __name__ == "__main__":
    main()
