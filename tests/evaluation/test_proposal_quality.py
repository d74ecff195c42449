import numpy as np
import pytest
from evaluation.cases import CLASSES, plain_iou, random_boxes, random_case, sample
from hypothesis import given
from hypothesis import strategies as st

from rcnn.errors import RcnnError
from rcnn.evaluation.proposals import proposal_quality


@given(st.integers(0, 10**6))
def test_agrees_with_the_definition(seed):
    samples, _ = random_case(seed, images=4)
    rng = np.random.default_rng(seed)
    proposals = [random_boxes(rng, rng.integers(0, 30)) for _ in samples]
    counts = [10, 1, 100, 10]
    for count, row in zip(counts, proposal_quality(samples, iter(proposals), counts), strict=True):
        best = {name: [] for name in CLASSES}
        for truth, boxes in zip(samples, proposals, strict=True):
            for i in np.flatnonzero(~truth.difficult):
                overlaps = [plain_iou(truth.boxes[i], box) for box in boxes[:count]]
                best[truth.labels[i]].append(max(overlaps, default=0))
        assert row == pytest.approx(
            {
                "boxes": count,
                "mean_boxes": np.mean([len(boxes[:count]) for boxes in proposals]),
                "mabo": np.mean([np.mean(values) for values in best.values() if values]),
                "recall": np.mean([value >= 0.5 for values in best.values() for value in values]),
            }
        )


@pytest.mark.parametrize(
    ("objects", "arrays", "counts", "message"),
    [(0, 1, [5], "no objects"), (1, 0, [5], "one array"), (1, 2, [5], "one array"), (1, 1, [0], "1 or more")],
)
def test_refuses(objects, arrays, counts, message):
    with pytest.raises(RcnnError, match=message):
        proposal_quality([sample(*[("cat", (0, 0, 5, 5))] * objects)], [np.zeros((0, 4))] * arrays, counts)
