"""Keeps a result out of the store if the user's files were not what its key says, all the while it was made."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rcnn.data.files import dataset_files
from rcnn.digests import digest
from rcnn.errors import RcnnError
from rcnn.files import write_atomically
from rcnn.params.block import validate
from rcnn.params.schema import Params
from rcnn.pipeline.context import Context
from rcnn.pipeline.inputs import fingerprints, user_files
from rcnn.pipeline.job import is_listing

OPEN_IMAGES = ("proposals", "features", "finetune", "report")


@contextmanager
def refusing_edits(context: Context) -> Iterator[None]:
    job, params = context.job, validate(Params, context.job.params)
    paths = user_files(params, context.workspace)
    folder, watched = paths.get("dataset"), {name: path for name, path in paths.items() if name in job.inputs}
    images = _images(context) if folder and job.stage in OPEN_IMAGES else {}

    def stamps() -> dict[str, tuple[int, ...] | None]:
        """Change times show even an edit that was undone."""
        names = dataset_files(folder) if folder and "dataset" in watched else images
        files = [folder / name for name in names] if folder else []
        return {
            str(file): _stamp(file)
            for file in [*files, *(path for path in watched.values() if path != folder)]
        }

    def edited() -> list[object]:
        now = fingerprints(params, context.workspace) if watched else {}
        found: list[object] = [path for name, path in watched.items() if now[name] != job.inputs[name]]
        if folder and images and not job.shard:  # a shard checks each image as it opens it
            digests = context.workspace.store.memo.files(folder, dataset_files(folder))
            found += [folder / name for name in images if digests.get(name) != images[name]]
        return found

    before = stamps()
    _refuse(edited())
    if before and not job.shard:
        _drop_checkpoint_unless(digest(list(before.values())), context.checkpoint)
    yield
    after = stamps()
    _refuse([file for file in before | after if before.get(file) != after.get(file)] or edited())


def _images(context: Context) -> dict[str, str]:
    """The digest of each image that the job may open, by file."""
    job = context.job
    splits = {name.partition("_")[0] for name in job.inputs if is_listing(name)}
    listings = [context.workspace.store.path(str(job.dataset)) / f"{split}_images.json" for split in splits]
    images = {row["file"]: row["digest"] for file in listings for row in json.loads(file.read_bytes())}
    own = context.own_part(images.values()) if job.shard else set(images.values())
    return {name: value for name, value in images.items() if value in own}


def _stamp(file: Path) -> tuple[int, ...] | None:
    try:
        status = file.stat()
    except FileNotFoundError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _drop_checkpoint_unless(stamp: str, checkpoint: Path) -> None:
    """An attempt that saw an edit may have saved what it learnt from it."""
    record = checkpoint.with_suffix(".stamp")
    if not record.exists() or record.read_text() != stamp:
        checkpoint.unlink(missing_ok=True)
        write_atomically(record, stamp)


def _refuse(edited: list[object]) -> None:
    if edited:
        raise RcnnError(f"{edited[0]} changed during the run. Run again.")
