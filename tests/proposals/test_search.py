import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data

from rcnn.boxes import pairwise_iou, sizes
from rcnn.data.images import load_image
from rcnn.data.reading import read_dataset
from rcnn.errors import RcnnError
from rcnn.evaluation.proposals import proposal_quality
from rcnn.parallel import ordered_map
from rcnn.params.proposals import MODES, ProposalParams
from rcnn.proposals import search as search_module
from rcnn.proposals.search import hierarchies, hierarchy, search, selective_search

PHOTO = data.coffee()[::3, ::3].copy()


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def assert_valid(boxes, pixels):
    assert boxes.dtype == np.int32 and boxes.shape[1:] == (4,)
    assert (boxes >= 0).all() and (boxes[:, 2:] <= pixels.shape[1::-1]).all()
    assert (sizes(boxes) > 0).all()
    assert len(np.unique(boxes, axis=0)) == len(boxes)


@pytest.mark.parametrize("mode", MODES)
def test_finds_plain_objects(mode):
    pixels = noise(200, 280) // 16 + 120
    objects = np.array([(20, 30, 120, 100), (150, 90, 230, 190)])
    for (x1, y1, x2, y2), colour in zip(objects, [(200, 40, 40), (30, 60, 190)], strict=True):
        pixels[y1:y2, x1:x2] = colour
    assert pairwise_iou(objects, selective_search(pixels, mode)).max(axis=1).min() > 0.9


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (20, 2000), (2000, 20), (1, 5000)])
def test_odd_shapes(mode, shape):
    pixels = noise(*shape)
    assert_valid(selective_search(pixels, mode), pixels)
    boxes = selective_search(pixels, mode, min_box=1)
    assert_valid(boxes, pixels)
    assert [0, 0, shape[1], shape[0]] in boxes.tolist()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("level", [0, 255])
def test_a_flat_image_is_one_box(mode, level):
    assert selective_search(np.full((60, 90, 3), level, np.uint8), mode).tolist() == [[0, 0, 90, 60]]


def test_a_large_image_gives_its_small_twins_boxes_enlarged():
    small = data.coffee()[:375, :500]
    large = small.repeat(8, axis=0).repeat(8, axis=1)
    assert large.shape == (3000, 4000, 3)
    boxes = selective_search(large)
    assert 1500 < len(boxes) < 3500
    assert np.array_equal(boxes, 8 * selective_search(small))


@given(
    shape=st.tuples(st.integers(1, 70), st.integers(1, 70)),
    colour_spaces=st.lists(st.sampled_from(["hsv", "lab", "rgi", "rgb", "h", "i"]), min_size=1, max_size=2),
    k=st.integers(1, 60),
    size=st.integers(16, 80),
    min_box=st.integers(1, 8),
    ranking=st.sampled_from(["position", "objectness"]),
    a1=st.floats(0, 1e308),
)
def test_boxes_are_valid_under_any_settings(shape, **settings):
    pixels = noise(*shape, seed=settings["k"])
    boxes = selective_search(pixels, **settings)
    assert_valid(boxes, pixels)
    assert (sizes(boxes) >= settings["min_box"]).all()


@pytest.mark.parametrize("mode", ["fast", "turbo"])
def test_boxes_do_not_depend_on_threads_or_image_order(mode):
    images, params = [np.roll(PHOTO, 9 * n, axis=1) for n in range(8)], ProposalParams(mode=mode)
    alone = [search(pixels, params).tolist() for pixels in images]
    together = list(ordered_map(lambda pixels: search(pixels, params).tolist(), images[::-1], 4))
    assert together[::-1] == alone


def test_the_seed_changes_only_the_order():
    first, second = (selective_search(PHOTO, seed=seed).tolist() for seed in (0, 1))
    assert first != second and sorted(first) == sorted(second)


def test_paths_pillow_images_and_read_only_views_agree(tmp_path):
    Image.fromarray(PHOTO).save(path := tmp_path / "photo.png")
    view = np.asfortranarray(PHOTO[..., ::-1])[..., ::-1]
    view.flags.writeable = False
    expected = selective_search(PHOTO)
    for image in (path, str(path), Image.fromarray(PHOTO), view):
        assert np.array_equal(selective_search(image), expected)
    assert np.array_equal(search(view, ProposalParams()), expected)


