"""Parameter files, presets and overrides, combined into checked `Params`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from rcnn.errors import RcnnError
from rcnn.params.block import validate
from rcnn.params.schema import Params

PRESETS = Path(__file__).parent / "presets"


def parse_yaml(text: bytes | str, origin: object) -> Any:
    """YAML 1.2, as DVC reads it: `1e-3` is a number and `no` is text."""
    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        raise RcnnError(f"{origin} is not valid YAML: {error}") from None


def read_values(path: Path) -> dict[str, Any]:
    try:
        values = parse_yaml(path.read_bytes(), path)
    except OSError as error:
        raise RcnnError(f"Cannot read {path}: {error.strerror}") from None
    if not isinstance(values, dict | None):
        raise RcnnError(f"{path} should hold blocks of parameters, such as `svm:`")
    return values or {}


def preset_values(name: str) -> dict[str, Any]:
    names = sorted(path.stem for path in PRESETS.glob("*.yaml"))
    if name not in names:
        raise RcnnError(f"There is no preset {name!r}. The presets are {', '.join(names)}.")
    values = read_values(PRESETS / f"{name}.yaml")
    return merge(preset_values(values.pop("like")), values) if "like" in values else values


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`["svm.c=1e-2"]` -> `{"svm.c": 0.01}`."""
    values: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise RcnnError(f"{assignment!r} should have the form KEY=VALUE, such as proposals.mode=fast")
        values |= dotted({key.strip(): parse_yaml(text, f"The value of {key}")})
    return values


def dotted(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """`{"svm": {"c": 1}}` -> `{"svm.c": 1}`."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        nested = isinstance(value, Mapping) and value
        flat |= dotted(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def merge(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A deep update. Keys of `overrides` may be nested or dotted."""
    merged = dict(values)
    for dotted, value in overrides.items():
        key, dot, rest = str(dotted).partition(".")
        if dot:
            value = {rest: value}
        if isinstance(value, Mapping):
            value = merge(merged[key] if isinstance(merged.get(key), Mapping) else {}, value)
        merged[key] = value
    return merged


def load_params(path: Path, overrides: Mapping[str, Any] | None = None) -> Params:
    """The file's parameters with `overrides` on top.

    The override `preset` replaces the whole method. The file then gives only what a preset does not choose:
    its `dataset` and `run` blocks.
    """
    overrides = dict(overrides or {})
    values = read_values(path)
    if "preset" in overrides:
        kept = {block: values[block] for block in ("dataset", "run") if block in values}
        values = kept | preset_values(str(overrides.pop("preset")))
    return validate(Params, merge(values, overrides))
