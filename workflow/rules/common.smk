"""Plans the run. Every job's output is a marker file named by its key: see docs/design.md."""

import glob
import os
import sys

# Jobs and this file use the source of this checkout, and the Python that runs Snakemake.
SOURCE = os.path.join(workflow.basedir, "src")
sys.path.insert(0, SOURCE)
os.environ.update(PATH=os.pathsep.join([os.path.dirname(sys.executable), os.getenv("PATH", "")]))

from snakemake.exceptions import WorkflowError

from rcnn.errors import RcnnError
from rcnn.parallel import available_cores
from rcnn.pipeline.snakemake import FORCED, load_job, markers_from, prepare_run, result_of, results_folder, shard_of
from rcnn.studies.workflow import prepare_studies

ENVIRONMENT = os.path.join(workflow.basedir, "environment.yml")
RESULTS = results_folder(config)
MARKERS, OUT_OF_DATE, STUDIES = [], [], []
ALL_CORES = 64  # Snakemake lowers it to --cores
SHARD_CORES = 4

if workflow.is_main_process:  # a cluster node reads this file too, and only looks its own job up
    try:
        if "study" in config:
            MARKERS, STUDIES = prepare_studies(config)
        else:
            MARKERS, OUT_OF_DATE = prepare_run(config)
    except (RcnnError, OSError) as error:
        raise WorkflowError(str(error)) from None
    if workflow.resource_settings.cores and not workflow.resource_settings.nodes:  # on one machine
        if "gpu" not in workflow.global_resources:
            workflow.register_resource("gpu", 1)
        # More threads than the machine has cores would only slow the jobs down.
        workflow.register_resource("_cores", min(workflow.cores, available_cores()))
        SHARD_CORES = max(1, workflow.cores // 2)


def after(*rules):
    """The outputs of these rules that a job reads. A run has only the rules that its parameters call for."""

    def markers(wildcards):
        if workflow.is_main_process:
            pass_forcing_on()  # here, since Snakemake has not read those flags when it reads this file
        return markers_from(wildcards.job, [name.removesuffix("_shard") for name in rules])

    return markers


def pass_forcing_on():
    """Jobs must then compute what the store already has. A stage with shards does that in its shards."""
    flags, forced = workflow.dag_settings, workflow.dag.forcerules
    os.environ[FORCED] = "yes" if flags.forceall or flags.forcerun or flags.forcetargets else "no"
    forced.update(workflow.get_rule(f"{name}_shard") for name in ("proposals", "features") if name in flags.forcerun)


def gpus(wildcards):
    return int(load_job(wildcards.job).gpu)


def features_threads(wildcards):
    """A GPU has one job at a time, which needs every core to decode and compress."""
    return ALL_CORES if gpus(wildcards) else SHARD_CORES


LOG, BENCHMARK = ".rcnn/logs/{job}.log", ".rcnn/benchmarks/{job}.tsv"
RUN_JOB = "sh workflow/pipeline.sh job {output:q} --threads {threads} 2>&1 | tee {log:q}"