def test_only_the_public_function_cuts_and_only_when_asked():
    everything = selective_search(PHOTO)
    assert np.array_equal(search(PHOTO, ProposalParams(max_boxes=5, max_train_boxes=3)), everything)
    assert np.array_equal(selective_search(PHOTO, max_boxes=5), everything[:5])


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({"mode": "single"}, 1),
        ({"mode": "fast"}, 8),
        ({"mode": "quality"}, 80),
        ({"mode": "fast", "a1": 0}, 4),  # CTSF becomes a repeat of TSF
        ({"mode": "quality", "a3": 0, "a4": 0}, 40),  # F and S become empty
        ({"colour_spaces": ["RGB", "rgb", "rgI"], "k": 70, "mixes": ["ct", "TC", "F"]}, 4),
    ],
)
def test_number_of_hierarchies(settings, count):
    assert len(list(hierarchies(noise(8, 8), ProposalParams(**settings)))) == count


def test_weights_multiply_the_mixes():
    assert ProposalParams(a1=4, a2=2, a3=1, a4=0).weights() == [(1, 0.5, 0.25, 0), (0, 1, 0.5, 0)]
    without_texture = selective_search(PHOTO, a2=0)
    assert np.array_equal(without_texture, selective_search(PHOTO, mixes=["CSF", "SF"]))
    assert not np.array_equal(without_texture, selective_search(PHOTO))


@pytest.mark.parametrize(("weight", "function"), [("a1", "colour_bins"), ("a2", "texture_bins")])
def test_a_term_without_weight_is_never_computed(monkeypatch, weight, function):
    monkeypatch.setattr(search_module, function, lambda planes: 1 / 0)
    assert len(selective_search(PHOTO, **{weight: 0})) > 50
    with pytest.raises(ZeroDivisionError):
        selective_search(PHOTO)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mode": "fastest"}, "'turbo'"),
        ({"a1": 0, "a2": 0, "a3": 0, "a4": 0}, "set a1 or a2 or a3 or a4 above 0"),
        ({"mixes": ["T", "F"], "a2": 0, "a4": 0}, "set a2 or a4 above 0"),
        ({"a3": -1}, "a3"),
        ({"a3": float("nan")}, "a3"),
        ({"color_spaces": ["hsv"]}, "the nearest valid one is colour_spaces"),
        ({"colour_spaces": ["xyz"]}, "'lab'"),
        ({"mixes": ["CX"]}, "letters CTSF"),
        ({"mixes": ["CC"]}, "at most once"),
        ({"k": []}, "at least one"),
        ({"k": [0]}, "k.0"),
        ({"size": 10**5}, "8192"),
    ],
)
def test_bad_settings_say_what_to_change(settings, message):
    with pytest.raises(RcnnError, match=re.escape(message)):
        selective_search(PHOTO, **settings)


@pytest.mark.parametrize("size", [500, 77])
def test_the_hierarchy_holds_the_proposals_and_their_masks(size):
    tree = hierarchy(PHOTO, size=size)
    assert tree.labels.shape == PHOTO.shape[:2]
    assert tree.mask(-1).all()
    for region, box in enumerate(tree.boxes):
        ys, xs = np.nonzero(tree.mask(region))
        assert tuple(box) == (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1)
    proposals = selective_search(PHOTO, "single", size=size, min_box=1)
    assert set(map(tuple, proposals)) == set(map(tuple, tree.boxes))


@pytest.mark.parametrize(
    ("dataset", "split", "images", "mode", "at_300", "at_2000"),
    [
        ("voc2007-subset", "val", 60, "fast", 0.70, 0.79),
        ("voc2007-subset", "val", 60, "turbo", 0.76, 0.82),
        ("bccd", "test", 15, "turbo", 0.66, 0.74),
    ],
)
def test_mabo_on_real_images(real_data, dataset, split, images, mode, at_300, at_2000):
    samples = read_dataset(real_data / "data" / dataset).splits[split][:images]
    boxes = (selective_search(load_image(sample.path), mode) for sample in samples)
    early, late = proposal_quality(samples, boxes, (300, 2000))
    assert early["mabo"] > at_300 and late["mabo"] > at_2000
