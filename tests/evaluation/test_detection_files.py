import csv
import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from evaluation.cases import CLASSES, found, random_case, sample
from pycocotools.coco import COCO

from rcnn.data.dataset import Dataset
from rcnn.errors import RcnnError
from rcnn.evaluation.detection_files import write_coco, write_csv, write_voc
from rcnn.evaluation.read_results import read_detections

BOX = (10, 20, 30, 50)
AWKWARD = (
    "../../up",
    "a/b\\c",
    "hot_dog",
    "dog",
    "Dog",
    "каша",
    "50%20",
    "<script>$x$",
    "1",
    "=1+1",
    "det_a_b",
)
RECORD = {"image_id": 8, "category_id": 1, "bbox": [10, 20, 20, 30], "score": 0.5}


def dataset_of(test, train=(), classes=("cat", "dog"), **more):
    return Dataset(Path("/data"), "voc", tuple(classes), {"test": tuple(test), "train": tuple(train)}, **more)


PETS = dataset_of(
    [sample(id=name, path=Path(f"/data/in/{name}.jpg")) for name in ("000008", "my cat")], [sample(id="old")]
)


def read(path, dataset=PETS):
    return read_detections(path, dataset, dataset.splits["test"])


def rows(detections):
    return [
        sorted(zip(d.labels.tolist(), d.scores.tolist(), d.boxes.tolist(), strict=True)) for d in detections
    ]


def coco_file(folder, *records):
    (folder / "results.json").write_text(json.dumps(records))
    return folder / "results.json"


@pytest.mark.parametrize("write", [write_coco, write_voc])
@pytest.mark.parametrize("classes", [CLASSES, AWKWARD])
def test_what_is_written_is_read_back(tmp_path, write, classes):
    samples, detections = random_case(3, classes=classes)
    samples = [replace(s, id=f"é {s.id}/a.b") for s in samples]
    detections = [replace(d, scores=d.scores / 7, boxes=d.boxes + 0.125) for d in detections]
    target = tmp_path / "deep/er/out"
    write(target, samples, detections, classes)
    results = read(target, dataset_of(samples, classes=sorted(classes)))
    assert rows(results.detections) == rows(detections)
    assert all((np.diff(d.scores) <= 0).all() for d in results.detections)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert all(target in (path, path.parent) for path in files)
    assert len({path.name.casefold() for path in files}) == (len(classes) if write is write_voc else 1)


def test_our_csv_is_read_back(tmp_path):
    samples, detections = random_case(3, classes=AWKWARD)
    write_csv(tmp_path / "out.csv", samples, detections)
    assert rows(read(tmp_path / "out.csv", dataset_of(samples, classes=AWKWARD)).detections) == rows(
        detections
    )


def test_voc_rows_count_pixels_from_one(tmp_path):
    write_voc(tmp_path, ["a"], [found(("cat", BOX, 0.1))], ["cat"])
    image, *numbers = (tmp_path / "comp4_det_test_cat.txt").read_text().split(" ")
    assert (image, list(map(float, numbers))) == ("a", [0.1, 11, 21, 30, 50])


@pytest.mark.parametrize(
    ("images", "ids"),
    [
        (["b.jpg", "a.jpg"], [1, 2]),
        (["val/000139.jpg", "val/000007.jpg"], [139, 7]),
        (["a/7.jpg", "b/7.jpg"], [1, 2]),
        ([sample(id="5", image_id=0), sample(id="6", image_id="x")], [0, "x"]),
    ],
)
def test_pycocotools_reads_the_results_of_any_images(tmp_path, images, ids):
    detections = [found(("cat", BOX, 0.5)), found(("owl", BOX, 0.25))]
    write_coco(tmp_path / "out.json", images, detections, ["owl", "cat"], {"cat": 17})
    truth = COCO()
    truth.dataset = {"images": [{"id": key} for key in ids], "categories": []}
    truth.createIndex()
    first, second = truth.loadRes(str(tmp_path / "out.json")).anns.values()
    assert (first["image_id"], first["category_id"], first["bbox"]) == (ids[0], 17, [10, 20, 20, 30])
    assert (second["image_id"], second["category_id"], second["score"]) == (ids[1], 18, 0.25)


def test_csv_names_stay_text(tmp_path):
    names = ["=1+1", "@x", "-2", "+a", "1", "NA", 'a,"b"', "каша"]
    write_csv(tmp_path / "out.csv", ["=cmd.jpg"], [found(*[(name, BOX, -0.5) for name in names])])
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        assert next(file) == "image,class,score,x1,y1,x2,y2\n"
        table = list(csv.reader(file, quoting=csv.QUOTE_NONNUMERIC))
    assert table[0] == ["'=cmd.jpg", "'=1+1", -0.5, *BOX]
    assert [row[1] for row in table[1:]] == ["'@x", "'-2", "'+a", *names[4:]]


