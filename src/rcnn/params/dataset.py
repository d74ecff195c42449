"""Settings of the dataset stage."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from rcnn.params.block import Block, Name


class SceneParams(Block):
    train_images: PositiveInt = 60
    test_images: PositiveInt = 40
    classes: Annotated[int, Field(ge=1, le=80)] = 5
    objects_per_image: Annotated[int, Field(ge=1, le=30)] = 3  # on average


class DatasetParams(Block):
    source: Name = "scenes"
    train: Name = "auto"
    test: Name = "auto"  # "holdout" sets a part of the training split aside
    holdout: Annotated[float, Field(gt=0, lt=1)] = 0.2
    images_per_class: PositiveInt | None = None
    max_train_images: PositiveInt | None = None
    max_test_images: PositiveInt | None = None
    seed: NonNegativeInt = 0
    mirrors: tuple[Name, ...] = ()  # addresses or folders that hold a download's archives
    scenes: SceneParams = SceneParams()
