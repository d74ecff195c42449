import numpy as np
import pytest
from evaluation.cases import CLASSES, found, sample

from rcnn.evaluation.doubts import KINDS, rank_suspects
from rcnn.evaluation.opinions import Opinion, load_opinions, save_opinions

CAT, DOG, EMPTY = [10, 10, 40, 40], [50, 50, 90, 90], [60, 5, 90, 35]
SEEN = found(("cat", CAT, 0.95), ("dog", DOG, 0.9), ("car", DOG, 0.3))
AT_CAT, AT_DOG, AT_EMPTY = [0.9, 0.01, 0], [0.01, 0.8, 0.15], [0.001] * 3


def suspects(labels, at_labels, seen=SEEN, **more):
    ranked = rank_suspects(
        [sample(*labels, **more)], [Opinion(seen, np.reshape(at_labels, (-1, 3)))], CLASSES
    )
    return [(each.kind, each.box.tolist(), each.suggested_label) for each in ranked]


@pytest.mark.parametrize(
    ("labels", "at_labels", "expected"),
    [
        ([("dog", DOG)], [AT_DOG], []),
        ([], [], [(KINDS[0], DOG, "dog")]),
        ([("cat", DOG)], [AT_DOG], [(KINDS[1], DOG, "dog")]),
        ([("dog", [40, 40, 100, 100])], [[0.01, 0.3, 0.05]], [(KINDS[2], [40, 40, 100, 100], "dog")]),
        ([("dog", DOG), ("dog", EMPTY)], [AT_DOG, AT_EMPTY], [(KINDS[3], EMPTY, None)]),
    ],
)
def test_each_mistake_gives_one_suspect_of_its_kind(labels, at_labels, expected):
    assert suspects([("cat", CAT), *labels], [AT_CAT, *at_labels]) == expected


def test_difficult_objects_and_crowds_are_not_doubted_and_hide_what_they_cover():
    assert suspects([("dog", CAT), ("dog", DOG)], [AT_CAT, AT_EMPTY], difficult=[0, 1]) == []
    crowd = {"difficult": [0], "crowd": np.array([True])}
    assert suspects([("cat", [0, 0, 100, 100])], [AT_EMPTY], SEEN[:2], **crowd) == [(KINDS[0], DOG, "dog")]


def test_stored_opinions_come_back_with_their_images(tmp_path):
    rng = np.random.default_rng(0)
    opinions = {f"{n}": Opinion(SEEN[: n % 4], rng.random((n % 3, 3), np.float32)) for n in range(230)}
    save_opinions(tmp_path, opinions, CLASSES)
    loaded, classes = load_opinions(tmp_path)
    assert (list(loaded), tuple(classes)) == (list(opinions), CLASSES)
    for key, opinion in opinions.items():
        assert loaded[key].found.labels.tolist() == opinion.found.labels.tolist()
        np.testing.assert_array_equal(loaded[key].at_labels, opinion.at_labels)
