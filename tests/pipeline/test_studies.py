import json
import shutil

import nbformat
import pandas as pd
import pytest
from pipeline.experiment import REPOSITORY

from rcnn.errors import RcnnError
from rcnn.params.block import validate
from rcnn.params.loading import load_params, read_values
from rcnn.studies.definition import StudyFile, plan_study
from rcnn.studies.findings import findings

SHIPPED = sorted((REPOSITORY / "workflow/studies").glob("*.yaml"))


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_shipped_variants_are_valid_and_distinct(path):
    variants = validate(StudyFile, read_values(path)).overrides().values()
    assert len({load_params(REPOSITORY / "params.yaml", own) for own in variants}) == len(variants)


def test_variants_combine_with_the_grid():
    file = StudyFile(
        about="", set={"svm.c": 1}, variants={"a": {}, "b": {"svm": {"c": 2}}}, grid={"svm.seed": [3, 4]}
    )
    assert list(file.overrides()) == ["a, 3", "a, 4", "b, 3", "b, 4"]
    assert file.overrides()["b, 3"] == {"svm": {"c": 2, "seed": 3}}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "not 1"),
        ({"grid": {key: list(range(100)) for key in "abcde"}}, "2 to 500"),
        ({"grid": {"svm.c": [1, 2]}, "baseline": 3}, "no variant '3'"),
        ({"gird": {}}, "nearest valid one is grid"),
    ],
)
def test_a_bad_study_is_refused(values, message):
    with pytest.raises(RcnnError, match=message):
        validate(StudyFile, {"about": "", **values})


def test_a_lambda_study_computes_only_what_lambda_changes(experiment):
    (experiment.root / "workflow/studies/mine.yaml").write_text(
        "about: Mine\ngrid: {bbox.lambda: [1000, 1e-1]}"
    )
    metrics, lock = experiment.metrics, experiment.read("dvc.lock")
    assert experiment.computes("snakemake --cores 2 --config study=mine") == [
        "bbox",
        "detect",
        "evaluate",
        "model",
    ]
    table = pd.read_csv(experiment.root / "results/studies/shapes/mine.csv")
    assert table["map"][0] == json.loads(metrics)["map"]
    assert list(table.gain) == pytest.approx(list(table["map"] - table["map"][0]), abs=2e-4)
    assert table.gain_low[0] == table.gain_high[0] == 0
    assert table.map_low[0] < table.map_high[0]
    assert b"Mine" in experiment.read("results/studies/shapes/mine.svg")
    assert (experiment.metrics, experiment.read("dvc.lock")) == (metrics, lock)


def test_a_study_of_a_setting_that_no_variant_uses_is_refused(experiment):
    softmax = {"finetune.steps": 5, "model.scores": "softmax"}
    with pytest.raises(RcnnError, match=r"svm\.negatives: no stage reads it"):
        plan_study("mining", experiment.workspace, softmax)


def test_the_notebooks_run_on_another_experiment(experiment):
    for folder in ("notebooks", "results/studies"):
        shutil.copytree(REPOSITORY / folder, experiment.root / folder)
    experiment.run("snakemake --cores 2 notebooks")
    for path in (experiment.root / "notebooks").iterdir():
        assert path.read_bytes() != (REPOSITORY / "notebooks" / path.name).read_bytes()
        cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
        assert all(cell.outputs for cell in cells[1:])
        assert (REPOSITORY / "notebooks" / path.name).stat().st_size < 1.5e6
    assert "square" in (experiment.root / "notebooks/2-results.ipynb").read_text()
    assert (
        "<h3>lambda</h3><p>The baseline, 1000"
        in (experiment.root / "notebooks/3-comparing-runs.ipynb").read_text()
    )


def test_a_timed_study_has_each_variants_seconds(experiment):
    (experiment.root / "workflow/studies/mine.yaml").write_text(
        "about: Mine\nvariants: {<b>$x$: {}, other: {detect.nms_iou: 0.5}}\n"
        "timed: true\npublished_gain: {other: -0.05}\nsource: Somebody"
    )
    experiment.run("snakemake --cores 2 --config study=mine")
    table = pd.read_csv(experiment.root / "results/studies/shapes/mine.csv")
    assert (table.seconds > 0).all()
    assert table.published_gain.fillna(0).tolist() == [0, -0.05]
    figure = experiment.read("results/studies/shapes/mine.svg")
    assert all(text in figure for text in (b"Seconds an image", b"Somebody", b"&lt;b&gt;$x$ (1)"))


def test_only_an_interval_that_leaves_out_zero_is_a_finding():
    table = pd.DataFrame(
        [
            ("up", 0.52, 0.02, 0.01, 0.03),
            ("base", 0.5, 0, 0, 0),
            ("noise", 0.54, 0.04, -0.01, 0.09),
            ("down", 0.4, -0.1, -0.2, -0.01),
            ("elsewhere", 0.9, None, None, None),
        ],
        columns=["variant", "map", "gain", "gain_low", "gain_high"],
    )
    file = StudyFile(about="", variants={name: {} for name in table.variant}, baseline="base")
    assert findings(table, file) == (
        "The baseline, base, has 50.0 mAP. Better: up (+2.0). Worse: down (-10.0). "
        "No difference that these test images can show: noise (+4.0). "
        "Tested on other images, and so not compared: elsewhere."
    )


def test_orders_are_compared_where_the_published_gap_is_clear():
    table = pd.DataFrame(
        {"variant": list("abcd"), "mabo": [0.5, 0.7, 0.6, 0.4], "published": [0.70, 0.68, 0.60, None]}
    )
    file = StudyFile(about="", measure="mabo", variants={name: {} for name in "abcd"})
    assert findings(table, file) == (
        "MABO is highest for b (0.700) and lowest for d (0.400). "
        "Of the 2 pairs whose published figures are over 0.02 apart, 1 have the same order here."
    )
