"""The dataset as later stages read it: `<split>_images.json` and `<split>_labels.json`.

The labels' first row is the dataset's numbering of its classes, so a stage that reads it is keyed on it.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rcnn.data.dataset import Sample
from rcnn.digests import file_digest
from rcnn.errors import RcnnError
from rcnn.pipeline.context import Context


@dataclass(frozen=True)
class ImageFile:
    digest: str
    file: str  # within the dataset's folder
    width: int
    height: int

    def path(self, context: Context) -> Path:
        """Checked, since results are filed under the digest."""
        path = context.dataset_root / self.file
        if file_digest(path) != self.digest:
            raise RcnnError(f"{path} has changed since the dataset was read. Run again.")
        return path


def describe_categories(category_ids: dict[str, int]) -> list[tuple[str, int]]:
    """Pairs, since the keys of a JSON object would be sorted."""
    return list(category_ids.items())


def describe_sample(sample: Sample, image: ImageFile) -> dict[str, Any]:
    columns = {name: getattr(sample, name).tolist() for name in ("boxes", "labels", "difficult", "crowd")}
    return {"id": sample.id, "image": vars(image), **columns}


def read_images(context: Context, split: str) -> list[ImageFile]:
    return [ImageFile(**row) for row in json.loads(context.listing(f"{split}_images").read_bytes())]


def read_labelled(
    context: Context, split: str, *, with_paths: bool = False
) -> list[tuple[Sample, ImageFile]]:
    """Paths only on request: a download that is not on this machine yet would be fetched for them."""

    def convert(row: dict[str, Any]) -> ImageFile | tuple[Sample, ImageFile]:
        if "digest" in row:
            return ImageFile(**row)
        image = row["image"]
        sample = Sample(
            row["id"],
            context.dataset_root / image.file if with_paths else None,
            image.width,
            image.height,
            np.array(row["boxes"], np.float32).reshape(-1, 4),
            np.array(row["labels"], str),
            np.array(row["difficult"], bool),
            np.array(row["crowd"], bool),
        )
        return sample, image

    # Converted while it is parsed: as lists, all the boxes would take several times the memory.
    return json.loads(context.listing(f"{split}_labels").read_bytes(), object_hook=convert)[1:]


def read_category_ids(context: Context) -> dict[str, int]:
    return dict(json.loads(context.listing("train_labels").read_bytes(), object_hook=lambda row: None)[0])


def trained_classes(context: Context) -> list[str]:
    """Those with a training object, in the dataset's own order or else by name."""
    samples = (sample for sample, _ in read_labelled(context, "train"))
    names = {name for sample in samples for name in sample.labels[~sample.difficult].tolist()}
    numbered = [name for name in read_category_ids(context) if name in names]
    return numbered + sorted(names.difference(numbered))


def read_proposals(context: Context, image: ImageFile, *, cut: bool = True) -> np.ndarray:
    boxes = np.load(context.need("proposals") / f"{image.digest}.npy").astype(np.float32)
    return boxes[: proposals_used(context)] if cut else boxes


def proposals_used(context: Context) -> int:
    """For each image. A stage declares only the limits that apply to its proposals: see `graph.cut`."""
    values = context.job.values
    return values.get("proposals.max_train_boxes") or values.get("proposals.max_boxes") or 2**31 - 1
