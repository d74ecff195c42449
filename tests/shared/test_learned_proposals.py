"""On maps that the test draws itself, in which an object's cells are lit in its class's channel."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from training.toy_examples import Killed, Memory, sample

from rcnn.boxes import best_match, centres, pairwise_iou
from rcnn.detector.model import Model, Settings
from rcnn.detector.scoring import Scorer
from rcnn.networks.network import Network
from rcnn.networks.packing import pack
from rcnn.networks.runtime import choose_runtime
from rcnn.params.schema import FinetuneParams
from rcnn.shared import head_training, proposer
from rcnn.shared.crops import draw_crop, mirrored, whole_image
from rcnn.shared.head_training import finetune_head
from rcnn.shared.map_regions import DETAIL_CHANNELS, MapRegions, map_sides
from rcnn.shared.maps import _detail
from rcnn.shared.schedule import CROPS_A_STEP
from rcnn.training import descent
from rcnn.training.examples import Example

CLASSES, CELL = ("cat", "dog"), 10
SETTINGS = Settings(
    proposals={"mode": "learned"},
    features={"backbone": "resnet18", "regions": "shared", "bins": 3, "map_detail": True, "device": "cpu"},
    detect={"rescore": True, "vote_iou": 0.6},
)
RUNTIME = choose_runtime(SETTINGS.features)


def image(seed, side, share=0.6):
    """Objects of 2 or 3 cells, on a grid of 4."""
    random = np.random.default_rng(seed)
    corners = np.indices((side // 4,) * 2).reshape(2, -1).T * 4
    corners = corners[random.random(len(corners)) < share]
    boxes = np.hstack([corners, corners + random.integers(2, 4, corners.shape)])
    labels, cells = (
        random.integers(2, size=len(boxes)),
        random.normal(0, 0.1, (4 + DETAIL_CHANNELS, side, side)),
    )
    for (x1, y1, x2, y2), label in zip(boxes, labels, strict=True):
        cells[label, y1:y2, x1:x2] += 1
    labelled = sample(boxes * CELL, np.take(CLASSES, labels), size=side * CELL)
    return labelled, MapRegions(
        labelled.boxes, side * CELL, side * CELL, pack(cells.astype("f4"), compact=True)
    )


def train(checkpoints, steps, workers=1, side=16):
    images = [image(seed, side) for seed in range(24)] + [image(24, side, share=0)]
    examples = [Example(labelled, lambda regions=regions: regions) for labelled, regions in images]
    params = FinetuneParams(
        steps=steps,
        positives=16,
        background=48,
        optimiser="muon",
        mirror_maps=True,
        learning_rate=0.002,
        decay_steps=None,
        width=32,
    )
    problem = Network({}), examples, CLASSES, SETTINGS.features, params, RUNTIME, checkpoints, workers
    return finetune_head(*problem, cells=[side**2] * len(images), proposes=True)


def test_a_crowd_in_a_map_of_many_parts_has_no_object_lost_or_doubled():
    scorer = Scorer(Model(CLASSES, SETTINGS, train(Memory(), 200)[0], {}, {}, np.empty(0)), RUNTIME)
    labelled, regions = image(100, 120)
    with scorer.repeatable():
        regions = MapRegions(scorer.read.propose(regions, 2000), 1200, 1200, regions.stored)
        found = scorer.detect(regions, scorer.candidates(regions))
    found = found[found.scores > 0.5]
    overlap, nearest = best_match(found.boxes, labelled.boxes)
    assert len(found) == pytest.approx(
        len(labelled.boxes), rel=0.1
    )  # so short a training takes some noise for objects
    found, nearest = found[overlap > 0.1], nearest[overlap > 0.1]
    assert len(set(nearest)) > 0.99 * len(labelled.boxes) > 500
    assert len(found) - len(set(nearest)) < 4  # dozens of objects lie on a seam
    assert np.mean(found.labels == labelled.labels[nearest]) > 0.98


def test_the_gradients_of_a_step_are_autograds(monkeypatch):
    """fc6's is put together by hand."""
    losses, crop_loss = [], head_training._crop_loss

    def recorded(head, *arguments):
        loss, passes = crop_loss(head, *arguments)
        losses.append(torch.autograd.grad(loss / CROPS_A_STEP, list(head.parameters()), retain_graph=True))
        return loss, passes

    def one_step(head, new, load, set_gradients, *_):
        set_gradients(load(0))
        for weight, *pieces in zip(head.parameters(), *losses, strict=True):
            torch.testing.assert_close(weight.grad, sum(pieces))
        assert head.fc6.weight.grad.any()

    monkeypatch.setattr(head_training, "training_type", lambda *_: torch.float32)
    monkeypatch.setattr(head_training, "_crop_loss", recorded)
    monkeypatch.setattr(head_training, "descend", one_step)
    train(Memory(), 1)
    assert len(losses) == CROPS_A_STEP


