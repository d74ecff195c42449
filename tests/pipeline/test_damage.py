"""A damaged artifact is noticed and rebuilt, wherever it lies."""

import hashlib
import shutil

import pytest
from pipeline.experiment import DRIVERS, damage

REGRESSORS = "results/bbox/bbox.safetensors"


def cached(experiment, data):
    md5 = hashlib.md5(data).hexdigest()
    return experiment.root / ".dvc/cache/files/md5" / md5[:2] / md5[2:]


def stored(experiment):
    return experiment.workspace.store.path(experiment.plan().results["bbox"].id) / "bbox.safetensors"


def separate(path):
    """Give the file a copy of its own, as a file system without hard links would."""
    shutil.copy2(path, path.with_suffix(".copy"))
    path.with_suffix(".copy").replace(path)


@pytest.mark.parametrize("driver", DRIVERS)
def test_damage_in_the_store_the_results_and_the_cache(base, experiment, driver):
    sound = base.read(REGRESSORS)
    copies = stored(experiment), experiment.root / REGRESSORS, cached(experiment, sound)
    assert len({path.stat().st_ino for path in copies}) == 1, "an artifact should take its space once"

    damage(stored(experiment))
    assert experiment.computes(driver) == ["bbox"]
    assert [path.read_bytes() for path in copies] == [sound] * 3

    # The store's copy is sound, so nothing is computed. DVC must not link its own over it.
    separate(stored(experiment))
    damage(experiment.root / REGRESSORS)
    (experiment.root / "results/metrics.json").write_text("{}")
    assert experiment.computes(driver) == []
    assert [path.read_bytes() for path in copies] == [sound] * 3
    assert experiment.metrics == base.metrics
    assert experiment.run("git status --short") == ""


def test_a_stage_never_reads_a_damaged_input(experiment):
    """DVC is told to run one stage and look at no other."""
    damage(min((experiment.root / "results/proposals/test").glob("*.npy")))
    experiment.set({"proposals.max_boxes": 20})
    assert experiment.computes("dvc repro --single-item recall") == ["proposals/test", "recall"]
    assert experiment.journal()[-2]["images"] == 1
