import numpy as np
import pytest
import skimage.data
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from rcnn.params.schema import FeatureParams
from rcnn.warped.warping import plan_crops, warp, warp_with_torch

MEAN = (0.4, 0.2, 0.8)
FILL = [102, 51, 204]
CPU = torch.device("cpu")
PHOTO = skimage.data.chelsea()


def warped(pixels, box, **settings):
    params = FeatureParams(**settings)
    return warp([plan_crops(pixels, np.array([box], float), params)], params.size, MEAN)[0].numpy()


def extent(mask):
    rows, columns = np.nonzero(mask)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


def test_an_enlarged_region_is_what_pillow_makes():
    expected = Image.fromarray(PHOTO).resize((227, 227), Image.BILINEAR, box=(100, 50, 180, 200))
    assert np.abs(warped(PHOTO, [100, 50, 180, 200], context=0).astype(int) - np.asarray(expected)).max() <= 2


@pytest.mark.parametrize("scale", [1, 10])
def test_the_context_is_measured_in_the_output(scale):
    pixels = np.zeros((300 * scale, 400 * scale, 3), np.uint8)
    pixels[100 * scale : 150 * scale, 50 * scale : 350 * scale] = 255
    assert extent(warped(pixels, np.array([50, 100, 350, 150]) * scale)[..., 1] > 127) == [16, 16, 211, 211]


def test_what_lies_outside_the_image_has_the_mean_colour():
    crop = warped(np.zeros((195, 195, 3), np.uint8), [0, 0, 195, 195])
    assert extent((crop != FILL).any(axis=2)) == [16, 16, 211, 211]


def test_the_square_variants_keep_the_aspect_ratio():
    pixels = np.zeros((300, 300, 3), np.uint8)
    pixels[125:175, 100:200] = 255
    settings = {"size": 100, "context": 0}
    with_context = warped(pixels, [100, 125, 200, 175], crop="square_with_context", **settings)
    without = warped(pixels, [100, 125, 200, 175], crop="square", **settings)
    assert extent(with_context[..., 1] == 255) == extent(without[..., 1] == 255) == [0, 25, 100, 75]
    assert (with_context[:25] == 0).all()
    assert (without[:25] == FILL).all()


@given(st.floats(0, 400), st.floats(0, 280), st.floats(1, 450), st.floats(1, 300), st.sampled_from([1, -1]))
def test_the_gpus_warp_agrees_with_the_cpus(x, y, width, height, direction):
    boxes, params = np.array([[x, y, x + direction * width, y + height]]), FeatureParams(size=64, context=5)
    batch = [
        plan_crops(PHOTO, boxes, params),
        plan_crops(PHOTO, boxes[:0], params),
        plan_crops(PHOTO[::2], boxes, params),
    ]
    assert (warp_with_torch(batch, 64, FILL, CPU) - warp(batch, 64, MEAN)).abs().max() <= 1


def test_a_window_from_right_to_left_is_mirrored():
    mirrored = warped(PHOTO, [180, 50, 100, 200])[:, ::-1]
    assert np.abs(mirrored.astype(int) - warped(PHOTO, [100, 50, 180, 200])).max() <= 1
