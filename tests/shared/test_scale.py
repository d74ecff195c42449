import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from training.toy_examples import sample

from rcnn.errors import RcnnError
from rcnn.params.schema import FeatureParams, FinetuneParams
from rcnn.shared.scale import choose_scale, map_shape, object_cells
from rcnn.shared.schedule import image_order
from rcnn.shared.tiles import cut, slices

AUTO = FeatureParams(backbone="dinov2-small", regions="shared", map_size="auto", map_tile=48)


def dataset(*sizes, copies=50):
    """From pairs of an image's side and its object's."""
    return [sample([[0, 0, side, side]], ["a"], size=image) for image, side in sizes] * copies


def chosen(samples, params=AUTO):
    return params.model_copy(update=choose_scale(samples, params, 4))


@given(st.integers(300, 6000), st.integers(8, 250), st.sampled_from([1, 30, 500]))
def test_objects_span_enough_cells_or_the_image_is_at_its_limit(image, side, copies):
    samples = dataset((image, side), copies=copies)
    params = chosen(samples)
    assert object_cells(samples[:1], params)[0] >= 1.5 or params.map_size > 9000
    assert params.map_size <= 4.2 * image


def test_large_objects_get_the_usual_size_and_small_images_are_not_blown_up():
    assert chosen(dataset((3000, 900))).map_size == 485
    assert chosen(dataset((100, 60))).map_size < 170


def test_a_quarter_of_the_budget_halves_the_size_but_less_so_for_small_objects():
    quarter = AUTO.model_copy(update={"map_budget": 0.25})
    for samples, share in ((dataset((3000, 900)), 0.5), (dataset((2000, 20), copies=500), 0.71)):
        assert chosen(samples, quarter).map_size == pytest.approx(share * chosen(samples).map_size, rel=0.01)


def test_objects_that_keep_their_pixels_get_one_factor():
    photos, mosaics = dataset((500, 20), (2000, 80)), dataset((500, 20), (2000, 20))
    assert chosen(photos).map_scale is None
    for samples in (photos, mosaics):
        first, second = object_cells(samples[:2], chosen(samples))
        assert first == pytest.approx(second, rel=0.05)


def test_a_given_size_is_kept_and_only_small_sets_get_more_views():
    given_size = AUTO.model_copy(update={"map_size": 300})
    few, many = (chosen(dataset((500, 10), copies=copies), given_size) for copies in (10, 5000))
    assert (few.map_size, few.map_views, many.map_views) == (300, 4, 1)


def test_a_map_past_the_limit_is_refused():
    with pytest.raises(RcnnError, match="limit is 1,000,000"):
        map_shape(10_000, 10_000, AUTO.model_copy(update={"map_size": 485, "map_scale": 2}))


@given(st.integers(1, 300), st.integers(1, 300), st.integers(16, 64), st.integers(0, 7))
def test_tiles_cover_a_map_once(columns, rows, longest, margin):
    covered, numbers = np.zeros((rows, columns), int), np.arange(rows * columns).reshape(rows, columns)
    for tile in cut(columns, rows, longest, margin):
        covered[slices(tile.core)] += 1
        whole = numbers[slices(tile.whole)]
        assert max(whole.shape) <= longest
        np.testing.assert_equal(whole[slices(tile.core_in_whole)], numbers[slices(tile.core)])
    assert (covered == 1).all()


def test_an_image_comes_up_as_often_as_it_has_crops():
    order = image_order([1, 20, 3], FinetuneParams(steps=60))
    assert np.bincount(order.ravel()).tolist() == [10, 200, 30]
