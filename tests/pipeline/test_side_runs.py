"""`--config` and `--configfile`."""

import json

from pipeline.experiment import AFTER_BBOX, TINY, finish


def test_side_runs_share_stages_and_leave_the_main_results_true(base, experiment):
    settings = "'bbox={lambda: 1}' 'run={shards: null}'"
    assert experiment.computes(f"snakemake --cores 2 --config name=weaker {settings}") == AFTER_BBOX
    weaker = experiment.read("results/side/weaker/metrics.json")
    assert weaker != base.metrics

    (experiment.root / "data/side.yaml").write_text("bbox: {lambda: 1}\nsvm:\n  c: 1e-3\n")
    assert experiment.computes("snakemake --cores 2 --configfile data/side.yaml") == []
    [unnamed] = experiment.root.glob("results/side/run-*/metrics.json")
    assert unnamed.read_bytes() == weaker

    preset = {block: TINY[block] for block in ("proposals", "features", "bbox")}
    (file := experiment.root / "src/rcnn/params/presets/tiny.yaml").write_text(json.dumps(preset))
    assert experiment.computes("snakemake --cores 2 --config preset=tiny") == []
    assert experiment.read("results/side/tiny/metrics.json") == base.metrics
    file.unlink()

    assert experiment.run("git status --short --untracked-files=no") == ""
    experiment.assert_dvc_is_clean()


def test_a_side_run_beside_the_main_one_computes_shared_jobs_once(base, experiment):
    experiment.set({"evaluate.iou": 0.7})
    side = experiment.start("snakemake --cores 1 --config name=beside")
    experiment.run("snakemake --cores 1")
    finish(side)
    assert [job["name"] for job in experiment.journal()[len(base.journal()) :]] == ["evaluate", "report"]
    assert experiment.read("results/side/beside/metrics.json") == experiment.metrics != base.metrics
    experiment.assert_dvc_is_clean()
