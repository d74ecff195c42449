"""Labels as the files of a dataset, laid out as the tools that import each format expect.

A sample's id is its image's file name. Ids must differ in more than their extension.
"""

import json
import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from rcnn.boxes import centres, sizes
from rcnn.data.dataset import Sample

DESCRIPTION = "model-labelled by rcnn"

type Files = dict[str, bytes]  # by their paths within the dataset


@dataclass(frozen=True)
class Labels:
    samples: Sequence[Sample]
    scores: Sequence[np.ndarray]  # only Label Studio gets them: in a dataset they would mark predictions
    category_ids: Mapping[str, int]  # as in `Dataset`, for every class


@dataclass(frozen=True)
class Writer:
    images: str  # the folder for them
    files: Callable[[Labels], Files]


def without_extension(name: str) -> str:
    return posixpath.splitext(name)[0]


def _in_order(category_ids: Mapping[str, int]) -> list[str]:
    """YOLO's numbers. Ultralytics refuses gaps in them, so a class has its place in the order of the ids."""
    return sorted(category_ids, key=category_ids.__getitem__)


def numbering_notes(format_name: str, category_ids: Mapping[str, int]) -> list[str]:
    ids = sorted(category_ids.values())
    if format_name in ("yolo", "labelstudio") and ids != list(range(1, len(ids) + 1)):
        return [
            "This format numbers the classes 0, 1, 2 and so on, so they keep their order but not their ids"
        ]
    if format_name == "coco" and 0 in ids:
        return [
            "The training set has a class with the id 0. CVAT takes any object of that id to have no class"
        ]
    return []


def _yolo(labels: Labels) -> Files:
    names = _in_order(labels.category_ids)
    numbers = {name: number for number, name in enumerate(names)}
    # JSON's strings are YAML's too, and keep a class called `no` or `1` text for every parser.
    listed = "".join(f"  {numbers[name]}: {json.dumps(name, ensure_ascii=False)}\n" for name in names)
    files = {
        # Without `val`, so that nothing is ever scored on its own training images by default.
        "data.yaml": f"# {DESCRIPTION}\ntrain: images\nnames:\n{listed}",
        "classes.txt": "".join(f"{name}\n" for name in names),
    }
    for sample in labels.samples:
        boxes = _fractions(sample)
        rows = zip(sample.labels.tolist(), np.hstack([centres(boxes), sizes(boxes)]), strict=True)
        files[f"labels/{without_extension(sample.id)}.txt"] = "".join(
            f"{numbers[name]} {' '.join(f'{value:.6f}' for value in row)}\n" for name, row in rows
        )
    return {name: text.encode() for name, text in files.items()}


def _coco(labels: Labels) -> Files:
    annotations: list[dict[str, Any]] = []
    images, serials = [], count(1)
    for key, sample in enumerate(labels.samples, 1):
        images.append({"id": key, "file_name": sample.id, "width": sample.width, "height": sample.height})
        boxes = np.hstack([sample.boxes[:, :2], sizes(sample.boxes)]).astype(float).round(2).tolist()
        annotations += [
            {"id": next(serials), "image_id": key, "category_id": labels.category_ids[name], "bbox": box}
            | {"area": round(box[2] * box[3], 2), "iscrowd": 0, "segmentation": []}
            for name, box in zip(sample.labels.tolist(), boxes, strict=True)
        ]
    document = {
        "info": {"description": DESCRIPTION},
        "licenses": [],
        "categories": [{"id": key, "name": name} for name, key in labels.category_ids.items()],
        "images": images,
        "annotations": annotations,
    }
    return {"annotations/instances_train.json": json.dumps(document).encode()}


def _voc(labels: Labels) -> Files:
    stems = [without_extension(sample.id) for sample in labels.samples]
    files = {
        f"Annotations/{stem}.xml": voc_annotation(sample, sample.id)
        for stem, sample in zip(stems, labels.samples, strict=True)
    }
    return files | {"ImageSets/Main/train.txt": "".join(f"{stem}\n" for stem in stems).encode()}


def voc_annotation(sample: Sample, file_name: str) -> bytes:
    """In whole pixels from 1, as PASCAL's own."""

    def add(parent: Element, tag: str, **fields: object) -> Element:
        element = SubElement(parent, tag)
        for name, value in fields.items():
            SubElement(element, name).text = str(value)
        return element

    root = Element("annotation")
    SubElement(root, "filename").text = file_name
    add(root, "size", width=sample.width, height=sample.height, depth=3)
    boxes = sample.boxes.round().astype(int)
    for box, name, difficult in zip(boxes, sample.labels, sample.difficult, strict=True):
        element = add(root, "object", name=name, difficult=int(difficult))
        add(element, "bndbox", xmin=box[0] + 1, ymin=box[1] + 1, xmax=box[2], ymax=box[3])
    indent(root)
    return tostring(root, encoding="utf-8")


def _label_studio(labels: Labels) -> Files:
    """The tasks with their predictions, and the labelling interface that they refer to."""
    view = Element("View")
    SubElement(view, "Image", name="image", value="$image")
    choices = SubElement(view, "RectangleLabels", name="label", toName="image")
    for number, name in enumerate(_in_order(labels.category_ids)):
        # Without `category`, its exports would number the classes by name.
        SubElement(choices, "Label", value=name, category=str(number))
    indent(view)
    tasks = list(map(_task, labels.samples, labels.scores, strict=True))
    return {"tasks.json": json.dumps(tasks).encode(), "label_config.xml": tostring(view, encoding="utf-8")}


def _task(sample: Sample, scores: np.ndarray) -> dict[str, Any]:
    boxes = 100 * _fractions(sample)
    rows = np.hstack([boxes[:, :2], sizes(boxes)]).round(4).tolist()
    regions = [
        {
            "id": f"region{number}",
            "type": "rectanglelabels",
            "from_name": "label",
            "to_name": "image",
            "original_width": sample.width,
            "original_height": sample.height,
            "image_rotation": 0,
            "score": round(float(score), 4),
            "value": dict(zip(("x", "y", "width", "height"), row, strict=True))
            | {"rotation": 0, "rectanglelabels": [name]},
        }
        for number, (name, row, score) in enumerate(zip(sample.labels.tolist(), rows, scores, strict=True))
    ]
    return {
        "data": {"image": f"/data/local-files/?d=images/{quote(sample.id)}"},
        "predictions": [{"model_version": DESCRIPTION, "result": regions}],
    }


def _fractions(sample: Sample) -> np.ndarray:
    return sample.boxes / np.tile([sample.width, sample.height], 2)


WRITERS = {
    "yolo": Writer("images", _yolo),
    "coco": Writer("images/train", _coco),
    "voc": Writer("JPEGImages", _voc),
    "labelstudio": Writer("images", _label_studio),
}
