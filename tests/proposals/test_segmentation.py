import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import data
from skimage.measure import label
from skimage.metrics import adapted_rand_error
from skimage.segmentation import felzenszwalb

from rcnn.proposals.colour import smooth, to_planes
from rcnn.proposals.segmentation import pixel_graph, segment


def ours(planes, k, min_size):
    return segment(pixel_graph(np.ascontiguousarray(planes, np.float32)), k, min_size)


def reference(planes, k, min_size, sigma=0):
    image = planes.transpose(1, 2, 0).astype(float) / 255
    return felzenszwalb(image, scale=k, sigma=sigma, min_size=min_size)


def same_partition(first, second):
    pairs = set(zip(first.ravel(), second.ravel(), strict=True))
    return len(pairs) == len(np.unique(first)) == len(np.unique(second))


def test_k_decides_whether_a_step_is_a_border():
    planes = np.array([[[0, 0, 10, 10], [0, 0, 10, 10]]])
    assert ours(planes, 39, 1).tolist() == [[0, 0, 1, 1], [0, 0, 1, 1]]
    assert ours(planes, 41, 1).max() == 0  # 41 / 4 pixels is above the step of 10


def test_a_small_segment_joins_its_most_alike_neighbour():
    planes = np.array([[[0, 0, 0, 200, 250, 250, 250]]])
    assert ours(planes, 1, 1).tolist() == [[0, 0, 0, 1, 2, 2, 2]]
    assert ours(planes, 1, 2).tolist() == [[0, 0, 0, 1, 1, 1, 1]]


@pytest.mark.parametrize("seed", range(12))
def test_equals_scikit_image_on_noise(seed):
    # Few enough edges that no two round to the same step at a place where their order matters.
    rng = np.random.default_rng(seed)
    planes = rng.uniform(0, 255, (rng.choice([1, 3]), *rng.integers(2, 16, 2))).astype(np.float32)
    k, min_size = rng.uniform(30, 200), int(rng.integers(1, 6))
    assert same_partition(ours(planes, k, min_size), reference(planes, k, min_size))


@pytest.mark.parametrize("photo", ["astronaut", "coffee"])
@pytest.mark.parametrize(("colour_space", "k"), [("hsv", 100), ("lab", 50)])
def test_agrees_with_scikit_image_on_photographs(photo, colour_space, k):
    planes = to_planes(getattr(data, photo)()[:300, :400], colour_space)
    labels, expected = ours(smooth(planes, 0.8), k, k), reference(planes, k, k, sigma=0.8)
    assert labels.max() == pytest.approx(expected.max(), rel=0.05)
    # Not zero: edges that round to one step swap places, and that can decide whether two large areas join.
    assert adapted_rand_error(expected + 1, labels + 1)[0] < 0.12


def test_a_large_smooth_ramp_stays_whole():
    # Its edge weights rise by far less than k / size from one to the next, which coarse rounding would hide.
    planes = np.broadcast_to(np.cumsum(np.linspace(0, 0.4, 200)), (1, 50, 200))
    assert reference(planes, 50, 1).max() == 0
    assert ours(planes, 50, 1).max() == 0


def test_the_heaviest_possible_edge_is_kept():
    planes = np.tile([[0, 255]], (3, 1, 1))
    assert ours(planes, 441, 1).tolist() == [[0, 1]]
    assert ours(planes, 442, 1).tolist() == [[0, 0]]


@given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 300), st.integers(1, 40), st.integers(0, 999))
def test_segments_are_connected_large_enough_and_numbered_in_order(height, width, k, min_size, seed):
    labels = ours(np.random.default_rng(seed).integers(0, 4, (3, height, width)) * 85, k, min_size)
    numbers, first_pixels, sizes = np.unique(labels, return_index=True, return_counts=True)
    assert numbers.tolist() == list(range(len(numbers)))
    assert (np.diff(first_pixels) > 0).all()
    assert sizes.min() >= min(min_size, height * width)
    assert label(labels + 1, connectivity=2).max() == len(numbers)