@pytest.mark.parametrize(
    "write", [write_csv, partial(write_coco, classes=["cat"]), partial(write_voc, classes=["cat"])]
)
def test_a_write_that_fails_halfway_leaves_the_earlier_file(tmp_path, write):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    write(tmp_path / "out", ["a"], [found(("cat", BOX, 0.5))])
    earlier = files()
    with pytest.raises(ValueError, match="shorter"):
        write(tmp_path / "out", ["b", "c"], [found(("cat", BOX, 0.25))])
    assert files() == earlier != {}


def test_an_unwritable_path_is_named(tmp_path):
    with pytest.raises(RcnnError, match="Cannot write"):
        write_csv(tmp_path, [], [])


@pytest.mark.parametrize(
    "name", ["cat.txt", "det_val_cat.txt", "comp3_det_test_cat.TXT", "comp4_9f-3a_det_test_cat.txt"]
)
def test_voc_files_as_other_tools_write_them(tmp_path, name):
    text = "\ufeff8 .5 11 21 30 50\r\n\r\nC:\\in\\My Cat.JPG\t5e-1  11 21 30 50 \r\nold 1 1 1 2 2"
    (tmp_path / name).write_bytes(text.encode())
    (tmp_path / f"._{name}").write_bytes(b"\xff")
    for path in (tmp_path, tmp_path / name):
        assert rows(read(path).detections) == rows([found(("cat", BOX, 0.5))] * 2)
        assert read(path).notes == ("Detections on images of other splits, left out: 1.",)


def test_coco_ids_are_the_datasets_own_and_the_splits_image_wins(tmp_path):
    dataset = dataset_of(
        [sample(id="8", image_id=0), sample(id="b", image_id=8)],
        [sample(id="a", image_id=8)],
        category_ids={"unused": 0, "dog": 1, "cat": 5},
    )
    results = read(coco_file(tmp_path, RECORD, RECORD | {"image_id": 0.0, "category_id": "0"}), dataset)
    assert rows(results.detections) == rows([found(("unused", BOX, 0.5)), found(("dog", BOX, 0.5))])
    assert (results.classes, results.notes) == (("unused", "dog", "cat"), ())


def test_coco_results_against_a_dataset_without_ids(tmp_path):
    results = read(coco_file(tmp_path, RECORD, RECORD | {"image_id": "my cat", "category_id": 2}))
    assert rows(results.detections) == rows([found(("cat", BOX, 0.5)), found(("dog", BOX, 0.5))])
    assert "from 1" in results.notes[0]
    assert rows(read(coco_file(tmp_path)).detections) == [[], []]


def test_all_bad_voc_rows_are_listed_at_once(tmp_path):
    lines = ["8 1 1 1 5", "8 0,5 1 1 5 5", "8 nan 1 1 5 5", "8 1 9 9 5 5", "who 1 1 1 5 5", "who 1 1 1 5 5"]
    (tmp_path / "cat.txt").write_text("\n".join(lines))
    (tmp_path / "comp4_det_val_cat.txt").touch()
    with pytest.raises(RcnnError) as error:
        read(tmp_path)
    expected = [
        "already has the file cat.txt",
        "line 1: a row should be",
        "line 2: a score or coordinate should be a number such as 0.5, not '0,5'",
        "line 3: a score or coordinate is NaN",
        "line 4: the box is reversed",
        "line 5 and 1 more: the dataset has no image 'who'",
    ]
    for line, part in zip(str(error.value).splitlines()[1:], expected, strict=True):
        assert part in line


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score": None}, "record 1: a detection should have"),
        ({"score": True}, "should be a number"),
        ({"score": 1e300}, "huge"),
        ({"bbox": [1, 2, 3]}, "bbox should be"),
        ({"bbox": [1, 2, -3, 4]}, "reversed"),
        ({"image_id": [9]}, "no image"),
        ({"category_id": 0}, "no category_id 0, only 1 = cat, 2 = dog"),
        ({"image_id": "old"}, "another split"),
    ],
)
def test_bad_coco_records(tmp_path, change, message):
    with pytest.raises(RcnnError, match=message):
        read(coco_file(tmp_path, RECORD | change))


def test_an_ambiguous_image_is_not_guessed(tmp_path):
    with pytest.raises(RcnnError, match="could be a/x or b/x"):
        read(
            coco_file(tmp_path, RECORD | {"image_id": "x"}), dataset_of([sample(id="a/x"), sample(id="b/x")])
        )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", b"[{", "valid JSON"),
        ("a.json", b"[" * 10**5, "valid JSON"),
        ("a.json", b'{"images": []}', "should be a list"),
        ("cat.txt", b"\xff\xfe8\0", "not UTF-8"),
        ("gone.json", None, "Cannot read"),
        ("", None, "no .txt files"),
    ],
    ids=range(6),
)
def test_unreadable_files(tmp_path, name, content, message):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(RcnnError, match=message):
        read(tmp_path / name)
