"""`rcnn label`, and the loop from its output back to a model."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pytest
from cli.tiny import SET_TINY
from PIL import Image
from pycocotools.coco import COCO
from ruamel.yaml import YAML

import rcnn
from rcnn.data.new_dataset import distinct_names
from rcnn.data.reading import read_dataset
from rcnn.detector.model import Model

CLASSES = ("no", 'zé <"b">: #1')
IDS = {CLASSES[1]: 1, "unused": 2, CLASSES[0]: 3}  # not in the order of the names
QUICK = ("--set=finetune.steps=1", "--set=features.map_views=1", "--set=features.map_size=128")


@pytest.fixture(scope="module")
def job(trained, scenes, tmp_path_factory):
    """Three photos, one of them sideways; a model that keeps a few boxes in each; and those boxes."""
    folder = tmp_path_factory.mktemp("label")
    photos = [folder / "new" / name for name in ("a b.jpg", "ü&#.JPG", "val/v1.2.jpg")]
    (folder / "new/val").mkdir(parents=True)
    for path, source, turn in zip(photos, sorted((scenes / "JPEGImages").iterdir()), (1, 6, 1), strict=False):
        exif = Image.Exif()
        exif[0x0112] = turn
        Image.open(source).save(path, "JPEG", exif=exif)
    model = replace(Model.load(trained.model), classes=CLASSES, category_ids=IDS)
    found = rcnn.Detector(model).detect(photos, threshold=0)
    threshold = min(float(each.scores[each.labels == name][0]) for each in found for name in CLASSES)
    replace(model, threshold=threshold).save(folder / "my.model")
    expected = {path.stem: each[each.scores >= threshold] for path, each in zip(photos, found, strict=True)}
    return ("label", folder / "new", "--model", folder / "my.model", "--out", "out", "--format"), expected


@pytest.mark.parametrize("kind", ["yolo", "coco", "voc"])
def test_labels_go_round_the_loop(command, job, kind):
    label, expected = job
    assert command(*label, kind).status == 0
    summary = json.loads(command("check", "out", "--json").out)
    assert (summary["format"], summary["problems"], list(summary["splits"])) == (kind, [], ["train"])
    samples = read_dataset("out").samples
    assert {sample.id for sample in samples} == expected.keys()
    for sample in samples:
        assert sample.labels.tolist() == expected[sample.id].labels.tolist()
        np.testing.assert_allclose(
            sample.boxes, expected[sample.id].boxes, atol=0.5 if kind == "voc" else 0.02
        )
    assert command("train", "out", "--out", "next.model", *SET_TINY, *QUICK).status == 0
    model = Model.load(Path("next.model"))
    assert (set(model.classes), model.category_ids) == (set(CLASSES), {} if kind == "voc" else IDS)
    if kind == "yolo":
        parser = YAML(typ="safe")
        parser.version = (1, 1)  # in which a bare `no` is false
        assert parser.load(Path("out/data.yaml"))["names"] == dict(enumerate(IDS))
    if kind == "coco":
        reference = COCO("out/annotations/instances_train.json")
        assert {each["name"]: key for key, each in reference.cats.items()} == IDS
        assert len(reference.anns) == sum(map(len, expected.values()))


def test_label_studio_gets_percentages_and_an_interface_that_fits_them(command, job):
    label, expected = job
    command(*label, "labelstudio")
    control = ElementTree.parse("out/label_config.xml").find("RectangleLabels")
    assert [(each.get("value"), int(each.get("category")) + 1) for each in control] == list(IDS.items())
    for task in json.loads(Path("out/tasks.json").read_bytes()):
        image = Path("out", unquote(task["data"]["image"].removeprefix("/data/local-files/?d=")))
        found, regions = expected[image.stem], task["predictions"][0]["result"]
        assert image.is_file()
        for region, box, name in zip(regions, found.boxes, found.labels, strict=True):
            value, size = region["value"], np.array([region["original_width"], region["original_height"]])
            assert (region["from_name"], region["to_name"]) == (control.get("name"), control.get("toName"))
            assert value["rectanglelabels"] == [name]
            assert size * [value["x"], value["y"]] / 100 == pytest.approx(box[:2], abs=0.01)
            assert size * [value["width"], value["height"]] / 100 == pytest.approx(
                box[2:] - box[:2], abs=0.01
            )


def test_labels_are_never_replaced_and_a_bad_image_costs_the_others_nothing(command, job):
    (_, photos, *options), _ = job
    shutil.copytree(photos, "photos")
    Path("photos/broken.jpg").write_text("not an image")
    first = command("label", "photos", *options, "yolo", "--threshold", 1)
    assert (first.status, "broken.jpg" in first.err) == (1, True)
    assert [len(sample.boxes) for sample in read_dataset("out").samples] == [0, 0, 0]
    Path("out/labels/a b.txt").write_text("corrected")
    assert "never replaced" in command("label", "photos", *options, "yolo").err
    assert Path("out/labels/a b.txt").read_text() == "corrected"
    assert (
        "not a writable folder" in command("label", "photos", *options, "voc", "--out", "out/data.yaml").err
    )


def test_images_that_would_share_a_label_file_are_renamed():
    paths = list(map(Path, ["x/a.jpg", "y/A.png", "a-2.jpg", "classes.jpg", ".b\n.jpg", "scan"]))
    assert list(distinct_names(paths).values()) == [
        "a.jpg",
        "A-3.png",
        "a-2.jpg",
        "classes-2.jpg",
        "b_.jpg",
        "scan.png",
    ]
