import pytest
from training.toy_examples import sample

from rcnn.evaluation.diagnosis import diagnose

TRAINING = [sample([[0, 0, 9, 9]] * 43, ["cat"] * 40 + ["dog"] * 3)]


@pytest.mark.parametrize(
    ("ap", "recall", "too_small", "expected"),
    [
        ({"cat": 0.9, "dog": 0.9}, 0.5, 0.5, []),
        ({"cat": 0.9, "dog": 0.2}, 1, 0, ["dog (3)"]),
        ({"cat": 0.2}, 0.4, 0, ["only 40% of the test objects"]),
        ({"cat": 0.2}, 1, 0.7, ["70% of the training objects are too small"]),
        ({"cat": 0.2}, 1, 0, ["wrong labels"]),
    ],
)
def test_only_a_poor_result_gets_its_reasons(ap, recall, too_small, expected):
    for reason, words in zip(diagnose(ap, TRAINING, recall, too_small), expected, strict=True):
        assert words in reason
