from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import skimage.data
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import roi_align

from rcnn.networks import attention
from rcnn.networks.families import build_backbone
from rcnn.networks.hardware import Hardware
from rcnn.networks.runtime import choose_runtime
from rcnn.networks.weights import prepare_network
from rcnn.params.schema import FeatureParams
from rcnn.shared.method import open_extractor
from rcnn.shared.pooling import box_weights, pool, pool_each, sample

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


@given(START, START, SIDE, SIDE, st.integers(1, 7))
def test_the_other_forms_of_pooling_agree_with_it_and_with_roi_align(x, y, width, height, bins):
    cells = torch.randn(9, 12, 2, generator=torch.Generator().manual_seed(0))
    box, close = (
        torch.tensor([[x, y, x + width, y + height]]),
        partial(torch.testing.assert_close, atol=1e-3, rtol=0),
    )
    close(pool_each(cells.permute(2, 0, 1)[None], box, bins, 0.2), pool(cells, box, bins, 0.2))
    close(box_weights(box, 12, 9, 0.2) @ cells.flatten(0, 1), pool(cells, box, 1, 0.2)[0, 0])
    grown = (box + 0.2 * torch.tensor([-width, -height, width, height])) * torch.tensor([12, 9, 12, 9])
    expected = roi_align(cells.permute(2, 0, 1)[None], [grown], bins, sampling_ratio=1, aligned=True)
    close(sample(cells, box, bins, 0.2), expected.permute(0, 2, 3, 1))


def test_outside_the_image_counts_as_zero():
    means = pool(torch.ones(30, 30, 1), torch.tensor([[0.0, 0, 1, 1]]), 3, 1)[0, ..., 0]
    torch.testing.assert_close(means, torch.tensor([[0.0, 0, 0], [0, 1, 0], [0, 0, 0]]), atol=0.03, rtol=0)


@pytest.fixture(scope="module")
def timms():
    torch.manual_seed(0)
    # The layer scales would start near zero, which would hide the blocks.
    return timm.create_model(
        "vit_small_patch14_dinov2", dynamic_img_size=True, dynamic_img_pad=True, init_values=1
    )


def like(timms):
    backbone = build_backbone("dinov2-small")
    backbone.model.load_state_dict(timms.state_dict())
    return backbone


@torch.inference_mode()
def test_dinov2_is_timms_transformer(timms):
    backbone, images = like(timms), torch.randn(2, 3, 70, 95)
    expected = timms.forward_intermediates(images, indices=[7, 11], norm=True, intermediates_only=True)
    with ThreadPoolExecutor(2) as threads:
        torch.testing.assert_close(
            backbone.shared_map(images[:1], threads.map), torch.cat(expected, 1)[:1], atol=1e-3, rtol=0
        )
    torch.testing.assert_close(backbone(images), expected[1], atol=1e-3, rtol=0)


@pytest.mark.skipif("int8_pairs" not in Hardware().precisions(), reason="needs AVX2")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@torch.inference_mode()
def test_dinov2_in_bytes_is_near_timms_transformer(timms, dtype):
    backbone, images = like(timms), torch.randn(1, 3, 42, 56)
    expected = torch.cat(
        timms.forward_intermediates(images, indices=[7, 11], norm=True, intermediates_only=True), 1
    )
    backbone.take_shortcuts(sparse=False, int8=True, dtype=dtype)
    error = (backbone.to(dtype).shared_map(images.to(dtype)) - expected).norm() / expected.norm()
    assert 0.002 < error < 0.05


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.05)])
@pytest.mark.parametrize(("rows", "columns"), [(4, 5), (9, 24), (26, 19)])
def test_windows_see_near_cells_whole_and_a_quarter_of_the_far_ones(rows, columns, dtype, tolerance):
    projected = torch.randn(1, 1 + rows * columns, 3 * 64, generator=torch.Generator().manual_seed(0))
    (queries, keys, values), parts = projected[0].chunk(3, 1), attention.windows(rows, columns)
    places = torch.cartesian_prod(torch.arange(rows), torch.arange(columns))
    assert sorted(torch.cat([part.queries for part in parts]).tolist()) == list(range(1 + rows * columns))
    for part in parts:
        near = (
            torch.cdist(places.float(), places[part.queries[part.queries > 0] - 1].float(), p=torch.inf).amin(
                1
            )
            <= 2
        )
        weights = torch.cat([torch.ones(1), torch.where(near, 1, 4 * (places % 2 == 0).all(1))])
        shares = (queries[part.queries] @ keys.T / 8).exp() * weights
        found = attention.attend_part(projected.to(dtype), part)[0].float()
        torch.testing.assert_close(
            found, shares @ values / shares.sum(1, keepdim=True), atol=tolerance, rtol=0
        )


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
