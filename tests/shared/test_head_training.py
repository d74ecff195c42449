import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from training.toy_examples import Killed, Memory, sample

from rcnn.boxes import decode, pairwise_iou
from rcnn.detector.model import Model, Settings
from rcnn.detector.scoring import Scorer, calibrate, vote
from rcnn.networks.network import Network
from rcnn.networks.packing import pack
from rcnn.networks.regions import Regions
from rcnn.networks.runtime import choose_runtime
from rcnn.params.schema import FinetuneParams
from rcnn.shared import head_training, schedule
from rcnn.shared.losses import offset_iou
from rcnn.training import descent
from rcnn.training.examples import Example, training_boxes

CLASSES = ("cat", "dog")
SETTINGS = Settings(
    features={"backbone": "resnet18", "regions": "shared", "bins": 5, "map_context": 0.3, "device": "cpu"},
    detect={"rescore": True, "vote_iou": 0.6},
)
RUNTIME = choose_runtime(SETTINGS.features)
GRID = np.array([[x, y, x + 70, y + 70] for x in range(0, 131, 26) for y in range(0, 131, 26)], np.float32)


def image(seed, objects=1):
    """A 10 x 10 map in which the object's cells are lit in its class's channel."""
    random = np.random.default_rng(seed)
    (x, y), (width, height) = random.integers(0, 6, 2), random.integers(3, 5, 2)
    cells = random.normal(0, 0.1, (4, 10, 10)).astype(np.float32)
    cells[seed % 2, y : y + height, x : x + width] += objects
    labelled = sample([np.array([x, y, x + width, y + height]) * 20][:objects], [CLASSES[seed % 2]][:objects])
    return labelled, pack(cells, compact=True)


def train(checkpoints, workers=1, **settings):
    examples = []
    for labelled, stored in [*map(image, range(40)), image(40, objects=0)]:
        regions = Regions(training_boxes(labelled, GRID), 200, 200, stored)
        examples.append(Example(labelled, lambda regions=regions: regions))
    params = FinetuneParams(optimiser="adamw", learning_rate=0.003, decay_steps=None, width=64, **settings)
    return head_training.finetune_head(
        Network({}),
        examples,
        CLASSES,
        SETTINGS.features,
        params,
        RUNTIME,
        checkpoints,
        workers,
        cells=[100] * 41,
        proposes=False,
    )


def test_it_learns_classes_and_tightens_coarse_proposals():
    network, _ = train(Memory(), steps=200)
    scorer, overlaps = Scorer(Model(CLASSES, SETTINGS, network, {}, {}, np.empty(0)), RUNTIME), []
    for labelled, stored in map(image, range(100, 110)):
        regions = Regions(GRID, 200, 200, stored)
        candidates = scorer.candidates(regions)
        found, coarse = (
            scorer.detect(regions, candidates),
            scorer.detect_without_regression(regions, candidates),
        )
        assert found.labels[found.scores > 0.5].tolist() == labelled.labels.tolist()
        overlaps.append(pairwise_iou(np.array([found.boxes[0], coarse.boxes[0]]), labelled.boxes)[:, 0])
    after, before = np.mean(overlaps, axis=0)
    assert after > before + 0.05


def test_neither_a_resume_nor_the_workers_change_the_head(monkeypatch):
    monkeypatch.setattr(descent, "CHECKPOINT_SECONDS", 0)
    unbroken, checkpoints = train(Memory(), steps=5), Memory(die_after=2)
    with pytest.raises(Killed):
        train(checkpoints, steps=5)
    resumed = train(checkpoints, workers=2, steps=5)
    np.testing.assert_equal((resumed[0].head, resumed[1]), (unbroken[0].head, unbroken[1]))


def test_max_epochs_ends_a_small_set_sooner(monkeypatch):
    monkeypatch.setattr(schedule, "FEWEST_STEPS", 1)
    assert train(Memory(), steps=1000, max_epochs=12)[1][-1]["step"] == 41 * 100 * 12 // (4 * 1200)


@given(arrays(float, (2, 1, 4), elements=st.floats(-1, 1)))
def test_the_losss_iou_is_that_of_the_decoded_boxes(offsets):
    first, second = decode(np.array([[10.0, 20, 50, 100]]), offsets)
    assert offset_iou(*torch.tensor(offsets)).item() == pytest.approx(
        pairwise_iou(first, second)[0, 0], abs=1e-9
    )


def test_only_overlapping_boxes_vote():
    boxes = np.array([[0, 0, 10, 10], [0, 0, 10, 15], [50, 50, 60, 60]])
    assert vote(boxes[:1], boxes, np.array([1, 0.5, 1]), 0.6).tolist() == [[0, 0, 10, 11]]


def test_calibration_keeps_the_order_and_puts_every_class_on_one_scale():
    scores = calibrate(np.array([[-1, -1], [-0.8, 0], [-0.6, 1], [-99, -99]]), np.array([-0.6, 1]))
    np.testing.assert_allclose(scores, [[0.1, 0.1], [0.5, 0.5], [0.9, 0.9], [0, 0]], atol=1e-6)
