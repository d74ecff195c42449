"""Tiny datasets, written as the labelling tools write them. Images are 100x80 by default."""

import io
import json
from xml.sax.saxutils import escape

import pytest
from PIL import Image

from rcnn.data.reading import read_dataset
from rcnn.errors import RcnnError

CAT = [("cat", [10, 20, 50, 60])]  # what `voc()`, `coco()` and YOLO_CAT all describe
YOLO_CAT = "0 0.3 0.5 0.4 0.5\n"


def jpeg(size=(100, 80), orientation=1):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    Image.linear_gradient("L").resize(size).save(file, "JPEG", exif=exif)
    return file.getvalue()


IMAGE = jpeg()


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content) if isinstance(content, dict | list) else content
        (root / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return root


def voc_object(box=(11, 21, 50, 60), name="cat", extra=""):
    corners = "".join(
        f"<{tag}>{value}</{tag}>" for tag, value in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    )
    return f"<object>{extra}<name>{escape(name)}</name><bndbox>{corners}</bndbox></object>"


def voc(*objects, size=(100, 80), filename=""):
    stated = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>" if size else ""
    body = "".join(objects or [voc_object()])
    return f"<annotation><filename>{filename}</filename>{stated}{body}</annotation>"


def coco(*file_names, **fields):
    """One cat in each image; `fields` are added to each annotation."""
    return {
        "images": [
            {"id": i, "file_name": name, "width": 100, "height": 80} for i, name in enumerate(file_names)
        ],
        "annotations": [
            {"id": i, "image_id": i, "category_id": 1, "bbox": [10, 20, 40, 40], **fields}
            for i in range(len(file_names))
        ],
        "categories": [{"id": 1, "name": "cat"}],
    }


def read(root, files, **options):
    return read_dataset(write(root, files), **options)


def refusal(root, files, **options):
    with pytest.raises(RcnnError) as error:
        read(root, files, **options)
    return str(error.value)


def objects(sample):
    return list(zip(sample.labels.tolist(), sample.boxes.astype(float).round(2).tolist(), strict=True))


def contents(dataset):
    return {name: {sample.id: objects(sample) for sample in split} for name, split in dataset.splits.items()}
