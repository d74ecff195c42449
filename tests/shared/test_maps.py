from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import skimage.data
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import roi_align

from rcnn.networks.families import build_backbone
from rcnn.networks.runtime import choose_runtime
from rcnn.networks.weights import prepare_network
from rcnn.params.schema import FeatureParams
from rcnn.shared.method import open_extractor
from rcnn.shared.pooling import pool

START, SIDE = st.floats(0.25, 0.5), st.floats(0.01, 0.25)


@given(START, START, SIDE, SIDE, st.integers(1, 7), st.sampled_from([0, 0.2]))
def test_pooling_agrees_with_roi_align_on_a_smooth_map(x, y, width, height, bins, context):
    rows, columns = torch.meshgrid(torch.arange(30.0), torch.arange(40.0), indexing="ij")
    cells = torch.stack([columns, rows, 10 * torch.sin(columns / 9 + rows / 7)], dim=2)
    box = torch.tensor([[x, y, x + width, y + height]])
    grown = (box + context * torch.tensor([-width, -height, width, height])) * torch.tensor([40, 30, 40, 30])
    expected = roi_align(cells.permute(2, 0, 1)[None], [grown], bins, sampling_ratio=16, aligned=True)
    torch.testing.assert_close(
        pool(cells, box, bins, context), expected.permute(0, 2, 3, 1), atol=0.01, rtol=0
    )


def test_outside_the_image_counts_as_zero():
    means = pool(torch.ones(30, 30, 1), torch.tensor([[0.0, 0, 1, 1]]), 3, 1)[0, ..., 0]
    torch.testing.assert_close(means, torch.tensor([[0.0, 0, 0], [0, 1, 0], [0, 0, 0]]), atol=0.03, rtol=0)


@torch.inference_mode()
def test_dinov2_in_halves_is_timms_transformer():
    torch.manual_seed(0)
    backbone, images = build_backbone("dinov2-small"), torch.randn(1, 3, 70, 98)
    for name, weight in backbone.named_parameters():
        if name.endswith("gamma"):  # they start near zero, which would hide the blocks
            weight.fill_(1)
    expected = backbone.model.forward_intermediates(
        images, indices=[7, 11], norm=True, intermediates_only=True
    )
    with ThreadPoolExecutor(2) as threads:
        torch.testing.assert_close(
            backbone.shared_map(images, threads.map), torch.cat(expected, 1), atol=1e-3, rtol=0
        )
    torch.testing.assert_close(backbone(images), expected[1])


@pytest.mark.parametrize(("backbone", "shape"), [("dinov2-small", (768, 8, 12)), ("alexnet", (256, 6, 10))])
def test_a_map_is_the_same_alone_or_among_others(backbone, shape):
    params = FeatureParams(backbone=backbone, regions="shared", map_size=140, device="cpu")
    extract = open_extractor(
        prepare_network(params, "random", will_train=False), params, choose_runtime(params)
    )
    images = [(photo, np.empty((0, 4))) for photo in (skimage.data.chelsea(), skimage.data.astronaut())]
    [alone], [together, _] = extract(images[:1], 2), extract(images, 1)
    assert alone.values.shape == shape
    assert alone.to_bytes() == together.to_bytes()


@pytest.mark.parametrize(("backbone", "tolerance"), [("vgg16", 0.1), ("alexnet", 0.3)])
def test_tiles_join_to_the_map_of_the_whole_image(backbone, tolerance):
    """These networks see a few cells to each side, so only cells next to a seam differ much."""

    def map_of(tile, workers=2):
        params = FeatureParams(
            backbone=backbone, regions="shared", map_size=160, map_tile=tile, map_detail=True, device="cpu"
        )
        extract = open_extractor(network, params, choose_runtime(params))
        return next(extract([(skimage.data.astronaut()[:128], np.empty((0, 4)))], workers)).unpack()

    network = prepare_network(FeatureParams(backbone=backbone), "random", will_train=False)
    whole, tiled = map_of(20), map_of(16)
    assert whole.shape[1:] == tiled.shape[1:] == (5, 20)
    assert 0 < np.linalg.norm(tiled - whole) < tolerance * np.linalg.norm(whole)
    np.testing.assert_equal(tiled[-192:], whole[-192:])
    np.testing.assert_equal(tiled, map_of(16, workers=1))
