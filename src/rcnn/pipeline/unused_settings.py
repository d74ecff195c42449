"""Settings that a run cannot use, found from what its stages declare."""

from collections.abc import Iterable, Sequence
from itertools import combinations

from rcnn.data.downloads import DOWNLOADS
from rcnn.errors import RcnnError
from rcnn.graph import Stage
from rcnn.methods import every_stage, method_of
from rcnn.params.block import validate
from rcnn.params.loading import dotted, merge, parse_assignments
from rcnn.params.schema import Params
from rcnn.pipeline.inputs import SCENES

RECORDING = ("model", "report")  # these declare whole blocks in order to record them
# What chooses the method, and so is always used. Remedies are sought among these.
SWITCHES = (
    "model.scores=svm",
    "model.boxes=ridge",
    "features.regions=warp",
    "features.regions=shared",
    "finetune.steps=1000",
    "detect.rescore=false",
    "proposals.file=null",
    "proposals.mode=turbo",
)


def refuse_unused(keys: Iterable[str], runs: Sequence[Params]) -> None:
    """Raise an error that lists those of the dotted `keys` that none of the `runs` reads."""
    unused = set(keys).intersection(*map(_unused, runs))
    if unused:
        lines = "".join(f"\n  {key}: {_explanation(key, runs[0])}" for key in sorted(unused))
        raise RcnnError(f"These settings would change nothing:{lines}")


def _read_by(stages: Iterable[Stage]) -> set[str]:
    return {key for stage in stages if stage.name not in RECORDING for key in stage.params}


def _unused(params: Params) -> set[str]:
    declared, read = _read_by(every_stage()), _read_by(method_of(params.features).list_stages(params))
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
                unused = _unused(validate(Params, merge(values, changes)))
            except RcnnError:
                continue
            if key not in unused:
                now = ", ".join(f"{name}={str(dotted(values)[name]).lower()}" for name in changes)
                return f"no stage reads it with {now}. Leave it out, or also set {' and '.join(remedy)}."
    return "no stage of this run reads it. Leave it out."
