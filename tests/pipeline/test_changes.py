"""Each driver reruns what a change affects, and nothing else. test_keys.py has the whole matrix."""

import json
import re
import shutil

from PIL import Image, ImageOps
from pipeline.experiment import AFTER_BBOX, TEST_IMAGES, TINY, TRAIN_IMAGES, write_weights

from rcnn.params.loading import read_values

ANNOTATION = "data/shapes/Annotations/test0.xml"


def dvc_sees(experiment):
    return set(json.loads(experiment.run("dvc status --json")))


def test_drivers_parameters_and_branches_in_any_order(experiment):
    first = experiment.metrics
    experiment.run("git switch --quiet --create weaker")
    experiment.set({"bbox.lambda": 1})
    assert experiment.computes("dvc") == AFTER_BBOX
    assert "bbox: runs because bbox.lambda changed from 1000.0 to 1.0" in experiment.printed
    assert "model: runs because the earlier step bbox changed" in experiment.printed
    second = experiment.metrics
    assert second != first

    table = experiment.run("dvc metrics diff").splitlines()
    before, after = (json.loads(metrics)["coco_ap"] for metrics in (first, second))
    assert ["results/metrics.json", "coco_ap", str(before), str(after)] in [row.split()[:4] for row in table]
    assert len(table) < 12
    changes = [row.split() for row in experiment.run("dvc params diff").splitlines()[1:] if row]
    assert changes == [["params.yaml", "bbox.lambda", "1000", "1"]]
    plots = json.loads(experiment.run("dvc plots diff --json"))
    assert not plots.get("errors")
    for name in ("precision_recall", "recall", "mining"):
        assert sorted(plots["data"][f"results/plots/{name}.csv"][0]["revisions"]) == ["HEAD", "workspace"]
    experiment.commit()

    experiment.set({"bbox.lambda": 1000})
    assert experiment.computes("snakemake") == []
    assert experiment.metrics == first
    experiment.assert_dvc_is_clean()

    # Git brings the other metrics and lock back, and leaves the stages' folders as they were.
    experiment.run("git restore .")
    shutil.rmtree(experiment.root / ".snakemake")
    assert experiment.computes("snakemake") == []
    experiment.assert_dvc_is_clean()
    assert experiment.run("git status --short") == ""
    model = experiment.read("results/model/model.safetensors")

    experiment.run("git switch --quiet main")
    assert experiment.computes("dvc") == []
    assert experiment.metrics == first
    assert experiment.read("results/model/model.safetensors") != model
    assert experiment.run("git status --short") == ""


def test_a_source_file_an_annotation_an_image_and_the_weights(base, experiment):
    experiment.edit_code("evaluation/coco.py", "coco_ap")
    assert dvc_sees(experiment) == {"inputs"}
    assert experiment.computes("dvc") == ["evaluate", "report"]
    assert "evaluate: runs because the code in evaluation/coco.py changed" in experiment.printed

    experiment.edit(ANNOTATION, "disc", "square")
    assert experiment.computes("dvc") == ["dataset", "evaluate", "recall", "report"]
    assert "recall: runs because the input test_labels changed" in experiment.printed
    assert experiment.metrics != base.metrics

    image = experiment.root / "data/shapes/JPEGImages/test1.png"
    ImageOps.flip(Image.open(image)).save(image)
    assert dvc_sees(experiment) == {"dataset"}
    computed = experiment.computes("snakemake")
    assert computed == [
        "dataset",
        "detect",
        "evaluate",
        "features/test",
        "proposals/test",
        "recall",
        "report",
    ]
    assert [job["images"] for job in experiment.journal()[-len(computed) :] if job["images"]] == [1, 1]

    write_weights(experiment.root / "data/alexnet.safetensors", seed=1)
    assert dvc_sees(experiment) == {"weights"}
    planned = set(re.findall(r"^(?:local)?rule (\w+):", experiment.run("snakemake --dry-run"), re.MULTILINE))
    assert planned == {*AFTER_BBOX, "weights", "features", "features_shard", "svm", "results"}

    base.furnish(experiment)
    assert experiment.computes("dvc") == []
    assert experiment.metrics == base.metrics


