"""`rcnn evaluate` on models: their own thresholds, and one against another."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rcnn.data.reading import read_dataset
from rcnn.detector.model import Model, image_fingerprint
from rcnn.digests import file_digest


def test_a_model_carries_its_threshold_and_knows_the_images_that_chose_it(command, trained, scenes):
    assert Model.load(trained.model).threshold == trained.metrics["threshold"]
    figures = json.loads(command("evaluate", scenes, "--model", trained.model, "--json").out)["at_threshold"]
    assert figures["confusion"] == trained.at_threshold["confusion"]
    assert "4 of them are scored here" in figures["origin"]
    on_others = command("evaluate", scenes, "--split", "train", "--model", trained.model).out
    assert "chosen on 4 images; none is scored here" in on_others
    assert (
        "from a score of 0.01,"
        in command("evaluate", scenes, "--model", trained.model, "--threshold", 0.01).out
    )


def test_two_models_are_compared_on_the_images_that_neither_saw(command, trained, scenes):
    model, test = Model.load(trained.model), read_dataset(scenes).splits["test"]
    seen = np.array([image_fingerprint(file_digest(test[0].path))])
    replace(model, classes=model.classes[::-1], trained_on=seen).save(Path("swapped.model"))
    both = ("evaluate", scenes, "--model", trained.model, "--model", "swapped.model")
    result = json.loads(command(*both, "--split", "train+test", "--json").out)
    alone = json.loads(command("evaluate", scenes, "--model", "swapped.model", "--json").out)
    (first, second), difference = result["models"], result["difference"]
    assert (result["images"], second["ap"]) == (3, alone["ap"])
    assert difference["value"] == pytest.approx(second["map"] - first["map"]) != 0
    assert difference["low"] <= difference["value"] <= difference["high"]
    assert "cannot be trusted" in command(*both).out
    assert "each of these images" in command(*both, "--split", "train").err
    assert "or two to compare" in command(*both, "--model", trained.model).err
