"""Settings of selective search."""

from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from rcnn.params.block import Block


class ProposalParams(Block):
    mode: Literal["single", "fast", "quality"] = "fast"
    a1: NonNegativeFloat = 1
    a2: NonNegativeFloat = 1
    a3: NonNegativeFloat = 1
    a4: NonNegativeFloat = 1
    seed: NonNegativeInt = 0
    # Cuts that later stages apply to the ranking; the search itself does not read them.
    max_boxes: PositiveInt = 2000
    max_train_boxes: PositiveInt | None = None
