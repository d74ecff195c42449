import numpy as np
import pytest
from PIL import Image
from training.toy_examples import Killed, Memory, sample

from rcnn.boxes import pairwise_iou
from rcnn.errors import RcnnError
from rcnn.features.runtime import choose_runtime
from rcnn.features.weights import prepare_network
from rcnn.params.schema import FeatureParams, FinetuneParams
from rcnn.training import descent
from rcnn.training.examples import softmax_labels
from rcnn.training.finetuning import WindowSampler, finetune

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
    sampler = WindowSampler(samples, lambda _: PROPOSALS, ["blue", "red"], params)
    network = prepare_network(FEATURES, "random", will_train=True)
    return network, *finetune(network, sampler, FEATURES, choose_runtime(FEATURES), checkpoints, workers)


def test_a_batch_is_32_positives_and_96_background_mirrored_at_random(samples):
    windows = WindowSampler(samples, lambda _: PROPOSALS, ["blue", "red"], FinetuneParams())(0, 2)
    overlaps = pairwise_iou(np.array([window.box for window in windows]), OBJECT)[:, 0]
    assert (
        [window.label > 0 for window in windows] == (overlaps >= 0.5).tolist() == [True] * 32 + [False] * 96
    )
    assert all(window.pixels[30, 30, 0] == 255 * (window.label == 2) for window in windows[:32])
    assert 40 < sum(window.mirrored for window in windows) < 88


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
