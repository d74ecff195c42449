"""The store's size, and which of its entries a current result needs."""

import json
from collections import Counter
from contextlib import suppress

from rcnn.errors import RcnnError
from rcnn.pipeline.plan import plan_workflow
from rcnn.pipeline.results import KEYS
from rcnn.pipeline.workspace import Workspace


def needed_entries(workspace: Workspace) -> set[str]:
    """Those of every results folder, of each model from `rcnn train`, and of `params.yaml`, finished or not."""
    needed = {entry for file in workspace.results.glob(f"**/{KEYS}/*") for entry in file.read_text().split()}
    for file in workspace.trained.glob("*.json"):
        needed.update(json.loads(file.read_bytes()))
    with suppress(RcnnError):  # no params.yaml, or one that cannot run
        needed.update(plan_workflow(workspace).jobs)
    return needed


def usage(workspace: Workspace, needed: set[str]) -> tuple[Counter[str], Counter[str]]:
    """Bytes by stage, of needed entries and of the others. A file that several entries share counts once."""
    store, seen = workspace.store, set()
    kept: Counter[str] = Counter()
    spare: Counter[str] = Counter()
    for entry in sorted(store.entries(), key=lambda entry: entry not in needed):
        for status in (file.stat() for file in store.path(entry).rglob("*") if file.is_file()):
            if status.st_ino not in seen:
                seen.add(status.st_ino)
                (kept if entry in needed else spare)[entry.partition("/")[0]] += status.st_size
    return kept, spare
