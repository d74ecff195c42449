"""`rcnn store --prune` deletes nothing that is still needed, and frees the rest."""

import contextlib
import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cli.tiny import TINY

import rcnn
from rcnn.pipeline import api
from rcnn.pipeline.workspace import Workspace


def entries():
    return Workspace.here().store.entries()


@pytest.fixture
def train(scenes, trained, tmp_path, monkeypatch):
    """Trains in a folder, on a shared copy of the finished stages."""
    ignored = shutil.ignore_patterns("claims")
    shutil.copytree(trained.model.parent / ".rcnn/store", "store", ignore=ignored)
    monkeypatch.setenv("RCNN_STORE", str(tmp_path / "store"))

    def run(folder):
        Path(folder).mkdir(exist_ok=True)
        with contextlib.chdir(folder):
            rcnn.train(scenes, "a.model", settings=TINY)
        return {entry for entry in entries() if "of" not in entry}  # shards hold no file of their own

    return run


def test_a_deleted_models_stages_are_freed(command, train):
    needed = train(".")
    command("store", "--prune")
    assert needed <= set(entries())
    Path("a.model").unlink()
    command("store", "--prune")
    assert entries() == []


def test_a_folder_and_its_store_can_be_moved(command, train, monkeypatch):
    Path("old").mkdir()
    Path("store").rename("old/store")
    monkeypatch.setenv("RCNN_STORE", "store")
    train("old")
    shutil.copytree("old", "new")
    monkeypatch.chdir("new")
    assert json.loads(command("store", "--prune", "--json").out)["other_folders"] == []
    assert any(entry.startswith("model/") for entry in entries())


@pytest.mark.parametrize("given_up_by", ["deleting the folder", "pruning there"])
def test_another_folders_stages_are_kept_until_it_gives_them_up(command, train, given_up_by):
    needed = train("other")
    assert str(Path("other").resolve()) in command("store", "--prune").out
    assert needed <= set(entries())
    if given_up_by == "deleting the folder":
        shutil.rmtree("other")
        command("store", "--prune")
    else:
        Path("other/a.model").unlink()
        with contextlib.chdir("other"):
            command("store", "--prune")
    assert entries() == []


def test_a_folder_on_another_machine_is_not_taken_for_deleted(command, train, monkeypatch):
    needed = train("other")
    shutil.rmtree("other")
    monkeypatch.setattr(platform, "node", lambda: "another machine")
    assert "if gone, delete" in command("store", "--prune").out
    assert needed <= set(entries())


def test_nothing_is_pruned_during_a_training(command, train, monkeypatch):
    before, errors = entries(), []
    monkeypatch.setattr(api, "check_disk", lambda *_: errors.append(command("store", "--prune").err))
    train(".")
    assert "A run is using" in errors[0]
    assert entries() == before


def test_a_workflow_holds_pruning_off_until_it_is_killed(command, train):
    code = "from rcnn.pipeline.workspace import Workspace; Workspace.of_workflow(); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", code], **pipes) as workflow:
        workflow.stdout.readline()
        assert "A run is using" in command("store", "--prune").err
        workflow.kill()
    assert (command("store", "--prune").status, entries()) == (0, [])


def test_a_typo_in_the_parameters_stops_it(command, train):
    before = entries()
    Path("params.yaml").write_text("bbox: {lamda: 1}")
    result = command("store", "--prune")
    assert (result.status, entries()) == (1, before)
    assert "bbox.lamda" in result.err


def test_the_users_own_files_in_the_stores_folder_stay(command, train):
    own = [Path(os.environ["RCNN_STORE"], name) for name in ("work/thesis/text/1.tex", "memo/monday.json")]
    for path in own:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    command("store", "--prune")
    assert entries() == []
    assert all(path.exists() for path in own)
