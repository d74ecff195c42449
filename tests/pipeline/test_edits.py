"""A file that is edited during a run is never stored under the key of what it held before."""

from importlib import import_module

import pytest
from PIL import Image, ImageOps
from pipeline.experiment import Experiment, write_weights

from rcnn.errors import RcnnError
from rcnn.pipeline import plan as planning
from rcnn.pipeline.execution import ensure

LABEL, IMAGE = "data/shapes/Annotations/train0.xml", "data/shapes/JPEGImages/train0.png"
WEIGHTS = "data/alexnet.safetensors"
TUNED = {"finetune.steps": 1}


@pytest.fixture
def tiny(base, tmp_path):
    return base.copy(tmp_path / "copy")


def edit(tiny, name):
    """Returns what undoes it."""
    path, before = tiny.root / name, tiny.read(name)
    if name == LABEL:
        tiny.edit(name, "disc", "square")
    elif name == IMAGE:
        ImageOps.flip(Image.open(path)).save(path)
    else:
        write_weights(path, seed=1)
    return lambda: path.write_bytes(before)


def stand_in(monkeypatch, stage, run):
    monkeypatch.setattr(
        import_module(f"rcnn.pipeline.stages.{stage}"), "for_finetuning" if stage == "weights" else "run", run
    )


def test_a_label_edited_while_the_run_is_planned(tmp_path, monkeypatch):
    tiny, undo, fingerprints = Experiment(tmp_path).make_tiny(), [], planning.fingerprints

    def then_edit(*arguments):
        found = fingerprints(*arguments)
        undo.append(edit(tiny, LABEL))
        return found

    with monkeypatch.context() as patch:
        patch.setattr(planning, "fingerprints", then_edit)
        with pytest.raises(RcnnError, match="shapes changed during the run"):
            tiny.plan()
    undo[0]()
    labels = tiny.plan().folder("dataset") / "train_labels.json"
    assert labels.read_text().count('"disc"') == labels.read_text().count('"square"')


@pytest.mark.parametrize(("stage", "name"), [("finetune", IMAGE), ("weights", WEIGHTS)])
def test_an_edit_between_the_plan_and_the_stage(tiny, monkeypatch, stage, name):
    job = tiny.plan(TUNED).results[stage]
    stand_in(monkeypatch, stage, lambda context: None)
    edit(tiny, name)
    with pytest.raises(RcnnError, match=f"{name} changed during the run"):
        ensure(job.id, tiny.workspace, workers=1)
    assert job.id not in tiny.workspace.store.entries()


@pytest.mark.parametrize(
    ("stage", "name"), [("dataset", LABEL), ("proposals", IMAGE), ("finetune", IMAGE), ("weights", WEIGHTS)]
)
def test_an_edit_that_is_undone_before_the_stage_ends(tiny, monkeypatch, stage, name):
    settings = {
        "dataset": {"dataset.seed": 5},
        "proposals": {"proposals.a2": 0},
    }.get(stage, TUNED)
    entries = [entry for entry in tiny.workspace.store.entries() if entry.startswith(stage)]
    stand_in(monkeypatch, stage, lambda context: edit(tiny, name)())
    with pytest.raises(RcnnError, match=f"{name} changed during the run"):
        ensure(
            tiny.plan(settings).results[stage if settings == TUNED else "proposals/train"].id,
            tiny.workspace,
            1,
        )
    assert [entry for entry in tiny.workspace.store.entries() if entry.startswith(stage)] == entries


@pytest.mark.parametrize("edited", [False, True])
def test_a_checkpoint_is_resumed_only_on_untouched_images(tiny, monkeypatch, edited):
    job, resumed = tiny.plan(TUNED).results["finetune"], []

    def killed(context):
        context.checkpoint.write_text("learnt")
        if edited:
            edit(tiny, IMAGE)()
        raise KeyboardInterrupt

    stand_in(monkeypatch, "finetune", killed)
    with pytest.raises(KeyboardInterrupt):
        ensure(job.id, tiny.workspace, workers=1)
    stand_in(monkeypatch, "finetune", lambda context: resumed.append(context.checkpoint.exists()))
    ensure(job.id, tiny.workspace, workers=1)
    assert resumed == [not edited]
    assert list((tiny.workspace.store.folder / "work/finetune").iterdir()) == []
