"""`dvc exp`, and sharing results through a remote."""

import json
import re

from pipeline.experiment import AFTER_BBOX

EVALUATE = "src/rcnn/pipeline/stages/evaluate.py"


def test_experiments_use_their_own_code_and_share_finished_stages(base, experiment):
    # The queued experiment keeps an edit that the workspace, and any installed copy, does not have.
    experiment.edit(EVALUATE, "DIGITS = 4", "DIGITS = 1")
    experiment.run("dvc exp run --queue --name rounded")
    experiment.run(f"git restore {EVALUATE}")
    assert experiment.computes("dvc exp run --run-all") == ["evaluate", "report"]

    assert experiment.computes("dvc exp run --temp --name weaker -S bbox.lambda=1") == AFTER_BBOX
    assert experiment.run("git status --short") == ""

    shown = json.loads(experiment.run("dvc exp show --json"))[-1]["experiments"]
    metrics = {
        row["name"]: row["revs"][0]["data"]["metrics"]["results/metrics.json"]["data"] for row in shown
    }
    first = json.loads(base.metrics)
    assert metrics["rounded"]["coco_ap"] == round(first["coco_ap"], 1) != first["coco_ap"]
    assert metrics["weaker"]["coco_ap"] != first["coco_ap"]

    files = experiment.run(
        "git ls-tree -r --long $(git for-each-ref --format='%(refname)' 'refs/exps/*/*/weaker')"
    )
    assert re.search(r"^120000 .*links/weights$", files, re.MULTILINE), "a link, and not the user's file"
    assert "train0" not in files

    experiment.run("dvc exp apply weaker")
    assert json.loads(experiment.metrics) == metrics["weaker"]
    experiment.assert_dvc_is_clean()
    assert experiment.computes("snakemake") == []
    assert json.loads(experiment.metrics) == metrics["weaker"]

    # 1e-3 is text to YAML 1.1. It must be the number that svm.c already has.
    assert experiment.computes("dvc exp run -S bbox.lambda=1000 -S svm.c=1e-3") == []
    assert experiment.metrics == base.metrics


def test_dry_runs_work_before_any_run(experiment, tmp_path):
    experiment.set({"dataset.source": "scenes", "features.weights": "random"})
    experiment.run("dvc repro inputs")
    experiment.commit()
    clone = experiment.clone(tmp_path / "clone")
    for command in ("dvc exp run --dry -S bbox.lambda=1", "dvc repro --dry"):
        assert "Running stage 'bbox'" in clone.run(command)
    assert clone.journal() == []


def test_nothing_is_computed_after_a_pull(base, experiment, tmp_path):
    experiment.run(f"dvc remote add --default shelf '{tmp_path / 'remote'}' && dvc push")
    experiment.commit()
    for driver in ("snakemake", "dvc"):
        clone = experiment.clone(tmp_path / driver)
        clone.run("dvc pull")
        clone.run(driver)
        assert clone.journal() == []
        assert clone.metrics == base.metrics
        assert clone.run("git status --short") == ""
