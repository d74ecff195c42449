"""A loaded model that finds objects in new images."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, overload

import numpy as np
from PIL import Image

from rcnn.boxes import Detections
from rcnn.data.images import load_image
from rcnn.detector.model import Model
from rcnn.detector.scoring import Scorer
from rcnn.errors import RcnnError
from rcnn.methods import method_of
from rcnn.networks.regions import Regions
from rcnn.networks.runtime import Runtime
from rcnn.outputs import MODEL, check_output
from rcnn.parallel import available_cores, ordered_map
from rcnn.params.block import validate
from rcnn.params.schema import FeatureParams
from rcnn.progress import say
lazy from rcnn.proposals.search import search

ImageSource = str | PathLike[str] | Image.Image | np.ndarray

MOST_SCALE, USUAL_TILE = 100, 48
VOC_MODEL = Path(__file__).parent / "voc.safetensors"


class Detector:
    """Runs the same functions as the pipeline's stages, so it gives the same detections."""

    def __init__(
        self,
        model: Model,
        *,
        device: str = "auto",
        precision: str = "auto",
        workers: int | None = None,
        scale: float = 1,
    ) -> None:
        self.model, self.workers = model, workers or available_cores()
        runtime = _runtime_for(model, device, precision)
        self._method = method_of(model.settings.features)
        self._extract = self._method.open_extractor(model.network, _scaled(model, scale), runtime)
        self._scorer = Scorer(model, runtime)
        if "proposals" in model.provenance.get("inputs", {}):
            say("This model was trained on proposals from a file. In new images it uses selective search.")

    @classmethod
    def load(cls, path: str | PathLike[str] | None = None, **options: Any) -> Detector:
        """Open a trained model or, without a path, the 20-class VOC model that comes with the package."""
        return cls(Model.load(VOC_MODEL if path is None else Path(path)), **options)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.classes

    def save(self, path: str | PathLike[str]) -> None:
        check_output(Path(path), MODEL)
        self.model.save(Path(path))

    @overload
    def detect(self, images: ImageSource, *, threshold: float | None = ...) -> Detections: ...  # type: ignore[overload-overlap]
    @overload
    def detect(self, images: Iterable[ImageSource], *, threshold: float | None = ...) -> list[Detections]: ...
    def detect(self, images: Any, *, threshold: float | None = None) -> Detections | list[Detections]:
        """The objects that score at least `threshold` in a path, Pillow image or RGB array, or in each of many."""
        one = (
            not isinstance(images, Iterable)
            or isinstance(images, str | bytes)
            or getattr(images, "ndim", 4) < 4
        )
        found = list(self.stream([images] if one else images, threshold=threshold))
        return found[0] if one else found

    def stream(
        self, images: Iterable[ImageSource], *, threshold: float | None = None
    ) -> Iterator[Detections]:
        """Like `detect`, but yields each image's result in turn and holds only a few images at a time."""
        proposed: deque[tuple[np.ndarray, int, int]] = deque()
        params = self.model.settings.proposals
        lowest = self.model.threshold if threshold is None else threshold

        def propose(image: ImageSource) -> tuple[np.ndarray, np.ndarray]:
            pixels = load_image(image)
            boxes = np.empty((0, 4)) if params.learned else search(pixels, params)[: params.max_boxes]
            return pixels, boxes.astype(np.float32)

        def remembered() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for pixels, boxes in ordered_map(propose, map(_own_copy, images), self.workers):
                proposed.append((boxes, pixels.shape[1], pixels.shape[0]))
                yield pixels, boxes

        def score(regions: Regions) -> Detections:
            if params.learned:
                regions = replace(regions, boxes=self._scorer.read.propose(regions, params.max_boxes))
            found = self._scorer.detect(regions, self._scorer.candidates(regions))
            return found[found.scores >= lowest]

        with self._scorer.repeatable():
            features = self._extract(remembered(), self.workers)
            yield from ordered_map(
                score,
                (self._method.make_regions(*proposed.popleft(), stored) for stored in features),
                self.workers,
            )


def _own_copy(image: ImageSource) -> ImageSource:
    """Taken before the next image is asked for, since a video reader may refill one array or Pillow image."""
    if isinstance(image, Image.Image):
        return load_image(image)
    return image.copy() if isinstance(image, np.ndarray) else image


def _scaled(model: Model, scale: float) -> FeatureParams:
    """The model's settings for looking at images `scale` times as closely as in training."""
    features = model.settings.features
    if scale == 1:
        return features
    if not 0 < scale <= MOST_SCALE:
        raise RcnnError(f"The scale should be above 0 and at most {MOST_SCALE}, not {scale}")
    if not model.settings.proposals.learned:
        raise RcnnError("A scale needs a model with learned proposals. `rcnn train` makes those by default.")
    name = "map_scale" if features.map_scale else "map_size"
    return features.model_copy(
        update={name: getattr(features, name) * scale, "map_tile": features.map_tile or USUAL_TILE}
    )


def _runtime_for(model: Model, device: str, precision: str) -> Runtime:
    """`auto` keeps a precision that was named in training, unless this machine has no instructions for it."""
    features = model.settings.features

    def runtime(precision: str) -> Runtime:
        return method_of(features).runtime_for(
            validate(FeatureParams, features.model_dump() | {"device": device, "precision": precision})
        )

    best = runtime(precision)
    if precision != "auto":
        return best
    if features.precision in ("float32", best.precision, best.float_precision):
        return runtime(features.precision)
    # float16 overflows at 65,504, which a network trained in another type may well exceed.
    trained_in = model.provenance.get("inputs", {}).get("runtime", {}).get("precision")
    return runtime("float32") if best.precision == "float16" != trained_in else best
