from itertools import combinations
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import binary_dilation
from skimage import data

from rcnn.proposals.colour import smooth, to_planes
from rcnn.proposals.descriptors import colour_bins, describe, texture_bins
from rcnn.proposals.grouping import group
from rcnn.proposals.segmentation import pixel_graph, segment

PHOTO = data.astronaut()


def segments_of(pixels, k):
    planes = to_planes(pixels, "hsv")
    labels = segment(pixel_graph(smooth(planes, 0.8)), k, k)
    return describe(labels, colour_bins(planes), texture_bins(planes))


class Region(NamedTuple):
    mask: np.ndarray
    reach: np.ndarray
    colour: np.ndarray
    texture: np.ndarray


def region_of(mask, segments):
    """Built from its pixels every time, so that it shares no update rule with the kernel."""
    members = segments.labels[mask]
    colour, texture = (h[members].mean(axis=0, dtype=float) for h in (segments.colour, segments.texture))
    return Region(mask, binary_dilation(mask), colour, texture)


def box_of(mask):
    ys, xs = np.nonzero(mask)
    return xs.min(), ys.min(), xs.max() + 1, ys.max() + 1


def similarity(first, second, weights):
    joint = first.mask | second.mask
    x1, y1, x2, y2 = box_of(joint)
    terms = (
        np.minimum(first.colour, second.colour).sum(),
        np.minimum(first.texture, second.texture).sum(),
        1 - joint.mean(),
        1 - ((x2 - x1) * (y2 - y1) - joint.sum()) / joint.size,
    )
    return np.dot(weights, terms)


def check_against_plain_grouping(segments, weights):
    """Follows the kernel's merges, so that a tie may go either way, and checks that each was the best."""
    tree, count = group(segments, weights), len(segments.sizes)
    regions = {number: region_of(segments.labels == number, segments) for number in range(count)}
    for number, (first, second) in enumerate(tree.merges, count):
        scores = {
            (a, b): similarity(regions[a], regions[b], weights)
            for a, b in combinations(regions, 2)
            if (regions[a].reach & regions[b].mask).any()
        }
        assert scores[min(first, second), max(first, second)] > max(scores.values()) - 1e-5
        mask = regions.pop(first).mask | regions.pop(second).mask
        regions[number] = region_of(mask, segments)
        x1, y1, x2, y2 = box_of(mask)
        assert tuple(tree.boxes[number]) == (x1, y1, x2, y2)
        assert tree.coverage[number] == pytest.approx(mask[y1:y2, x1:x2].mean())
        assert np.array_equal(tree.mask(number), mask)
    assert len(regions) == 1


@pytest.mark.parametrize("weights", [(1, 1, 1, 1), (1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1)])
def test_each_merge_is_the_most_similar_pair(weights):
    segments = segments_of(PHOTO[::12, ::10], 20)
    assert len(segments.sizes) > 25
    check_against_plain_grouping(segments, weights)


@given(st.tuples(*[st.floats(0, 1)] * 4), st.integers(1, 20), st.integers(1, 20), st.integers(0, 300))
def test_with_any_weights_and_shape(weights, height, width, corner):
    check_against_plain_grouping(segments_of(PHOTO[corner::9, corner::9][:height, :width], 12), weights)


def test_grouping_leaves_the_segments_for_the_next_mix():
    segments = segments_of(PHOTO[::8, ::8], 20)
    first = group(segments, (1, 1, 1, 1))
    group(segments, (0, 1, 0, 1))
    assert np.array_equal(group(segments, (1, 1, 1, 1)).merges, first.merges)


def test_a_cut_labels_pixels_by_their_region():
    tree = group(segments_of(PHOTO[::8, ::8], 20), (1, 1, 1, 1))
    assert np.array_equal(tree.cut(10**6), tree.labels)
    for count in (1, 2, 7):
        cut = tree.cut(count)
        assert len(np.unique(cut)) == count
        assert all(np.array_equal(cut == region, tree.mask(region)) for region in np.unique(cut))
