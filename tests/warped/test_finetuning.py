import threading

import numpy as np
import pytest
import torch
from PIL import Image
from training.toy_examples import Killed, Memory, sample

from rcnn.boxes import pairwise_iou
from rcnn.errors import RcnnError
from rcnn.networks.devices import CPU
from rcnn.networks.runtime import choose_runtime
from rcnn.networks.weights import prepare_network
from rcnn.params.schema import FeatureParams, FinetuneParams
from rcnn.training import descent
from rcnn.training.examples import softmax_labels
from rcnn.warped.finetuning import finetune
from rcnn.warped.windows import WindowSampler

FEATURES = FeatureParams(backbone="test_resnet", size=32, context=2, bins=1, device="cpu")
OBJECT = np.array([[20, 20, 60, 60]])
PROPOSALS = np.array([[22, 22, 60, 60], [20, 20, 60, 42], [60, 60, 99, 99], [0, 62, 40, 99], [50, 0, 90, 30]])


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    made = []
    for name in ("blue", "red"):
        image, path = Image.new("RGB", (100, 100), "grey"), tmp_path_factory.mktemp("images") / f"{name}.png"
        image.paste(name, tuple(OBJECT[0]))
        image.save(path)
        made.append(sample(OBJECT, [name], path=path, size=100))
    return made


def run(samples, checkpoints, workers=1, **settings):
    params = FinetuneParams(**{"positives": 4, "background": 12, "width": 16, "decay_steps": None} | settings)
    sampler = WindowSampler(samples, lambda _: PROPOSALS, ["blue", "red"], FEATURES, params)
    network = prepare_network(FEATURES, "random", will_train=True)
    return network, *finetune(network, sampler, choose_runtime(FEATURES), checkpoints, workers)


def test_a_batch_is_32_positives_and_96_background_mirrored_at_random(samples):
    tight = FeatureParams(context=0)  # so that a window is its box
    batch = WindowSampler(samples, lambda _: PROPOSALS, ["blue", "red"], tight, FinetuneParams())(0, CPU, 2)
    windows = np.concatenate([crops.windows for crops in batch.crops])
    overlaps = pairwise_iou(np.sort(windows.reshape(-1, 2, 2), axis=1).reshape(-1, 4), OBJECT)[:, 0]
    assert (batch.labels > 0).tolist() == (overlaps >= 0.5).tolist()
    assert (len(windows), np.count_nonzero(batch.labels)) == (128, 32)
    red = np.concatenate([[crops.image[30, 30, 0] == 255] * len(crops) for crops in batch.crops])
    assert (batch.labels == 1 + red)[batch.labels > 0].all()
    assert 40 < np.count_nonzero(windows[:, 0] > windows[:, 2]) < 88


def test_the_next_batch_is_loaded_while_a_step_runs():
    loaded = [threading.Event() for _ in range(3)]

    def load(step):
        loaded[step].set()
        return step

    def set_gradients(step):
        return float(loaded[min(step + 1, 2)].wait(10))

    losses = descent.descend(
        torch.nn.Linear(1, 1), [], load, set_gradients, FinetuneParams(steps=3), Memory(), torch.float32, map
    )
    assert [row["loss"] for row in losses] == [1, 1, 1]


def test_a_difficult_object_is_neither_positive_nor_background():
    labelled = sample([[0, 0, 10, 10], [20, 0, 30, 10]], ["a", "b"], [True, False])
    boxes = np.array([[0, 0, 10, 10], [20, 0, 30, 5], [20, 0, 30, 4]])
    assert softmax_labels(labelled, boxes, ["b"], 0.5)[0].tolist() == [-1, 1, 0]


def test_it_learns_and_says_which_layers_are_new(samples, capsys):
    before, after, losses = run(samples, Memory(), steps=60, optimiser="adamw", learning_rate=0.003)
    assert np.mean([row["loss"] for row in losses[-10:]]) < losses[0]["loss"] / 3
    assert after.head["softmax.weight"].shape == (3, 16)
    assert not np.array_equal(before.backbone["conv1.0.weight"], after.backbone["conv1.0.weight"])
    assert "fc6, fc7, softmax" in capsys.readouterr().err


@pytest.mark.parametrize("optimiser", ["sgd", "adamw"])
def test_neither_a_resume_nor_the_workers_change_the_weights(samples, monkeypatch, optimiser):
    monkeypatch.setattr(descent, "CHECKPOINT_SECONDS", 0)
    _, unbroken, losses = run(samples, Memory(), steps=6, optimiser=optimiser)
    checkpoints = Memory(die_after=3)
    with pytest.raises(Killed):
        run(samples, checkpoints, workers=2, steps=6, optimiser=optimiser)
    _, resumed, resumed_losses = run(samples, checkpoints, workers=3, steps=6, optimiser=optimiser)
    np.testing.assert_equal(resumed.to_arrays(), unbroken.to_arrays())
    assert resumed_losses == losses


def test_the_papers_rate_falls_tenfold_every_20000_steps():
    factors = [
        descent.rate_factor(step, FinetuneParams(steps=70_000)) for step in (0, 19_999, 20_000, 69_999)
    ]
    assert factors == pytest.approx([1, 1, 0.1, 0.001])


def test_divergence_is_an_error(samples):
    with pytest.raises(RcnnError, match=r"diverged.*learning_rate"):
        run(samples, Memory(), steps=30, learning_rate=1e9)
