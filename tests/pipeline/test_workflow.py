"""The Snakefile as Snakemake reads it, and refusals before any work."""

import hashlib
import json
import re

import pytest
from pipeline.experiment import DRIVERS, Experiment
from pipeline.test_keys import LEARNED, SHARED, TUNED

from rcnn.digests import digest
from rcnn.errors import RcnnError
from rcnn.parallel import available_cores
from rcnn.pipeline.disk import check_disk
from rcnn.pipeline.plan import plan_workflow


def planned_jobs(output):
    return dict(re.findall(r"^(?:local)?rule (\w+):\n((?: .*\n)+)", output, re.MULTILINE))


def test_the_workflow_is_lint_free_and_planned_without_torch(experiment):
    output = experiment.run("PYTHONPROFILEIMPORTTIME=1 snakemake --lint")
    imported = set(re.findall(r"\| +(\S+)$", output, re.MULTILINE))
    assert "Congratulations" in output
    assert "rcnn.pipeline.plan" in imported
    assert not imported & {"torch", "numba", "matplotlib", "dvc"}


def test_with_nothing_to_do_no_job_starts(experiment):
    assert "Nothing to be done" in experiment.run("snakemake")
    assert "Running stage" not in experiment.run("dvc")


def test_gpu_jobs_say_so_and_no_job_asks_for_more_cores_than_there_are(experiment):
    experiment.set({"features.device": "cuda", "finetune.steps": 10})
    jobs = planned_jobs(experiment.run("snakemake --dry-run --cores 512"))
    assert {name for name, text in jobs.items() if "gpu=1" in text} == {"finetune", "features_shard"}
    threads = {name: int(re.search(r"threads: (\d+)|$", text)[1] or 1) for name, text in jobs.items()}
    assert threads["svm"] == max(threads.values()) == min(available_cores(), 64)


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_misspelt_parameter_stops_the_run_with_a_short_message(base, experiment, driver):
    experiment.set({"bbox.lamda": 1})
    output = experiment.run(driver, fails=True)
    assert "bbox.lamda: unknown parameter; the nearest valid one is bbox.lambda" in output
    assert "Traceback" not in output
    assert experiment.journal() == base.journal()


@pytest.mark.parametrize("settings", [{}, TUNED, SHARED, SHARED | TUNED, LEARNED], ids=str)
def test_the_rules_order_every_job_after_all_that_it_reads(experiment, settings):
    experiment.set(settings | {"dataset.seed": 1})
    graph = experiment.run("snakemake --rulegraph")
    names = dict(re.findall(r'(\d+)\[label = "(\w+)"', graph))
    edges = [(names[before], names[after]) for before, after in re.findall(r"(\d+) -> (\d+)", graph)]
    assert len(edges) < 2 * len(names)

    def feeders(rule):
        return {each for before, after in edges if after == rule for each in (before, *feeders(before))}

    for job in experiment.plan().results.values():
        assert {need.partition("/")[0] for need in job.needs.values()} <= feeders(job.stage)


def test_a_method_refuses_what_only_the_other_can_do(tmp_path):
    tiny = Experiment(tmp_path).make_tiny()
    for settings in (
        {"detect.rescore": True},
        {"proposals.mode": "learned"},
        {"model.boxes": "head", "finetune.steps": 1},
    ):
        with pytest.raises(RcnnError, match=r"needs features\.regions: shared"):
            tiny.plan(settings)


def test_a_dataset_folder_that_holds_the_experiment_is_refused(tmp_path):
    tiny = Experiment(tmp_path).make_tiny()
    with pytest.raises(RcnnError, match="folder of its own"):
        plan_workflow(tiny.workspace, {"dataset.source": "."})


def test_a_run_that_cannot_fit_on_the_disk_is_refused(tmp_path):
    tiny = Experiment(tmp_path).make_tiny()
    huge = {"dataset.source": "scenes", "dataset.scenes.train_images": 10**12, "proposals.max_boxes": 2000}
    plan = tiny.plan(huge)
    with pytest.raises(RcnnError, match=r"needs up to about .*RCNN_STORE"):
        check_disk(plan, plan.unfinished())


def test_a_run_records_what_made_it(base):
    provenance = json.loads(base.read("results/provenance.json"))
    plan = base.plan()
    assert provenance["code"]["svm"] == digest(plan.results["svm"].sources)
    assert {"rcnn", "python", "numpy", "torch"} <= provenance["packages"].keys()
    assert provenance["inputs"]["runtime"] == {
        "device": "cpu", "precision": "float32", "float_precision": "float32",
    }  # fmt: skip
    assert provenance["inputs"]["test_labels"] == plan.results["evaluate"].inputs["test_labels"]
    assert (
        provenance["backbone"]["sha256"] == hashlib.sha256(base.read("data/alexnet.safetensors")).hexdigest()
    )


def test_pruning_keeps_what_current_results_need(base, experiment):
    def store(options=""):
        return json.loads(experiment.run(f"PYTHONPATH=src rcnn store --json {options}"))

    assert store()["prunable"] == {}
    experiment.set({"proposals.max_boxes": 20})
    experiment.run("sh workflow/pipeline.sh stage recall")
    experiment.set({"proposals.max_boxes": 30})
    assert store()["prunable"] == {}, "results/ still holds it"
    experiment.run("sh workflow/pipeline.sh stage recall")
    assert list(store("--prune")["removed"]) == ["recall"]
    assert experiment.workspace.store.entries() == base.workspace.store.entries()
