"""A dataset's own order and numbering of its classes, through training."""

import json
from pathlib import Path

from cli.tiny import TINY
from PIL import Image, ImageDraw

import rcnn
from rcnn.detector.model import Model

BOXES = {"washer": (10, 10, 30, 30), "bolt": (50, 30, 40, 40)}


def write_coco_set(folder, category_ids):
    for split, numbers in (("train", range(3)), ("test", range(3, 4))):
        (folder / split).mkdir(parents=True, exist_ok=True)
        for number in numbers:
            image = Image.new("RGB", (100, 80), (20 * number, 90, 90))
            for (x, y, width, height), colour in zip(BOXES.values(), ("red", "white"), strict=True):
                ImageDraw.Draw(image).rectangle((x, y, x + width - 1, y + height - 1), colour)
            image.save(folder / split / f"{number}.png")
        document = {
            "images": [{"id": number, "file_name": f"{number}.png"} for number in numbers],
            "categories": [{"id": key, "name": name} for name, key in category_ids.items()],
            "annotations": [
                {"image_id": number, "category_id": category_ids[name], "bbox": box}
                for number in numbers
                for name, box in BOXES.items()
            ],
        }
        (folder / split / "_annotations.coco.json").write_text(json.dumps(document))


def test_the_model_keeps_the_order_and_ids_and_follows_a_renumbering(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = TINY | {"features.map_size": 96, "finetune.steps": 60}
    for ids, classes in (
        ({"washer": 3, "unused": 5, "bolt": 17}, ("washer", "bolt")),
        ({"bolt": 0, "washer": 1}, ("bolt", "washer")),
    ):
        write_coco_set(Path("parts"), ids)
        done = rcnn.train("parts", "my.model", settings=settings, workers=1)
        model = Model.load(done.model)
        assert (model.classes, list(model.category_ids.items())) == (classes, list(ids.items()))
        assert list(done.metrics["ap"].items()) == [(name, 1) for name in classes]
