"""Runs with an empty store end with the same bytes, however they are driven, cut up or interrupted."""

import os
import resource
import shutil
import signal
import sys
import time
import zipfile
from pathlib import Path

from pipeline.experiment import TEST_IMAGES, TRAIN_IMAGES, Experiment


def kill_after(experiment, command, stage):
    """SIGKILL the driver and its jobs, once a job of `stage` has finished."""
    process = experiment.start(command, start_new_session=True)
    while not any(job["name"].startswith(stage) for job in experiment.journal()):
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert process.returncode == -signal.SIGKILL


def fill_disk(experiment, command):
    """Writes fail in the middle of any large file, as on a full disk."""
    limit = 2**20, 2**20
    output = experiment.run(
        command, fails=True, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    )
    assert "File too large" in output
    assert "Traceback" not in output


def assert_nothing_was_computed_twice(experiment):
    journal = experiment.journal()
    assert len({job["id"] for job in journal}) == len(journal)
    assert sum(job["images"] or 0 for job in journal) == 2 * (TRAIN_IMAGES + TEST_IMAGES)


def test_dvc_in_a_clone_with_no_lock_other_shards_and_no_active_environment(base, tmp_path):
    clone = base.clone(tmp_path / "clone")
    (clone.root / "dvc.lock").unlink()
    (clone.root / ".venv").symlink_to(sys.prefix)
    clone.variables["PATH"] = os.defpath
    clone.set({"run.shards": 3})
    kill_after(clone, "exec .venv/bin/dvc repro", "proposals")
    fill_disk(clone, ".venv/bin/dvc repro")
    clone.run(".venv/bin/dvc repro")
    assert clone.metrics == base.metrics
    assert clone.read("results/provenance.json") == base.read("results/provenance.json")
    assert clone.read("results/model/model.safetensors") == base.read("results/model/model.safetensors")
    assert_nothing_was_computed_twice(clone)


def test_make_run_in_an_unpacked_zip_under_a_path_with_spaces(base, tmp_path):
    base.run(f"git archive --output '{tmp_path / 'download.zip'}' HEAD")
    unpacked = Experiment(tmp_path / "my downloads" / "r cnn")
    with zipfile.ZipFile(tmp_path / "download.zip") as archive:  # turns symbolic links into plain files
        archive.extractall(unpacked.root)
    base.furnish(unpacked)
    shutil.rmtree(unpacked.root / "results")
    (unpacked.root / ".venv").mkdir()
    (unpacked.root / ".venv/bin").symlink_to(Path(sys.executable).parent)
    (unpacked.root / ".venv/pyvenv.cfg").symlink_to(Path(sys.prefix, "pyvenv.cfg"))
    (unpacked.root / ".venv/lib").symlink_to(Path(sys.prefix, "lib"))
    unpacked.variables["PATH"] = os.defpath
    make = "make --assume-old=.venv/installed run CORES=1"

    kill_after(unpacked, ".venv/bin/snakemake --cores 1 --until proposals --config name=killed", "proposals")
    fill_disk(unpacked, make)
    unpacked.run(make)
    assert unpacked.metrics == base.metrics
    assert_nothing_was_computed_twice(unpacked)
