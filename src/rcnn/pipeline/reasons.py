"""Why a job has to run: how its ingredients differ from those of the most similar result in the store."""

import json
from collections.abc import Iterator
from typing import Any

from rcnn.graph import BACKBONE
from rcnn.params.loading import dotted
from rcnn.pipeline.job import Job
from rcnn.store.entries import Store, read_manifest

KINDS = {"params": "parameter", "inputs": "input", "code": "code in", "needs": "earlier step"}
MOST_NAMED = 5


def reason(job: Job, store: Store) -> str:
    if store.path(job.id).exists():
        return "its stored result is damaged"
    newest_first = sorted(store.path(job.stage).glob("*"), key=lambda entry: -entry.stat().st_mtime)
    earlier = (each for each in map(read_manifest, newest_first) if each and each.get("name") == job.name)
    lists = (list(dict.fromkeys(_changes(each["ingredients"], job.ingredients))) for each in earlier)
    changes = min(filter(None, lists), key=len, default=["there is no earlier result"])
    more = f", and {len(changes) - MOST_NAMED} more" if changes[MOST_NAMED:] else ""
    return ", ".join(changes[:MOST_NAMED]) + more


def _changes(before: dict[str, Any], after: dict[str, Any]) -> Iterator[str]:
    # Another method or backbone brings other code without any edit.
    rechosen = any(before["params"].get(key) != after["params"].get(key) for key in BACKBONE)
    for kind in (kind for kind in after if not (rechosen and kind == "code")):
        old, new = dotted(before[kind]), dotted(after[kind])
        for name in (name for name in old | new if old.get(name) != new.get(name)):
            if name not in old or name not in new:
                yield f"the {KINDS[kind]} {name} is {'now' if name in new else 'no longer'} used"
            elif kind == "params" or name.startswith("runtime."):
                yield f"{name} changed from {json.dumps(old[name])} to {json.dumps(new[name])}"
            else:
                yield f"the {KINDS[kind]} {new[name].partition('/')[0] if kind == 'needs' else name} changed"
