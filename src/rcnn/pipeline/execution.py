"""Running jobs. Every driver ends up in `ensure`."""

import json
import time
from importlib import import_module

from rcnn.errors import RcnnError
from rcnn.pipeline.context import Context
from rcnn.pipeline.edits import refusing_edits
from rcnn.pipeline.job import Job
from rcnn.pipeline.sources import Sources
from rcnn.pipeline.store import files_below, link_files
from rcnn.pipeline.workspace import Workspace
from rcnn.progress import say

JOURNAL = "journal.jsonl"  # in the store: a line for each job that really computed


def ensure(job_id: str, workspace: Workspace, workers: int) -> None:
    """Have the job's result in the store, first making whatever it needs that is missing or damaged."""
    store = workspace.store
    workspace.claims.add(job_id)
    if store.manifest(job_id):
        return
    job = Job.load(workspace, job_id)
    if store.adopt(job_id, workspace.results / job.name):
        return
    for earlier in job.upstream():
        ensure(earlier, workspace, workers)
    with store.lock(job_id), store.draft(job_id) as draft:
        if store.manifest(job_id):  # another experiment made it while this one waited
            return
        context = Context(job, workspace, draft, workers)
        started, cpu_before = time.perf_counter(), time.process_time()
        if job.shards:
            for shard in map(store.path, job.shards):
                link_files(shard, files_below(shard), draft)
        else:
            with refusing_edits(context):
                import_module(f"rcnn.pipeline.stages.{job.stage}").run(context)
            if Sources(store.memo).digest(job.stage) != job.code:
                raise RcnnError(f"The code of {job.name} was edited during the run. Run again.")
        store.seal(draft, job_id, recipe=job.recipe, provenance=context.provenance)
    if not job.shards and context.images_computed != 0:
        record = {
            "name": job.name,
            "id": job_id,
            "images": context.images_computed,
            "seconds": round(time.perf_counter() - started, 2),
            "cpu_seconds": round(time.process_time() - cpu_before, 2),
        }
        with (store.folder / JOURNAL).open("a") as journal:
            journal.write(json.dumps(record) + "\n")
        say(f"{job.label}: done in {record['seconds']:.1f} s")
