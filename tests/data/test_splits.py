from pathlib import Path

import numpy as np
import pytest
from data.folders import IMAGE, read, voc, voc_object
from hypothesis import given
from hypothesis import strategies as st

from rcnn.data.dataset import Dataset, Sample
from rcnn.data.splits import choose_splits, deal_folds, default_test_split, find_split
from rcnn.errors import RcnnError
from rcnn.params.dataset import DatasetParams


def images(prefix, count, labels=("cat",)):
    boxes, difficult = np.tile(np.float32([0, 0, 5, 5]), (len(labels), 1)), np.zeros(len(labels), bool)
    return tuple(
        Sample(f"{prefix}{i:03}", None, 9, 9, boxes, np.array(labels, str), difficult) for i in range(count)
    )


def dataset(**splits):
    return Dataset(Path("pets"), "voc", ("cat", "dog"), splits)


def choose(data, **params):
    return choose_splits(data, DatasetParams(**params))


def ids(samples):
    return {sample.id for sample in samples}


@pytest.mark.parametrize(
    ("names", "params", "expected"),
    [
        ("train val trainval test", {}, ("trainval", "test")),
        ("train val trainval test", {"test": "valid"}, ("train", "valid")),
        ("train val trainval", {}, ("train", "val")),
        ("train val test", {}, ("train", "val")),
        ("train val test", {"train": "train+valid"}, ("train+valid", "test")),
        ("train test", {}, ("train", "test")),
        ("train test", {"test": "holdout"}, ("train", "holdout")),
        ("train unlisted", {}, ("train", "holdout")),
        ("default", {}, ("default", "holdout")),
        ("monday tuesday test", {}, ("monday+tuesday", "test")),
        ("test", {}, ("test", "holdout")),
    ],
)
def test_automatic_choice(names, params, expected):
    splits = choose(dataset(**{name: images(name, 5) for name in names.split()}), **params)
    assert (splits.train_name, splits.test_name) == expected
    assert ids(splits.train).isdisjoint(ids(splits.test))


@pytest.mark.parametrize(
    ("names", "expected"),
    [("all", "all"), ("test", "test"), ("train val test", "val"), ("trainval val test", "test")],
)
def test_the_split_to_score(names, expected):
    assert default_test_split(dataset(**{name: images(name, 2) for name in names.split()})) == expected


def test_splits_are_joined_and_unknown_ones_refused():
    data = dataset(train=images("t", 2), val=images("a", 1))
    assert [sample.id for sample in find_split(data, "train+valid")] == ["a000", "t000", "t001"]
    with pytest.raises(RcnnError, match=r"no split 'tset'\. Its splits: train, val"):
        choose(data, test="tset")


def test_a_seeded_split_is_stated_and_stable_as_images_are_added():
    small, large = (choose(dataset(all=images("i", count))) for count in (100, 500))
    assert ids(small.test) == ids(large.test) & ids(images("i", 100))
    assert 75 < len(large.test) < 125
    assert f"seed 0: {len(small.train)} to train on, and {len(small.test)} held out" in small.notes[0]
    assert ids(choose(dataset(all=images("i", 100)), seed=1).test) != ids(small.test)


@given(st.integers(2, 8), st.integers(0, 1000), st.floats(0.01, 0.99))
def test_even_a_tiny_set_has_objects_on_both_sides(count, seed, holdout):
    splits = choose(dataset(all=images("cat", count) + images("empty", 5, ())), seed=seed, holdout=holdout)
    assert len(splits.train) + len(splits.test) == count + 5
    assert splits.train[0].id.startswith("cat") and splits.test[0].id.startswith("cat")


def test_augmented_copies_stay_on_one_side():
    splits = choose(dataset(train=sum((images(f"photo{i}_jpg.rf.", 3) for i in range(30)), ())))
    assert {key[:-3] for key in ids(splits.train)}.isdisjoint(key[:-3] for key in ids(splits.test))


def test_an_image_in_both_splits_is_an_error_even_outside_the_subset():
    with pytest.raises(
        RcnnError, match=r"both the training split 'train' and the test split 'test' \(1\): a000"
    ):
        choose(dataset(train=images("a", 50), test=images("a", 1) + images("b", 50)), max_test_images=1)


def test_subsets_are_nested_and_seeded():
    data = dataset(train=images("a", 50), test=images("b", 50))
    small, large = (choose(data, max_train_images=n, max_test_images=n + 1) for n in (5, 20))
    assert (len(small.train), len(small.test)) == (5, 6)
    assert ids(small.train) < ids(large.train) and ids(small.test) < ids(large.test)
    assert ids(choose(data, max_train_images=5, seed=1).train) != ids(small.train)


def test_images_per_class_covers_the_rare_class():
    data = dataset(train=images("cat", 50) + images("dog", 3, ["dog"]), test=images("t", 1, ["cat", "dog"]))
    two, five = (choose(data, images_per_class=n).train for n in (2, 5))
    assert [sample.id[:3] for sample in five] == ["cat"] * 5 + ["dog"] * 3
    assert len(two) == 4 and ids(two) < ids(five)


def test_classes_on_one_side_only_are_said():
    notes = choose(dataset(train=images("a", 1), test=images("b", 1, ["dog"]))).notes
    assert notes == (
        "Classes with test objects but no training objects, which score AP 0 (1): dog",
        "Classes with no test objects, left out of the mean (1): cat",
    )


@pytest.mark.parametrize(
    ("splits", "message"),
    [
        ({"all": images("a", 1)}, "At least two"),
        ({"train": images("a", 2, ()), "test": images("b", 2)}, "no objects"),
    ],
)
def test_too_little_to_train_on(splits, message):
    with pytest.raises(RcnnError, match=message):
        choose(dataset(**splits))


def test_folds_keep_copies_together_and_spread_a_rare_class(tmp_path):
    files = {f"{n}.jpg": IMAGE + bytes([n % 12]) for n in range(15)}  # the last three are copies
    files |= {f"{n}.xml": voc(voc_object(name="rare" if n in (4, 7, 10) else "cat")) for n in range(15)}
    samples = read(tmp_path, files).samples
    for seed in range(5):
        folds = dict(zip((int(sample.id) for sample in samples), deal_folds(samples, seed), strict=True))
        assert [folds[n] for n in (12, 13, 14)] == [folds[n] for n in (0, 1, 2)]
        assert {folds[n] for n in (4, 7, 10)} == {0, 1, 2}
        assert sorted(folds[n] for n in range(12)) == [0] * 4 + [1] * 4 + [2] * 4
