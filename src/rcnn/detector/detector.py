"""A loaded model that finds objects in new images."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any, overload

import numpy as np
from PIL import Image

from rcnn.data.images import ImageSource, find_images, load_image
from rcnn.data.video import Picture, is_video, read_frames
from rcnn.detector.model import Model
from rcnn.detector.result import Result
from rcnn.detector.scoring import Scorer
from rcnn.errors import RcnnError
from rcnn.methods import method_of
from rcnn.networks.packing import Packed
from rcnn.networks.runtime import Runtime
from rcnn.outputs import MODEL, check_output
from rcnn.parallel import available_cores, ordered_map
from rcnn.params.block import validate
from rcnn.params.schema import FeatureParams
from rcnn.progress import say
lazy from rcnn.proposals.search import search

Source = ImageSource | Picture
Names = str | Iterable[str] | None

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

    # A path may be an image, a folder or a video, which its type does not tell.
    @overload
    def detect(  # type: ignore[overload-overlap]
        self, images: str | PathLike[str], *, threshold: float | None = ..., classes: Names = ...
    ) -> Result | Any: ...
    @overload
    def detect(  # type: ignore[overload-overlap]
        self, images: Image.Image | np.ndarray, *, threshold: float | None = ..., classes: Names = ...
    ) -> Result: ...
    @overload
    def detect(
        self, images: Iterable[Source], *, threshold: float | None = ..., classes: Names = ...
    ) -> list[Result]: ...
    def detect(
        self, images: Any, *, threshold: float | None = None, classes: Names = None
    ) -> Result | list[Result]:
        """The objects in a path, Pillow image or RGB array. Several of them, a folder or a video give a list.

        It keeps the objects of `classes` that score at least `threshold`, which is the model's own by default.
        """
        found = [
            replace(each, pixels=None) if each.frame is not None else each
            for each in self.stream(images, threshold=threshold, classes=classes)
        ]
        many = isinstance(images, str | PathLike) and (Path(images).is_dir() or is_video(Path(images)))
        return found[0] if _is_one(images) and not many else found

    __call__ = detect

    def stream(
        self, images: Source | Iterable[Source], *, threshold: float | None = None, classes: Names = None
    ) -> Iterator[Result]:
        """Like `detect`, but yields each image's result in turn and holds only a few images at a time."""
        lowest, wanted = self.model.threshold if threshold is None else threshold, self._known(classes)
        results = self._results(_each_image(images))
        return (found[(found.scores >= lowest) & np.isin(found.labels, wanted)] for found in results)

    def _known(self, classes: Names) -> list[str]:
        names = list(self.classes if classes is None else [classes] if isinstance(classes, str) else classes)
        if not names:
            raise RcnnError("Name at least one class to keep")
        for name in names:
            if name not in self.classes:
                nearest = get_close_matches(str(name), self.classes, n=1, cutoff=0)[0]
                raise RcnnError(
                    f"The model has no class {name!r}; the nearest is {nearest!r}. `rcnn info` lists them all."
                )
        return names

    def _results(self, images: Iterable[Path | Picture]) -> Iterator[Result]:
        proposed: deque[tuple[np.ndarray, dict[str, Any]]] = deque()
        params = self.model.settings.proposals

        def propose(image: Path | Picture) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
            pixels, source = (
                (load_image(image), {"path": image})
                if isinstance(image, Path)
                else (image.pixels, vars(image))
            )
            boxes = np.empty((0, 4)) if params.learned else search(pixels, params)[: params.max_boxes]
            return pixels, boxes.astype(np.float32), source | {"size": pixels.shape[1::-1]}

        def remembered() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for pixels, boxes, source in ordered_map(propose, images, self.workers):
                proposed.append((boxes, source))
                yield pixels, boxes

        def score(job: tuple[Packed, np.ndarray, dict[str, Any]]) -> Result:
            stored, boxes, source = job
            width, height = source["size"]
            regions = self._method.make_regions(boxes, width, height, stored)
            if params.learned:
                regions = replace(regions, boxes=self._scorer.read.propose(regions, params.max_boxes))
            found = self._scorer.detect(regions, self._scorer.candidates(regions))
            return Result(**vars(found), classes=self.classes, **source)

        with self._scorer.repeatable():
            features = self._extract(remembered(), self.workers)
            yield from ordered_map(
                score, ((stored, *proposed.popleft()) for stored in features), self.workers
            )


def _is_one(images: Any) -> bool:
    return (
        not isinstance(images, Iterable) or isinstance(images, str | bytes) or getattr(images, "ndim", 4) < 4
    )


def _each_image(images: Any) -> Iterator[Path | Picture]:
    """Photos stay paths, for the workers to decode."""
    for image in [images] if _is_one(images) else images:
        if isinstance(image, Picture):
            yield image
        elif isinstance(image, str | PathLike):
            if not os.fspath(image):  # which `Path` would take for the current folder
                raise RcnnError("The path of an image is empty")
            for path in find_images([Path(image)], videos=True):
                yield from read_frames(path) if is_video(path) else [path]
        else:
            # Copied before the next image is asked for, since a video reader may refill one array or Pillow image.
            pixels, name = (
                load_image(image.copy() if isinstance(image, np.ndarray) else image),
                getattr(image, "filename", ""),
            )
            yield Picture(pixels, Path(os.fsdecode(name)) if name else None)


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