def test_dvc_notices_a_change_behind_a_linked_folder(experiment):
    experiment.run("cd data && mv shapes/Annotations labels && ln -s ../labels shapes/Annotations")
    assert experiment.computes("dvc repro dataset") == []
    experiment.edit(ANNOTATION, "disc", "square")
    assert experiment.computes("dvc repro dataset") == ["dataset"]


def test_parameters_edited_while_dvc_runs_a_stage_are_not_recorded(experiment):
    """The stage itself stands in for the user."""
    editing = "\n    import os; os.system('sed -i.old s/0.5/0.7/ params.yaml')"
    experiment.edit("src/rcnn/pipeline/stages/evaluate.py", "-> None:", f"-> None:{editing}")
    recorded = read_values(experiment.root / "dvc.lock")["stages"]["evaluate"]
    assert "changed during the run" in experiment.run("dvc", fails=True)
    assert read_values(experiment.root / "dvc.lock")["stages"]["evaluate"] == recorded


def test_a_comment_computes_nothing_and_is_recorded_in_the_lock(experiment):
    experiment.edit("src/rcnn/boxes.py", "\n", "\n# A comment.\n")
    assert experiment.computes("snakemake") == []
    experiment.assert_dvc_is_clean()
    experiment.edit("src/rcnn/boxes.py", "\n", "\n# Another.\n")
    assert re.findall(r"Running stage '(\w+)'", experiment.run("dvc")) == ["inputs"]


def test_forcing_computes_and_compares(base, experiment):
    everything = sorted(job["name"] for job in base.journal())
    assert experiment.computes("snakemake --cores 2 --forceall") == everything
    assert experiment.printed.count("with the same result as before") == len(everything)
    assert experiment.computes("snakemake --cores 2 --forcerun bbox") == AFTER_BBOX
    assert "bbox: runs because it is forced" in experiment.printed
    for command in (
        "snakemake --cores 2 --forcerun proposals --until proposals",
        "dvc repro --force -s proposals",
    ):
        assert experiment.computes(command) == ["proposals/test", "proposals/train"]
        assert sorted(job["images"] for job in experiment.journal()[-2:]) == [TEST_IMAGES, TRAIN_IMAGES]
    assert experiment.computes("snakemake") == []
    assert experiment.run("git status --short") == ""


def test_forcing_shows_a_result_that_does_not_reproduce(experiment):
    experiment.edit(
        "src/rcnn/pipeline/stages/report.py",
        "(run_results(context))",
        "(run_results(context)) + uuid.uuid4().hex",
    )
    experiment.edit("src/rcnn/pipeline/stages/report.py", "from pathlib", "import uuid\nfrom pathlib")
    experiment.run("dvc")
    first = experiment.read("results/report/report.html")
    assert "with a DIFFERENT result" in experiment.run("dvc repro -sf report")
    assert experiment.read("results/report/report.html") != first


def test_proposals_from_a_file_give_the_metrics_of_the_search(base, experiment):
    search = " ".join(f"--set proposals.{key}={value}" for key, value in TINY["proposals"].items())
    experiment.run(f"PYTHONPATH=src rcnn propose data/shapes --out data/boxes.csv {search}")
    experiment.set({"proposals.file": "data/boxes.csv"})
    assert "proposals/test" in experiment.computes("dvc")
    assert experiment.metrics == base.metrics

    rows = experiment.read("data/boxes.csv").splitlines(keepends=True)
    (experiment.root / "data/boxes.csv").write_bytes(b"".join(rows[::2]))
    assert dvc_sees(experiment) == {"proposals"}
    assert "the input proposals changed" in experiment.run("dvc repro recall")
    assert experiment.read("results/recall.json") != base.read("results/recall.json")
