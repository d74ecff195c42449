from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp

from rcnn.data.dataset import Sample
from rcnn.errors import RcnnError
from rcnn.evaluation.bootstrap import Interval
from rcnn.evaluation.proposals import proposal_quality
from rcnn.params.block import validate
from rcnn.params.loading import read_values
from rcnn.pipeline.execution import ensure
from rcnn.pipeline.workspace import Workspace
from rcnn.studies.definition import StudyFile, plan_study
from rcnn.studies.figure import study_figure
from rcnn.studies.findings import findings
from rcnn.studies.mabo import mabo_interval, resampled_mabo
from rcnn.studies.seeds import over_seeds, seeds_in
from rcnn.studies.table import study_rows

REPOSITORY = Path(__file__).parents[2]


def test_seeds_alone_give_student_s_interval_and_images_alone_their_own():
    values = [0.1, 0.3, 0.2, 0.25]
    mean = over_seeds([Interval(value, value, value) for value in values])
    assert (mean.low, mean.high) == pytest.approx(ttest_1samp(values, 0).confidence_interval())
    for count in (1, 3):
        mean = over_seeds([Interval(0.5, 0.4, 0.7)] * count)
        assert (mean.value, mean.low, mean.high) == pytest.approx((0.5, 0.4, 0.7))


def test_gains_that_the_seeds_turn_round_are_no_finding():
    gains = [Interval(gain, gain - 0.005, gain + 0.005) for gain in (0.03, -0.02, 0.04, 0.01, -0.01)]
    assert gains[0].low > 0 > over_seeds(gains).low


def test_mabo_s_interval_is_that_of_a_mean_over_images():
    widths = np.random.default_rng(0).uniform(10, 100, 400)
    objects = np.array([[0, 0, 100, 100], [0, 0, 5, 5]], np.float32)
    samples = [Sample("", None, 100, 100, objects, np.array(["a", "b"]), np.array([False, True]))] * 400
    proposals = [np.array([[0, 0, width, 100]]) for width in widths]
    interval = mabo_interval(resampled_mabo(samples, proposals))
    assert interval.value == pytest.approx(proposal_quality(samples, proposals, [1])[0]["mabo"])
    assert interval.high - interval.low == pytest.approx(2 * 1.96 * np.std(widths / 100) / 20, rel=0.1)


@pytest.mark.parametrize("measure", ["map", "mabo"])
def test_a_variant_does_not_beat_itself_under_another_seed(measure):
    table = pd.DataFrame(
        [("0", 0.5, 0, 0, 0), ("1", 0.52, 0.02, 0.01, 0.03)],
        columns=["variant", measure, "gain", "gain_low", "gain_high"],
    )
    text = findings(table, StudyFile(about="", measure=measure, grid={"proposals.seed": [0, 1]}))
    assert "Better" not in text
    assert "Run with other seeds, and so not compared: 1." in text


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"seeds": 3, "grid": {"svm.seed": [0, 1]}}, "moves every seed key"),
        ({"seeds": 0}, "seeds: should be greater than 0"),
        ({"seeds": 300, "grid": {"svm.c": [1, 2]}}, "not 600"),
    ],
)
def test_bad_seeds_are_refused(values, message):
    with pytest.raises(RcnnError, match=message):
        validate(StudyFile, {"about": "", **values})


def test_a_study_moves_all_seeds_together_and_reports_their_mean_and_spread(tmp_path):
    (tmp_path / "params.yaml").write_text(
        "dataset: {scenes: {train_images: 2, test_images: 4, classes: 2}}\n"
        "proposals: {mode: single, max_boxes: 50, seed: 10}\nfeatures: {device: cpu, precision: float32}"
    )
    (tmp_path / "workflow/studies").mkdir(parents=True)
    (tmp_path / "workflow/studies/mine.yaml").write_text(
        "about: Mine\nmeasure: mabo\nseeds: 3\nvariants: {base: {}, twin: {}, one: {proposals.max_boxes: 1}}"
    )
    workspace = Workspace(tmp_path, tmp_path)
    study = plan_study("mine", workspace, {})
    seeds = seeds_in(study.plans["one"][2].params.model_dump())
    assert seeds.pop("proposals.seed") == 12
    assert seeds.keys() >= {"dataset.seed", "finetune.seed", "svm.seed"}
    assert set(seeds.values()) == {2}

    for plan in study.runs:
        for job in plan.jobs:
            ensure(job, workspace, workers=1)
    table = pd.DataFrame(study_rows(study))
    runs = [plan.read_json("recall", "quality.json")["used"]["mabo"] for plan in study.plans["base"]]
    assert (table.mabo[0], table.mabo_sd[0]) == pytest.approx((np.mean(runs), np.std(runs, ddof=1)), abs=2e-4)
    assert table.mabo_sd[0] > 0 == table.gain_low[1] == table.gain_high[1]
    text = findings(table, study.file)
    assert "the mean of 3 seeds" in text
    assert "Worse: one (" in text
    assert text.endswith("these test images and seeds can show: twin (+0.000).")


@pytest.mark.parametrize(
    "path", sorted(REPOSITORY.glob("results/studies/*/*.csv")), ids=lambda path: path.stem
)
def test_stored_tables_open(path):
    table = pd.read_csv(path, dtype={"variant": str})
    file = validate(StudyFile, read_values(REPOSITORY / f"workflow/studies/{path.stem}.yaml"))
    assert findings(table, file).startswith(("The baseline", "MABO is highest"))
    assert len(study_figure(table, file).axes[0].get_yticks()) == len(table)
