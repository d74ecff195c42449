"""The store's size, and which of its entries a current result needs."""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from rcnn.digests import digest
from rcnn.errors import RcnnError
from rcnn.files import write_atomically
from rcnn.pipeline.plan import plan_workflow
from rcnn.pipeline.results import KEYS
from rcnn.pipeline.workspace import Workspace


@dataclass(frozen=True)
class Usage:
    needed: Counter[str]  # bytes by stage
    spare: Counter[str]
    other_folders: list[str]  # that share the store


def keep_for(output: Path, entries: Iterable[str], workspace: Workspace) -> None:
    """Have pruning keep `entries` for as long as `output`, a model or a study's table, exists."""
    output, root = output.resolve(), workspace.root.resolve()
    name = str(output.relative_to(root) if output.is_relative_to(root) else output)
    write_atomically(workspace.kept / f"{digest(name)}.json", json.dumps([name, list(entries)]))


def survey(workspace: Workspace, *, prune: bool) -> Usage:
    """Measure the store, and with `prune` delete what is spare."""
    with workspace.claims.alone() if prune else nullcontext():
        own, others = _needed_here(workspace), workspace.claims.of_other_folders()
        needed = own.union(*others.values())
        usage = Usage(*_sizes(workspace, needed), list(others))
        if prune:
            workspace.claims.keep_only(own)
            workspace.store.prune(needed)
    return usage


def _needed_here(workspace: Workspace) -> set[str]:
    """Those of every results folder, model and study, and of `params.yaml`, finished or not."""
    needed = {entry for file in workspace.results.glob(f"**/{KEYS}/*") for entry in file.read_text().split()}
    for file in workspace.kept.glob("*.json"):
        output, entries = json.loads(file.read_bytes())
        if (workspace.root / output).exists():
            needed.update(entries)
    if workspace.params_file.exists():
        try:
            needed.update(plan_workflow(workspace).jobs)
        except RcnnError as error:
            raise RcnnError(f"Cannot tell what params.yaml needs, so nothing is deleted. {error}") from None
    return needed


def _sizes(workspace: Workspace, needed: set[str]) -> tuple[Counter[str], Counter[str]]:
    """Of needed entries and of the others. A file that several entries share counts once."""
    store, seen = workspace.store, set()
    kept: Counter[str] = Counter()
    spare: Counter[str] = Counter()
    for entry in sorted(store.entries(), key=lambda entry: entry not in needed):
        for status in (file.stat() for file in store.path(entry).rglob("*") if file.is_file()):
            if status.st_ino not in seen:
                seen.add(status.st_ino)
                (kept if entry in needed else spare)[entry.partition("/")[0]] += status.st_size
    return kept, spare
