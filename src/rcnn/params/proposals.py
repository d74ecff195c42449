"""Settings of selective search, and the modes that fill in whatever is left unset."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from rcnn.params.block import Block, Name

TERMS = "CTSF"  # colour, texture, size and fill: the order of a1..a4
Weights = tuple[float, float, float, float]


@dataclass(frozen=True)
class Mode:
    """One hierarchy is built for each combination of a colour space, a `k` and a mix."""

    colour_spaces: tuple[str, ...]
    k: tuple[int, ...]
    mixes: tuple[str, ...]
    size: int = 500
    min_box: int = 16
    ranking: str = "position"


MODES = {
    "single": Mode(("hsv",), (100,), ("CTSF",)),
    "fast": Mode(("hsv", "lab"), (50, 100), ("CTSF", "TSF")),
    "quality": Mode(("hsv", "lab", "rgi", "h", "i"), (50, 100, 150, 300), ("CTSF", "TSF", "F", "S")),
    "turbo": Mode(
        ("hsv", "lab", "rgi"), (25, 80), ("CTSF", "F", "S"), size=288, min_box=5, ranking="objectness"
    ),
}


def _lower(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | int | float) else value


def _check_mix(mix: str) -> str:
    letters = mix.upper()
    if not letters or len(set(letters) & set(TERMS)) != len(letters):
        raise ValueError(f"a mix is one or more of the letters {TERMS}, each at most once, not {mix!r}")
    return letters


def _without_repeats(values: tuple) -> tuple:
    if not values:
        raise ValueError("should list at least one value, or be null for the mode's own")
    return tuple(dict.fromkeys(values))


type OneOrMore[Value] = Annotated[
    tuple[Value, ...], BeforeValidator(_listed), AfterValidator(_without_repeats)
]
ColourSpace = Annotated[Literal["hsv", "lab", "rgi", "rgb", "h", "i"], BeforeValidator(_lower)]
Mix = Annotated[str, AfterValidator(_check_mix)]


class ProposalParams(Block):
    mode: Literal["single", "fast", "quality", "turbo"] = "fast"
    a1: NonNegativeFloat = 1
    a2: NonNegativeFloat = 1
    a3: NonNegativeFloat = 1
    a4: NonNegativeFloat = 1
    seed: NonNegativeInt = 0
    # None takes the mode's value.
    colour_spaces: OneOrMore[ColourSpace] | None = None
    k: OneOrMore[Annotated[int, Field(ge=1, le=10**9)]] | None = None
    mixes: OneOrMore[Mix] | None = None
    size: Annotated[int, Field(ge=16, le=8192)] | None = None  # longer side to which larger images shrink
    min_box: PositiveInt | None = None  # shorter side of the smallest box, at the working size
    ranking: Literal["position", "objectness"] | None = None
    # Cuts that later stages apply to the ranking; the search itself does not read them.
    max_boxes: PositiveInt = 2000
    max_train_boxes: PositiveInt | None = None

    def resolved(self) -> Mode:
        """The mode, with the user's own values in place of its defaults."""
        mode = MODES[self.mode]
        own = {name: value for name in vars(mode) if (value := getattr(self, name, None)) is not None}
        return replace(mode, **own)

    def weights(self) -> list[Weights]:
        """Each mix times `a1`..`a4`, scaled to a largest weight of 1, without empty or repeated mixes."""
        distinct: dict[Weights, None] = {}
        for mix in self.resolved().mixes:
            colour, texture, size, fill = (
                weight if term in mix else 0.0
                for term, weight in zip(TERMS, (self.a1, self.a2, self.a3, self.a4), strict=True)
            )
            if largest := max(colour, texture, size, fill):
                distinct[colour / largest, texture / largest, size / largest, fill / largest] = None
        return list(distinct)

    @model_validator(mode="after")
    def _some_similarity_is_left(self) -> Self:
        if self.mode in MODES and not self.weights():
            mixes = self.resolved().mixes
            used = [f"a{index}" for index, term in enumerate(TERMS, 1) if term in "".join(mixes)]
            raise ValueError(
                f"no similarity is left in the mixes {', '.join(mixes)}: set {' or '.join(used)} above 0"
            )
        return self


class RunProposalParams(ProposalParams):
    """A run may also learn its proposals, or take them from a file."""

    mode: Literal["single", "fast", "quality", "turbo", "learned"] = "fast"  # type: ignore[assignment]
    file: Name | None = None

    @property
    def learned(self) -> bool:
        return self.mode == "learned" and not self.file