def test_neither_a_resume_nor_the_workers_change_the_head(monkeypatch):
    monkeypatch.setattr(descent, "CHECKPOINT_SECONDS", 0)
    unbroken, checkpoints = train(Memory(), 3, side=44), Memory(die_after=2)
    with pytest.raises(Killed):
        train(checkpoints, 3, side=44)
    np.testing.assert_equal(train(checkpoints, 3, workers=4, side=44)[0].head, unbroken[0].head)


@pytest.mark.parametrize(
    ("way", "turn"), [(1, np.fliplr), (2, np.flipud), (4, lambda pixels: pixels.swapaxes(0, 1))]
)
def test_mirrored_detail_is_the_detail_of_the_mirrored_picture(way, turn):
    pixels, labelled = (
        np.random.default_rng(0).integers(256, size=(24, 24, 3), dtype=np.uint8),
        sample([], []),
    )
    crop = whole_image(MapRegions(labelled.boxes, 24, 24, _detail(pixels, 3, 3)), labelled, CLASSES)
    np.testing.assert_equal(
        mirrored(crop, way, detail=True).stored.values, _detail(turn(pixels).copy(), 3, 3).values
    )


@given(st.integers(4, 70), st.integers(4, 70), st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_an_object_of_any_size_has_anchors_near_its_centre(columns, rows, edges):
    box = np.sort(np.reshape(edges, (2, 2)), axis=0).reshape(1, 4) * ([columns - 0.1, rows - 0.1] * 2) + [
        0,
        0,
        0.1,
        0.1,
    ]
    positives, matched = proposer._assign(box, columns, rows)
    own = proposer.anchors(columns, rows)[positives]
    assert len(positives) > 0 and not matched.any()
    assert (
        np.abs(centres(own) - centres(box)) <= 1.5 * (own[:, 2:] - own[:, :2]) / proposer.ANCHOR_SIDE + 1e-4
    ).all()


@pytest.mark.parametrize("seed", range(8))
def test_a_crops_boxes_lie_on_its_objects_however_it_is_mirrored(seed):
    labelled, regions = image(seed, 100, share=0.1)
    crop = draw_crop(whole_image(regions, labelled, CLASSES), np.random.default_rng(seed))
    crop = mirrored(crop, seed, detail=True)
    cells, objects = crop.stored.unpack(), crop.objects
    boxes = (objects.boxes * map_sides(crop.stored)).round().astype(int)
    assert cells.shape[1:] == (34, 34)
    assert pairwise_iou(boxes, boxes).sum() == len(boxes) > 0
    for (x1, y1, x2, y2), label in zip(boxes, objects.labels, strict=True):
        assert (cells[label - 1, y1:y2, x1:x2] > 0.5).all()
        cells[label - 1, y1:y2, x1:x2] = 0
    assert cells[:2].max() < 0.6, "an object without a box"
