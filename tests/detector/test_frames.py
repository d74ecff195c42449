"""Sources that hand over one object again and again, with new pixels in it."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageSequence

import rcnn

MODEL = Path(__file__).parent / "format_1/svm.safetensors"
FRAMES = [skimage.data.astronaut()[40 * step :: 4, 30 * step :: 4][:64, :80] for step in range(6)]


@pytest.fixture(scope="module")
def detector():
    return rcnn.Detector.load(MODEL, workers=2)


@pytest.fixture(scope="module")
def expected(detector):
    alone = [detector.detect(frame, threshold=0) for frame in FRAMES]
    assert not any(np.array_equal(a.boxes, b.boxes) for a, b in itertools.combinations(alone, 2))
    return [vars(found) for found in alone]


def refilled_array(folder):
    buffer = np.empty(FRAMES[0].shape, np.uint8)
    for frame in FRAMES:
        buffer[:] = frame  # as `cv2.VideoCapture.read(buffer)` does
        yield buffer


def pillow_frames(folder):
    first, *rest = map(Image.fromarray, FRAMES)
    first.save(folder / "stack.tif", save_all=True, append_images=rest)
    with Image.open(folder / "stack.tif") as stack:
        yield from ImageSequence.Iterator(stack)


@pytest.mark.parametrize("method", ["detect", "stream"])
@pytest.mark.parametrize("source", [refilled_array, pillow_frames])
def test_each_frame_gets_its_own_boxes(detector, expected, tmp_path, source, method):
    results = getattr(detector, method)(source(tmp_path), threshold=0)
    np.testing.assert_equal([vars(found) | {"path": None} for found in results], expected)
