"""A COCO folder of 80 classes, with the kinds of image that nothing was tuned on."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from rcnn.data.cutouts import CLASS_NAMES
from rcnn.data.scenes import draw_scene
from rcnn.params.dataset import SceneParams

Labelled = tuple[Image.Image, np.ndarray, np.ndarray]  # with its boxes and their classes
ORDINARY_SHARE = 20  # small images for each one of the other kinds


def write_inputs(folder: Path, copies: int) -> dict[str, list[Path]]:
    """Returns the images of each kind."""
    kinds: dict[str, Callable[[int], Labelled]] = {
        "small": _scene,
        "12 megapixels": _large,
        "200 objects": _crowded,
        "no objects": _empty,
    }
    folder.mkdir()
    paths, images, annotations = {kind: [] for kind in kinds}, [], []
    for kind, draw in kinds.items():
        for _ in range(copies * (ORDINARY_SHARE if kind == "small" else 1)):
            number = len(images)
            image, boxes, labels = draw(number)
            paths[kind].append(folder / f"{number}.jpg")
            image.save(paths[kind][-1], quality=90)
            images.append(
                {"id": number, "file_name": f"{number}.jpg", "width": image.width, "height": image.height}
            )
            annotations += [
                {
                    "image_id": number,
                    "category_id": CLASS_NAMES.index(label),
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                }
                for (x1, y1, x2, y2), label in zip(boxes.tolist(), labels, strict=True)
            ]
    document = {
        "images": images,
        "annotations": [{"id": number, **each} for number, each in enumerate(annotations)],
        "categories": [{"id": number, "name": name} for number, name in enumerate(CLASS_NAMES)],
    }
    (folder / "annotations.json").write_text(json.dumps(document))
    return paths


def _scene(number: int, objects: int = 3, size: tuple[int, int] = (500, 375)) -> Labelled:
    image, sample = draw_scene(
        "train", number, seed=1, params=SceneParams(classes=80, objects_per_image=objects)
    )
    return image.resize(size), sample.boxes * np.tile(np.divide(size, image.size), 2), sample.labels


def _large(number: int) -> Labelled:
    image, boxes, labels = _scene(number, size=(4000, 3000))
    return _with_grain(image, number), boxes, labels


def _crowded(number: int) -> Labelled:
    """Nine scenes of about 22 objects."""
    mosaic, boxes, labels = Image.new("RGB", (1500, 1125)), [], []
    for tile, (row, column) in enumerate(np.ndindex(3, 3)):
        image, own_boxes, own_labels = _scene(9 * number + tile, objects=22)
        corner = column * image.width, row * image.height
        mosaic.paste(image, corner)
        boxes.append(own_boxes + np.tile(corner, 2))
        labels.append(own_labels)
    return mosaic, np.concatenate(boxes), np.concatenate(labels)


def _empty(number: int) -> Labelled:
    return _with_grain(Image.new("RGB", (500, 375), "grey"), number), np.empty((0, 4)), np.empty(0, str)


def _with_grain(image: Image.Image, seed: int) -> Image.Image:
    """A sensor's noise, without which a JPEG would be unusually quick to decode."""
    noise = np.random.default_rng(seed).integers(-6, 7, (image.height, image.width, 1), np.int16)
    return Image.fromarray((np.asarray(image) + noise).clip(0, 255).astype(np.uint8))
