"""A trained model, and the one file that holds it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from rcnn.errors import RcnnError
from rcnn.networks.network import Network
from rcnn.params.block import Block, validate
from rcnn.params.proposals import RunProposalParams
from rcnn.params.schema import DetectParams, FeatureParams, ModelParams
from rcnn.tensor_file import Arrays, load_tensors, prefixed, save_tensors, under

FORMAT_VERSION = 2
USUAL_THRESHOLD = 0.5
FILE_NAME = "model.safetensors"  # inside a folder that is given as a model
NO_IMAGES = np.zeros(0, np.uint64)


def image_fingerprint(file_digest: str) -> np.uint64:
    """Lets an evaluation recognise a training image under any name."""
    return np.uint64(int(file_digest[:16], 16))


class Settings(Block):
    """The parameters that detection reads."""

    proposals: RunProposalParams = RunProposalParams()
    features: FeatureParams = FeatureParams()
    model: ModelParams = ModelParams()
    detect: DetectParams = DetectParams()


@dataclass(frozen=True)
class Model:
    classes: tuple[str, ...]  # those with a training object, in the training set's own order
    settings: Settings
    network: Network
    svm: Arrays  # weights (C, D), bias (C,), typical_positive (C,); empty where the softmax scores
    regression: Arrays  # weights (C, 4, D), bias (C, 4); empty where the head moves the boxes
    trained_on: np.ndarray  # (N,) the `image_fingerprint` of each training image
    provenance: dict[str, Any] = field(default_factory=dict)
    # The training set's own numbering, classes without an object included. Empty if it has none.
    category_ids: dict[str, int] = field(default_factory=dict)
    threshold: float = USUAL_THRESHOLD  # the lowest score that detection keeps, unless told otherwise
    # The `image_fingerprint` of each test image that chose the threshold. Empty if none did.
    threshold_images: np.ndarray = field(default_factory=NO_IMAGES.copy)

    def save(self, path: Path) -> None:
        arrays = (
            self.network.to_arrays() | prefixed("svm", self.svm) | prefixed("regression", self.regression)
        )
        arrays |= {"trained_on": self.trained_on, "threshold_images": self.threshold_images}
        description = {
            "format_version": FORMAT_VERSION,
            "classes": self.classes,
            "category_ids": self.category_ids,
            "threshold": self.threshold,
            "settings": self.settings.model_dump(mode="json"),
            "backbone": self.network.origin,
            "provenance": self.provenance,
        }
        save_tensors(path, arrays, description)

    @staticmethod
    def load(path: Path) -> Model:
        file = path / FILE_NAME if path.is_dir() else path
        if not file.is_file():
            raise RcnnError(f"There is no model at {path}")
        arrays, description = load_tensors(file)
        if not isinstance(description, dict) or "format_version" not in description:
            raise RcnnError(f"{file} is a part of a run, not a model")
        if description["format_version"] > FORMAT_VERSION:
            raise RcnnError(
                f"{file} has model format {description['format_version']}, and this version of rcnn reads up to "
                f"{FORMAT_VERSION}. Upgrade rcnn."
            )
        if description["format_version"] == 1:
            description = _from_format_1(description)
        return Model(
            tuple(description["classes"]),
            validate(Settings, description["settings"]),
            Network.from_arrays(arrays, description["backbone"]),
            under("svm", arrays),
            under("regression", arrays),
            arrays["trained_on"],
            description["provenance"],
            description["category_ids"],
            description.get("threshold", USUAL_THRESHOLD),
            arrays.get("threshold_images", NO_IMAGES),
        )


def _from_format_1(description: dict[str, Any]) -> dict[str, Any]:
    """It kept no category ids, and stored a cap of 300 detections wherever the user had set none."""
    settings = description["settings"]
    if settings["detect"]["max_detections"] == 300:
        settings = settings | {"detect": settings["detect"] | {"max_detections": None}}
    return description | {"settings": settings, "category_ids": {}}
