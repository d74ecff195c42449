"""Settings that a run cannot use, found from what its stages declare."""

from collections.abc import Iterable, Sequence
from itertools import combinations

from rcnn.data.downloads import DOWNLOADS
from rcnn.errors import RcnnError
from rcnn.params.block import validate
from rcnn.params.loading import dotted, merge, parse_assignments
from rcnn.params.schema import Params
from rcnn.pipeline.inputs import SCENES
from rcnn.pipeline.table import SPLITS, STAGES

# These two declare whole blocks in order to record them.
WORKING = [stage for stage in STAGES.values() if stage.name not in ("model", "report")]
# What chooses the method, and so is always used. Remedies are sought among these.
SWITCHES = (
    "model.scores=svm",
    "model.boxes=ridge",
    "features.regions=warp",
    "features.regions=shared",
    "finetune.steps=1000",
    "detect.rescore=false",
    "features.precision=auto",
)


def refuse_unused(keys: Iterable[str], runs: Sequence[Params]) -> None:
    """Raise an error that lists those of the dotted `keys` that none of the `runs` reads."""
    unused = set(keys).intersection(*map(_unused, runs))
    if unused:
        lines = "".join(f"\n  {key}: {_explanation(key, runs[0])}" for key in sorted(unused))
        raise RcnnError(f"These settings would change nothing:{lines}")


def _unused(params: Params) -> set[str]:
    declared = {key for stage in WORKING for key in stage.params}
    read = {
        key
        for stage in WORKING
        if stage.active(params)
        for split in (SPLITS if stage.per_image else ("",))
        for key in set(stage.params) - set(stage.unused(params, split))
    }
    unused = declared - read - {switch.partition("=")[0] for switch in SWITCHES}
    if params.dataset.source != SCENES:
        unused |= {key for key in declared if key.startswith("dataset.scenes.")}
    return unused if params.dataset.source in DOWNLOADS else unused | {"dataset.mirrors"}


def _explanation(key: str, params: Params) -> str:
    if key.startswith("dataset."):
        return f"it is not for the dataset {params.dataset.source}. Leave it out."
    values = params.model_dump(mode="json", by_alias=True)
    for count in range(1, len(SWITCHES)):
        for remedy in combinations(SWITCHES, count):
            changes = parse_assignments(remedy)
            try:
                changed = validate(Params, merge(values, changes))
            except RcnnError:
                continue
            if key not in _unused(changed):
                now = ", ".join(f"{name}={str(dotted(values)[name]).lower()}" for name in changes)
                return f"no stage reads it with {now}. Leave it out, or also set {' and '.join(remedy)}."
    return "no stage of this run reads it. Leave it out."
