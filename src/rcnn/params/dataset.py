"""Settings of the dataset stage."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from rcnn.params.block import Block


class SceneParams(Block):
    train_images: PositiveInt = 60
    test_images: PositiveInt = 40
    classes: PositiveInt = 5


class DatasetParams(Block):
    source: Annotated[str, Field(min_length=1)] = "scenes"
    train: str = "auto"
    test: str = "auto"  # "holdout" sets a part of the training split aside
    holdout: Annotated[float, Field(gt=0, lt=1)] = 0.2
    images_per_class: PositiveInt | None = None
    max_train_images: PositiveInt | None = None
    max_test_images: PositiveInt | None = None
    seed: NonNegativeInt = 0
    mirrors: tuple[str, ...] = ()
    scenes: SceneParams = SceneParams()
