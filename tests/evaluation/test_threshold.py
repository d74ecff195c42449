import numpy as np
import pytest
from evaluation.cases import CLASSES, found, plain_iou, random_case, sample

from rcnn.evaluation.average_precision import evaluate
from rcnn.evaluation.threshold import at_threshold, choose_threshold, commonest_confusions, crossed_f1

BOX, ELSEWHERE = (10, 10, 40, 40), (60, 60, 90, 90)


def plain_counts(image, detections, name, threshold):
    """True detections, counted detections and objects of one class in one image."""
    own, claimed, counted = np.flatnonzero(image.labels == name), set(), 0
    for row in np.argsort(-detections.scores, kind="stable"):
        if detections.labels[row] == name and detections.scores[row] >= threshold:
            overlaps = [plain_iou(detections.boxes[row], image.boxes[index]) for index in own]
            target = own[np.argmax(overlaps)] if max(overlaps, default=0) >= 0.5 else None
            if target is None or not image.difficult[target]:
                counted += 1
                claimed |= {target} - {None}
    return len(claimed), counted, (~image.difficult[own]).sum()


def scored(true_scores, false_scores):
    """One object an image, with one true and one false detection."""
    pairs = zip(true_scores, false_scores, strict=True)
    detections = [found(("cat", BOX, true), ("cat", ELSEWHERE, false)) for true, false in pairs]
    return evaluate([sample(("cat", BOX), id=f"{n}") for n in range(len(detections))], detections, ["cat"])


@pytest.mark.parametrize("seed", range(6))
def test_figures_agree_with_plain_counting(seed):
    samples, detections = random_case(seed, images=40)
    figures = at_threshold(evaluate(samples, detections, CLASSES), 0.3)
    matrix = np.array(figures["confusion"])
    for index, (name, own) in enumerate(figures["classes"].items()):
        counts = np.array([plain_counts(*pair, name, 0.3) for pair in zip(samples, detections, strict=True)])
        true, counted, objects = counts.sum(axis=0)
        assert (matrix[index, index], matrix[:, index].sum(), matrix[index].sum()) == (true, counted, objects)
        assert [own["precision"], own["recall"], own["count_error"]] == pytest.approx(
            [true / counted, true / objects, abs(counts[:, 1] - counts[:, 2]).mean()], abs=1e-4
        )


def test_an_object_is_confused_once_and_only_if_it_was_not_found():
    truth = [sample(("cat", BOX), ("dog", ELSEWHERE), ("car", (0, 60, 20, 90)))]
    rows = [("dog", BOX, 0.9), ("car", BOX, 0.8), ("dog", ELSEWHERE, 0.7), ("cat", ELSEWHERE, 0.6)]
    result = evaluate(truth, [found(*rows, ("cat", BOX, 0.1))], CLASSES)
    figures = at_threshold(result, 0.5)
    assert figures["confusion"] == [[0, 1, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1], [1, 0, 1, 0]]
    assert commonest_confusions(figures, 5) == [("cat", "dog", 1)]
    assert at_threshold(result, 1)["all"]["precision"] is None


@pytest.mark.parametrize("crossing", [0.25, 0.7])
def test_many_objects_put_the_threshold_where_true_and_false_part(crossing):
    true, false = np.random.default_rng(0).normal([[crossing + 0.12], [crossing - 0.12]], 0.06, (2, 500))
    assert choose_threshold(scored(true, false)) == pytest.approx(crossing, abs=0.03)


def test_few_objects_move_it_only_for_a_clear_gain():
    assert choose_threshold(scored([0.99, 0.98], [0.01, 0.02])) == 0.5
    assert choose_threshold(scored([0.99, 0.98, 0.97], [0.9, 0.02, 0.02])) == 0.5
    assert choose_threshold(scored([0.01], [0.9])) == 0.5
    assert 0.2 < choose_threshold(scored([0.4, 0.35, 0.38], [0.02, 0.1, 0.05])) < 0.35


def test_crossing_the_halves_exposes_a_threshold_that_does_not_carry_over():
    assert crossed_f1(scored([0.9] * 100, [0.7] * 100)) == 1
    # The even images choose about 0.75, which loses the odd ones' objects; the odd ones' choice lets false ones in.
    assert crossed_f1(scored([0.9, 0.3] * 50, [0.7, 0.1] * 50)) == 0.5
