"""rcnn replaces only what it wrote, and a command can be run twice."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from cli.tiny import SET_TINY
from PIL import Image
from pycocotools.coco import COCO

import rcnn
from rcnn.detector.model import Model
from rcnn.evaluation.detection_files import write_voc
from rcnn.outputs import REPORT, check_output
from rcnn.report.drawing_files import write_drawing

OUTPUTS = {
    "--out found.json": "found.json",
    "--out found.csv": "found.csv",
    "--out voc": "voc/comp4_det_test_cat.txt",
    "--draw drawn": "drawn/a.jpg",
    "--draw drawn/": "drawn/b.png",
    "--crop crops": "crops/cat/a.jpg_1.jpg",
}


def photo(name, shade=90):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (48, 32), (shade, 20, 20)).save(name)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def detect(command, trained, monkeypatch):
    """`rcnn detect` with a detector that finds a cat and a cup in every image, at once."""

    def results(self, pictures):
        for picture in pictures:
            run.images += 1
            boxes = np.float32([[1, 2, 20, 30], [3, 4, 40, 25]])
            found = (boxes, np.float32([0.75, 0.625]), np.array(["cat", "cup"]))
            yield rcnn.Result(*found, classes=self.classes, size=(48, 32), **vars(picture))

    def run(arguments, model=trained.model):
        run.images = 0
        return command("detect", *arguments.split(), "--model", model)

    monkeypatch.setattr(rcnn.Detector, "__init__", lambda self, model, **_: setattr(self, "model", model))
    monkeypatch.setattr(rcnn.Detector, "_results", results)
    photo("photos/a.jpg")
    photo("photos/b.png")
    return run


@pytest.mark.parametrize(("option", "output"), OUTPUTS.items())
def test_an_output_is_replaced_but_not_through_a_link(detect, option, output):
    assert detect(f"photos {option}").status == 0
    first = Path(output).read_bytes()
    Path("backup").hardlink_to(output)
    for threshold in (0.9, 0.5):
        assert detect(f"photos {option} --threshold {threshold}").status == 0
        assert (Path(output).read_bytes() == first) == (threshold == 0.5 or "crop" in option)
        assert Path("backup").read_bytes() == first


@pytest.mark.parametrize(("option", "output"), OUTPUTS.items())
def test_an_edited_output_is_the_users(detect, option, output):
    detect(f"photos {option}")
    data = Path(output).read_bytes()
    Path(output).write_bytes(
        data.replace(b"0.75", b"1.00", 1) if "--out" in option else data[:50] + data[51:]
    )
    before, result = files(), detect(f"photos {option}")
    assert (result.status, detect.images, files()) == (1, 0, before)
    assert f"Will not overwrite {output}" in result.err


def test_a_copy_of_an_output_is_recognised(detect):
    detect("photos --out one/found.csv --draw one")
    shutil.copytree("one", "two")
    assert detect("photos --out two/found.csv --draw two").status == 0


@pytest.mark.parametrize(
    ("arguments", "victim"),
    [
        ("photos/day2 --draw photos", "photos/a.jpg"),
        ("photos --out photos/_annotations.coco.json", "photos/_annotations.coco.json"),
        ("photos --out labels.csv", "labels.csv"),
        ("photos --out theirs", "theirs/comp4_det_test_dog.txt"),
        ("photos --out notes", "notes"),
        ("photos --draw notes/drawn", "notes"),
    ],
)
def test_other_files_are_refused_before_the_work(detect, arguments, victim):
    photo("photos/day2/a.jpg", shade=200)
    if not Path(victim).exists():
        Path(victim).parent.mkdir(exist_ok=True)
        Path(victim).write_text("a 0.5 1.0 2.0 3.0 4.0\n")
    before, result = files(), detect(arguments)
    assert (result.status, detect.images, files()) == (1, 0, before)
    assert victim in result.err


def test_drawings_among_the_photos_are_not_taken_for_photos(detect):
    assert detect(". --draw out --out found.json").status == 0
    first = files()
    assert (detect(". --draw out --out found.json").status, files()) == (0, first)
    assert (detect("out --draw out").status, files()) == (1, first)


def test_two_photos_never_share_a_drawing(detect):
    photo("photos/c.bmp")
    photo("photos/c.bmp.png")
    assert "both be drawn" in detect("photos --draw out").err


@pytest.mark.parametrize("suffix", ["png", "jpeg"])
def test_the_checksum_leaves_a_drawing_valid(suffix):
    picture, plain = Image.radial_gradient("L").convert("RGB"), io.BytesIO()
    picture.save(plain, suffix, quality=92)
    write_drawing(path := Path(f"a.{suffix}"), picture)
    with Image.open(path) as image:
        image.verify()
    with Image.open(path) as image:
        np.testing.assert_array_equal(image, Image.open(plain))


def test_a_results_folder_keeps_no_class_of_an_earlier_model(detect):
    write_voc(Path("voc"), [], [], ["dog"])
    Path("voc/notes.md").write_text("mine")
    detect("photos --out voc")
    assert sorted(path.stem[-5:] for path in Path("voc").iterdir()) == ["notes", "t_cat", "t_cup"]
    row = Path("voc/comp4_det_test_cat.txt").read_text().split()[-5:]
    assert list(map(float, row)) == [0.75, 2, 3, 20, 30]


@pytest.fixture
def train(command, scenes, trained, monkeypatch):
    """`rcnn train` on a copy of the finished stages."""
    shutil.copytree(trained.model.parent / ".rcnn/store", ".rcnn/store")
    return lambda out: command("train", scenes, "--out", out, "--json", *SET_TINY)


def test_each_model_has_a_report_of_its_own(train):
    names = ["run_lr0.001", "run_lr0.002", "run_lr0.002", "my.model"]
    assert [json.loads(train(name).out)["report"] for name in names] == [
        f"{name}.report.html" for name in (*names[:3], "my")
    ]
    assert "is for the model my.model" in train("my").err


def test_a_page_that_is_not_a_report_stays(train, trained):
    for page in (b"<html>my notes</html>", trained.report.read_bytes().replace(b"</main>", b"Mine</main>")):
        Path("notes.report.html").write_bytes(page)
        assert "Will not overwrite notes.report.html" in train("notes.model").err
        assert Path("notes.report.html").read_bytes() == page
        assert not Path("notes.model").exists()


def test_a_report_from_before_checksums_is_recognised(trained):
    [page] = trained.model.parent.glob(".rcnn/store/entries/report/*/report.html")
    assert REPORT.recognises(page)
    with pytest.raises(rcnn.RcnnError, match="not a report"):
        check_output(trained.model, REPORT)


def coco_file(path, images, **categories):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    document = {
        "info": {},
        "images": [{"id": key, "file_name": name} for name, key in images.items()],
        "categories": [{"id": key, "name": name} for name, key in categories.items()],
        "annotations": [],
    }
    Path(path).write_text(json.dumps(document))


def written_ids():
    records = json.loads(Path("found.json").read_text())
    return (
        {Path(record["file_name"]).name: record["image_id"] for record in records},
        {record["category_name"]: record["category_id"] for record in records},
    )


@pytest.mark.parametrize(
    ("folder", "file", "other"),
    [
        ("set/valid", "set/valid/_annotations.coco.json", "set/train/_annotations.coco.json"),
        ("set/val2017", "set/annotations/instances_val2017.json", "set/annotations/instances_train2017.json"),
        ("set/images/val", "set/annotations/val.json", "set/annotations/train.json"),
        ("set/images", "set/result.json", "set/another.json"),
    ],
)
def test_results_keep_a_coco_sets_ids(detect, folder, file, other):
    shutil.copytree("photos", folder)
    coco_file(file, {"a.jpg": 7, "b.png": 0}, cup=0, dog=4, cat=17)
    coco_file(other, {"a.jpg": 1}, cat=1, cup=2)
    assert file in detect(f"{folder} --out found.json").err
    assert written_ids() == ({"a.jpg": 7, "b.png": 0}, {"cat": 17, "cup": 0})
    assert len(COCO(file).loadRes("found.json").anns) == 4


def test_what_a_coco_set_lacks_takes_none_of_its_ids(detect):
    coco_file("photos/labels.json", {"a.jpg": 1, "absent.jpg": 2}, dog=2, cat=1)
    detect("photos --out found.json")
    assert written_ids() == ({"a.jpg": 1, "b.png": 3}, {"cat": 1, "cup": 3})


def test_splits_that_share_ids_are_numbered_apart(detect):
    for split in ("train", "valid"):
        photo(f"set/{split}/{split}.jpg")
        coco_file(f"set/{split}/_annotations.coco.json", {f"{split}.jpg": 0}, cup=5, cat=6)
    assert "one split at a time" in detect("set --out found.json").err
    assert written_ids() == ({"train.jpg": 1, "valid.jpg": 2}, {"cat": 6, "cup": 5})


def test_loose_photos_get_the_models_own_ids(detect, trained):
    numbered = vars(Model.load(trained.model)) | {"category_ids": {"cup": 3, "dog": 5, "cat": 8}}
    Model(**numbered).save(Path("numbered.model"))
    detect("photos --out found.json", model="numbered.model")
    assert written_ids()[1] == {"cat": 8, "cup": 3}
