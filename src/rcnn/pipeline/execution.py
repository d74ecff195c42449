"""Running jobs. Every driver ends up in `ensure`."""

import json
import time
from pkgutil import resolve_name

from rcnn.digests import file_digest
from rcnn.errors import RcnnError
from rcnn.pipeline.context import Context
from rcnn.pipeline.edits import refusing_edits
from rcnn.pipeline.job import Job
from rcnn.pipeline.reasons import reason
from rcnn.pipeline.workspace import Workspace
from rcnn.progress import say
from rcnn.sources import Sources
from rcnn.store.entries import files_below, link_files

JOURNAL = "journal.jsonl"  # in the store: a line for each job that really computed


def ensure(job_id: str, workspace: Workspace, workers: int, *, force: bool = False) -> None:
    """Have the job's result in the store, first making whatever it needs that is missing or damaged.

    With `force` it is computed even if it is there, and the two are compared.
    """
    store = workspace.store
    workspace.claims.add(job_id)
    if not force and store.manifest(job_id):
        return
    job = Job.load(workspace, job_id)
    if not force and store.adopt(job_id, workspace.results / job.name):
        return
    for earlier in job.upstream():
        ensure(earlier, workspace, workers)
    with store.lock(job_id), store.draft(job_id) as draft:
        stored = store.manifest(job_id)
        if stored and not force:  # another experiment made it while this one waited
            return
        context = Context(job, workspace, draft, workers, force)
        started, cpu_before = time.perf_counter(), time.process_time()
        if job.shards:
            for shard in map(store.path, job.shards):
                link_files(shard, files_below(shard), draft)
        else:
            say(f"{job.label}: runs because {'it is forced' if stored else reason(job, store)}")
            _run(context)
        same = stored and stored["files"] == {name: file_digest(draft / name) for name in files_below(draft)}
        if not same:
            about = {"name": job.name, "recipe": context.recipe, "ingredients": job.ingredients}
            store.seal(draft, job_id, **about, provenance=context.provenance)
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
        outcome = ", with the same result as before" if same else ", with a DIFFERENT result than before"
        say(f"{job.label}: done in {record['seconds']:.1f} s{outcome if stored else ''}")


def _run(context: Context) -> None:
    job = context.job
    with refusing_edits(context):
        resolve_name(":".join(job.roots[0].rsplit(".", 1)))(context)
    if Sources(context.workspace.store.memo).reached(job.roots, job.choices) != job.sources:
        raise RcnnError(f"The code of {job.name} was edited during the run. Run again.")
