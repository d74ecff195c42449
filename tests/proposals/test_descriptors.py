import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from skimage import color, data

from rcnn.proposals.colour import to_planes
from rcnn.proposals.descriptors import TEXTURE_RANGE, colour_bins, describe, texture_bins

PHOTO = data.astronaut()[::8, ::6]


def random_labels(height, width, seed):
    """Blocks of few values, so that borders have corners, straight stretches and diagonal contacts."""
    rng = np.random.default_rng(seed)
    block = rng.integers(1, 4)
    values = np.kron(rng.integers(0, 12, (height, width)), np.ones((block, block)))[:height, :width]
    return np.unique(values, return_inverse=True)[1].reshape(height, width).astype(np.uint32)


def histograms(labels, responses, bins, top):
    rows = np.array(
        [
            np.concatenate([np.histogram(values[labels == n], bins, (0, top))[0] for values in responses])
            for n in range(labels.max() + 1)
        ]
    )
    return rows / rows.sum(axis=1, keepdims=True)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 999))
def test_sizes_boxes_and_neighbours_equal_a_plain_count(height, width, seed):
    labels = random_labels(height, width, seed)
    segments = describe(labels, None, None)
    for number, (size, box) in enumerate(zip(segments.sizes, segments.boxes, strict=True)):
        ys, xs = np.nonzero(labels == number)
        assert (size, *box) == (len(xs), xs.min(), ys.min(), xs.max() + 1, ys.max() + 1)
    touching = {
        (min(a, b), max(a, b))
        for first, second in ((labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1]))
        for a, b in zip(first.ravel(), second.ravel(), strict=True)
        if a != b
    }
    assert list(map(tuple, segments.neighbours)) == sorted(touching)


@pytest.mark.parametrize(("colour_space", "length"), [("hsv", 75), ("i", 25)])
def test_colour_histograms_equal_numpys(colour_space, length):
    planes, labels = to_planes(PHOTO, colour_space), random_labels(*PHOTO.shape[:2], 0)
    colour = describe(labels, colour_bins(planes), None).colour
    assert colour.shape == (12, length)
    np.testing.assert_allclose(colour, histograms(labels, planes, 25, 256), atol=1e-6)


@pytest.mark.parametrize(("colour_space", "length"), [("hsv", 240), ("i", 80)])
def test_texture_histograms_equal_those_of_eight_rectified_derivatives(colour_space, length):
    planes, labels = to_planes(PHOTO, colour_space), random_labels(*PHOTO.shape[:2], 0)
    responses = []
    for plane in planes:
        blurred = gaussian_filter(np.pad(plane, 1, mode="symmetric").astype(float), 1)
        dy, dx = (slope[1:-1, 1:-1] for slope in np.gradient(blurred))
        for angle in np.radians([0, 180, 45, 225, 90, 270, 135, 315]):
            responses.append(np.clip(np.cos(angle) * dx + np.sin(angle) * dy, 0, TEXTURE_RANGE))
    texture = describe(labels, None, texture_bins(planes)).texture
    assert texture.shape == (12, length)
    difference = np.abs(texture - histograms(labels, responses, 10, TEXTURE_RANGE)).sum(axis=1)
    assert difference.max() < 0.002  # a slope on a bin's edge may fall either way


def test_hsv_and_lab_are_scikit_images_scaled_to_bytes():
    expected = color.rgb2hsv(PHOTO) * (256, 255, 255)
    difference = np.abs(to_planes(PHOTO, "hsv").transpose(1, 2, 0) - expected)
    assert np.minimum(difference, 256 - difference).max() < 2
    expected = color.rgb2lab(PHOTO) * (2.55, 1, 1) + (0, 128, 128)
    np.testing.assert_allclose(to_planes(PHOTO, "lab").transpose(1, 2, 0), expected, atol=3)


def test_the_other_colour_spaces():
    pixels = np.array([[(0, 0, 0), (255, 255, 255), (0, 200, 0)]], np.uint8)
    assert to_planes(pixels, "rgb")[:, 0].tolist() == [[0, 255, 0], [0, 255, 200], [0, 255, 0]]
    assert to_planes(pixels, "rgi")[:, 0].tolist() == [[0, 85, 0], [0, 85, 255], [0, 255, 117]]
    assert to_planes(pixels, "h").tolist() == [[[0, 0, 85]]]
    assert to_planes(pixels, "i").tolist() == [[[0, 255, 117]]]
