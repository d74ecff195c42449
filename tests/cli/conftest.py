import contextlib
import io
from types import SimpleNamespace

import pytest
from cli.tiny import TINY

import rcnn
from rcnn.cli import main
from rcnn.data.scenes import write_scenes
from rcnn.params.dataset import DatasetParams, SceneParams


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command():
    """Runs `rcnn ...` in this process. An exception other than an exit fails the test, as a traceback should."""

    def run(*arguments):
        out, err, status = io.StringIO(), io.StringIO(), 0
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            try:
                main([str(argument) for argument in arguments])
            except SystemExit as stop:
                status = 1 if isinstance(stop.code, str) else stop.code
                err.write(stop.code if isinstance(stop.code, str) else "")
        return SimpleNamespace(out=out.getvalue(), err=err.getvalue(), status=status)

    return run


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "scenes"
    write_scenes(folder, DatasetParams(scenes=SceneParams(train_images=10, test_images=4, classes=2)), 1)
    return folder


@pytest.fixture(scope="session")
def trained(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with contextlib.chdir(folder):
        return rcnn.train(scenes, folder / "my.model", settings=TINY, workers=1)
