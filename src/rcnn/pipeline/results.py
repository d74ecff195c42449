"""A results folder: each stage's entry hard-linked from the store, its key, and copies of its small files."""

from contextlib import suppress
from pathlib import Path

from rcnn.files import write_atomically
from rcnn.graph import EXPORTS
from rcnn.pipeline.execution import ensure
from rcnn.pipeline.plan import Plan
from rcnn.store.entries import MANIFEST, files_below, link_files, remove

KEYS = "keys"
SKIPPED = "skipped.txt"


def is_published(plan: Plan, stage: str, folder: Path) -> bool:
    """Whether `folder` holds this stage exactly as the plan has it."""
    with suppress(OSError):
        return _linked(plan, stage, folder) and all(
            (folder / name).read_bytes() == data for name, data in _small_files(plan, stage, folder).items()
        )
    return False


def publish(plan: Plan, stage: str, folder: Path, workers: int) -> None:
    store = plan.workspace.store
    jobs = plan.of_stage(stage)
    for job in jobs:
        ensure(job.id, plan.workspace, workers)
    if not _linked(plan, stage, folder):
        (folder / KEYS / stage).unlink(missing_ok=True)
        remove(folder / stage)
        for job in jobs:
            link_files(store.path(job.id), [*files_below(store.path(job.id)), MANIFEST], folder / job.name)
    for name, data in _small_files(plan, stage, folder).items():
        if not (folder / name).is_file() or (folder / name).read_bytes() != data:
            write_atomically(folder / name, data)


def _linked(plan: Plan, stage: str, folder: Path) -> bool:
    if not plan.of_stage(stage):
        return files_below(folder / stage) == [SKIPPED]
    store = plan.workspace.store
    manifests = [(store.manifest(job.id, folder / job.name), job.id) for job in plan.of_stage(stage)]
    return all(found is not None and found == store.manifest(entry) for found, entry in manifests)


def _small_files(plan: Plan, stage: str, folder: Path) -> dict[str, bytes]:
    if not plan.of_stage(stage):
        return {
            f"{stage}/{SKIPPED}": b"These parameters do not use this stage.\n",
            f"{KEYS}/{stage}": b"skipped\n",
        }
    files = {name: (folder / stage / name).read_bytes() for name in EXPORTS.get(stage, ())}
    return files | {f"{KEYS}/{stage}": "".join(f"{job.id}\n" for job in plan.of_stage(stage)).encode()}
