"""A setting is either used or refused."""

from pathlib import Path

import pytest

import rcnn
from rcnn.params.loading import parse_assignments
from rcnn.pipeline import api


class Planned(Exception):
    pass


@pytest.fixture
def accepted(monkeypatch):
    """The parameters that `rcnn.train` would run with."""

    def stop(params, workspace):
        raise Planned(params)

    def run(dataset="scenes", **options):
        with pytest.raises(Planned) as planned:
            rcnn.train(dataset, "a.model", **options)
        return planned.value.args[0]

    monkeypatch.setattr(api, "make_plan", stop)
    return run


@pytest.mark.parametrize(
    ("preset", "setting", "reason", "remedy"),
    [
        ("modern", "bbox.lambda=100", "model.boxes=head", "model.boxes=ridge"),
        ("modern", "svm={c: 0.01}", "model.scores=softmax", "model.scores=svm"),
        ("modern", "features.layer=fc6", "model.scores=softmax", "model.scores=svm"),
        (
            "modern",
            "features.size=99",
            "features.regions=shared",
            "model.boxes=ridge and features.regions=warp and detect.rescore=false and proposals.mode=turbo",
        ),
        ("paper", "features.map_size=640", "features.regions=warp", "features.regions=shared"),
        ("paper", "finetune.max_epochs=3", "features.regions=warp", "features.regions=shared"),
    ],
)
def test_an_unused_setting_is_refused_with_a_remedy_that_works(
    command, accepted, preset, setting, reason, remedy
):
    result = command("train", "scenes", "--out", "a.model", "--preset", preset, "--set", setting)
    assert result.status == 1
    assert reason in result.err
    assert result.err.endswith(f"also set {remedy}.")
    assert accepted(preset=preset, settings=parse_assignments([setting, *remedy.split(" and ")]))


def test_all_unused_settings_are_listed():
    settings = {"finetune": {"steps": 0, "seed": 1}, "dataset.scenes.classes": 3, "dataset.mirrors": ["x"]}
    with pytest.raises(rcnn.RcnnError) as error:
        rcnn.train("mine", "a.model", preset="paper", settings=settings)
    assert [line.split(":")[0].strip() for line in str(error.value).splitlines()[1:]] == [
        "dataset.mirrors",
        "dataset.scenes.classes",
        "finetune.seed",
    ]


def test_a_holdout_is_refused_where_there_is_a_test_split(scenes):
    with pytest.raises(rcnn.RcnnError, match=r"dataset\.test=holdout"):
        rcnn.train(scenes, "a.model", settings={"dataset.holdout": 0.5})


def test_the_examples_in_the_help_are_accepted(command, accepted):
    examples = [
        line.split(" --set ")[1:]
        for line in command("train", "--help").out.split("examples:")[1].splitlines()
    ]
    settings = [parse_assignments(example) for example in examples if example]
    assert len(settings) == 2
    assert all(accepted(settings=each) for each in settings)


def test_a_block_may_be_set_in_parts():
    assert parse_assignments(["svm={c: 1}", "svm={seed: 2}"]) == {"svm.c": 1, "svm.seed": 2}


def test_a_presets_dataset_block_is_kept_for_that_dataset_only(accepted):
    assert accepted(preset="offline").dataset.scenes.train_images == 200
    Path("mine").mkdir()
    assert accepted("mine", preset="paper").dataset.train == "auto"
