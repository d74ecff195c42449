"""What all blocks of `params.yaml` have in common: strict keys, and errors that say what to type instead."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator
from pydantic_core import ErrorDetails

from rcnn.errors import RcnnError

Fraction = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, Field(min_length=1)]


class Block(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        validate_default=True,  # so that a default of 1 and a typed 1.0 are the same cache key
        coerce_numbers_to_str=True,  # a split or folder may be called 2007
        defer_build=True,  # keeps start-up short for commands that need one block
    )

    @field_validator("*", mode="before")
    @classmethod
    def _read_as_meant(cls, value: object, info: ValidationInfo) -> object:
        default = cls.model_fields[str(info.field_name)].default
        if isinstance(value, bool) and not isinstance(default, bool):
            raise ValueError(f"cannot be {str(value).lower()}")  # pydantic would take it for 0 or 1
        return default if value is None and isinstance(default, Block) else value  # a heading with no keys


def validate[AnyBlock: Block](schema: type[AnyBlock], values: Mapping[str, Any]) -> AnyBlock:
    """Check `values` against `schema`, and list every problem in one error."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        problems = "".join(f"\n  {_describe(schema, problem)}" for problem in error.errors())
        raise RcnnError(f"Invalid parameters:{problems}") from None


def dotted_keys(schema: type[Block]) -> list[str]:
    """Every key of a schema as users type it, blocks included: `svm`, `svm.c`, ..."""
    keys = []
    for name, field in schema.model_fields.items():
        keys.append(key := field.alias or name)
        if isinstance(field.default, Block):
            keys += [f"{key}.{inner}" for inner in dotted_keys(type(field.default))]
    return keys


def _describe(schema: type[Block], problem: ErrorDetails) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        keys = dotted_keys(schema)
        misplaced = [other for other in keys if other.split(".")[-1] == str(problem["loc"][-1]).lower()]
        nearest = get_close_matches(key.lower(), misplaced or keys, n=1, cutoff=0)[0]
        return f"{key}: unknown parameter; the nearest valid one is {nearest}"
    if problem["type"] == "value_error":
        return f"{key}: {problem['ctx']['error']}".removeprefix(": ")
    if problem["type"] == "model_type":
        return f"{key}: should be a block of parameters, not {problem['input']!r}"
    return f"{key}: {problem['msg'].removeprefix('Input ')}, not {problem['input']!r}"
