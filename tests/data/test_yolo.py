import pytest
from data.folders import CAT, IMAGE, YOLO_CAT, contents, objects, read, refusal


def pairs(*images):
    labels = {image.replace("images", "labels").replace(".jpg", ".txt"): YOLO_CAT for image in images}
    return dict.fromkeys(images, IMAGE) | labels


ONE = pairs("images/a.jpg") | {"classes.txt": "cat\n"}
LAYOUTS = {
    "Ultralytics": pairs("images/train/a.jpg", "images/val/b.jpg")
    | {"pets.yaml": "path: ../datasets/pets\ntrain: images/train\nval: images/val\ntest:\nnames:\n  0: cat"},
    "Roboflow": pairs("train/images/a.jpg", "valid/images/b.jpg")
    | {
        "data.yaml": "train: ../train/images\nval: ../valid/images\nnames: ['cat']",
        "README.roboflow.txt": "Hi",
    },
    "paths in another case": pairs("one/images/a.jpg", "two/images/b.jpg")
    | {"data.yaml": "train: One/Images\nval: TWO/images\nnames: [cat]"},
    "stale paths": pairs("one/images/a.jpg", "two/images/b.jpg")
    | {"data.yaml": "train: [/home/x/one/images/]\nval: C:\\x\\two\\images\nnames: [cat]"},
    "Ultralytics with its data in a subfolder": pairs("pets/images/one/a.jpg", "pets/images/two/b.jpg")
    | {"pets.yaml": "path: ../datasets/pets\ntrain: images/one\nval: images/two\nnames: [cat]"},
    "Roboflow Darknet": pairs("train/a.jpg", "valid/b.jpg")
    | {"train/_darknet.labels": "cat", "valid/_darknet.labels": "cat"},
    "CVAT": pairs("obj_Train_data/a.jpg", "obj_Validation_data/b.jpg")
    | {
        "obj.names": "cat\n",
        "obj.data": "classes = 1\nTrain = data/Train.txt\nValidation = data/Validation.txt\n",
        "Train.txt": "data/obj_Train_data/a.jpg\n",
        "Validation.txt": "data/obj_Validation_data/b.jpg\n",
    },
    "Darknet": pairs("obj/a.jpg", "obj/b.jpg")
    | {
        "obj.names": "cat",
        "train.txt": "data/obj/a.jpg",
        "valid.txt": "data/obj/b.jpg",
    },
    "CVAT Ultralytics": pairs("images/Train/a.jpg", "images/Validation/b.jpg")
    | {
        "data.yaml": "Train: Train.txt\nValidation: Validation.txt\nnames: {0: cat}\npath: .",
        "Train.txt": "data/images/Train/a.jpg",
        "Validation.txt": "data/images/Validation/b.jpg",
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tmp_path, layout):
    dataset = read(tmp_path, LAYOUTS[layout])
    assert (dataset.format, dataset.notes) == ("yolo", ())
    assert contents(dataset) == {"train": {"a": CAT}, "val": {"b": CAT}}


@pytest.mark.parametrize(
    "files",
    [
        ONE | {"notes.json": {"categories": [{"id": 0, "name": "cat"}], "info": {}}},
        pairs("a.jpg") | {"classes.txt": "\ufeffcat\r\n\r\n", "notes.txt": "Labelled in March"},
        pairs("images/a.jpg") | {"labels/classes.txt": "cat"},
    ],
    ids=["Label Studio", "LabelImg", "LabelImg with a save folder"],
)
def test_layouts_without_splits(tmp_path, files):
    assert contents(read(tmp_path, files)) == {"all": {"a": CAT}}


@pytest.mark.parametrize(
    "row",
    [
        "\ufeff0 0.3 0.5 0.4 0.5\r\n\r\n",
        "0.0\t3e-1\t.5  0.4 0.5 ",
        "0 0.3 0.5 0.4 0.5 12",
        "0 0.1 0.25 0.5 0.4 0.3 0.75",
        "0 0.1 0.25 0.5 0.25 0.5 0.75 0.1 0.75",
    ],
)
def test_boxes_and_polygons(tmp_path, row):
    assert objects(read(tmp_path, ONE | {"labels/a.txt": row}).samples[0]) == CAT


@pytest.mark.parametrize(
    ("points", "files"),
    [
        ("0.2 0.3 0.4 0.4", {"data.yaml": "kpt_shape: [2, 2]\nnames: [cat]"}),
        ("0.2 0.3 2", {}),
        ("0.2 0.3 2 0.0 0.0 0", {}),
        ("0.0 0.0 0 0.0 0.0 0", {}),
    ],
)
def test_keypoints_are_no_polygon(tmp_path, points, files):
    files = ONE | files | {"labels/a.txt": f"0 0.3 0.5 0.4 0.5 {points}"}
    assert objects(read(tmp_path, files).samples[0]) == CAT


def test_a_polygon_along_the_border_is_no_keypoints(tmp_path):
    (sample,) = read(tmp_path, ONE | {"labels/a.txt": "0 0.1 0.2 0.5 0.1 1 0.5 1 1 0.1 1"}).samples
    assert objects(sample) == [("cat", [10, 8, 100, 80])]


@pytest.mark.parametrize(("dog", "cat"), [("1", 0), ("3", "7")])
def test_label_studio_s_own_numbers_hold_over_the_order_of_its_list(tmp_path, dog, cat):
    files = {
        "classes.txt": "dog\ncat\n",
        "notes.json": {"categories": [{"id": dog, "name": "dog"}, {"id": cat, "name": "cat"}]},
        "labels/a.txt": f"{cat} 0.3 0.5 0.4 0.5\n",
    }
    assert objects(read(tmp_path, ONE | files).samples[0]) == CAT


@pytest.mark.parametrize(
    ("place", "names"),
    [
        ("obj_{}_data", {"obj.names": "cat\n"}),
        ("images/{}", {"data.yaml": "day: day.txt\nnames:\n  0: cat\nnight: night.txt\npath: .\n"}),
    ],
)
def test_cvat_s_subsets_have_any_name_and_may_repeat_a_frame_s(tmp_path, place, names):
    images = {subset: f"{place.format(subset)}/frame.jpg" for subset in ("day", "night")}
    lists = {f"{subset}.txt": f"data/{image}\n" for subset, image in images.items()}
    dataset = read(tmp_path, pairs(*images.values()) | lists | names)
    assert {name: sample.path for name, (sample,) in dataset.splits.items()} == {
        subset: tmp_path / image for subset, image in images.items()
    }
    assert dataset.notes == ()


def test_a_value_just_over_one_is_clipped(tmp_path):
    (sample,) = read(tmp_path, ONE | {"labels/a.txt": "0 0.5 0.5 1.0025 0.5"}).samples
    assert objects(sample) == [("cat", [0, 20, 100, 60])]


def test_class_names_stay_text(tmp_path):
    names = ["1", "no", "NA", "null", "007", "1.50", "кошка", "it's $5"]
    rows = "".join(f"{index} 0.3 0.5 0.4 0.5\n" for index in range(len(names)))
    config = "names:\n" + "".join(f"  - {name}\n" for name in names)
    assert (
        read(tmp_path, ONE | {"labels/a.txt": rows, "data.yaml": config}).samples[0].labels.tolist() == names
    )


def test_without_names_the_numbers_serve(tmp_path):
    dataset = read(tmp_path, pairs("a.jpg"))
    assert dataset.classes == ("0",)
    assert "numbers name the classes" in dataset.notes[0]


def test_a_missing_or_empty_label_is_background_and_a_missing_image_is_named(tmp_path):
    files = {"images/b.jpg": IMAGE, "images/c.jpg": IMAGE, "labels/c.txt": "", "labels/lost.txt": YOLO_CAT}
    dataset = read(tmp_path, ONE | files)
    assert contents(dataset) == {"all": {"a": CAT, "b": [], "c": []}}
    assert "Annotations whose image is missing, left out (1): labels/lost.txt" in dataset.notes


def test_a_split_that_was_not_exported_takes_no_other_s_images(tmp_path):
    dataset = read(tmp_path, ONE | {"data.yaml": "train: images\ntest: ../test/images\nnames: [cat]"})
    assert contents(dataset) == {"train": {"a": CAT}}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"labels/a.txt": "\n0 30 40 40 40"}, "labels/a.txt, line 2: coordinates should be fractions"),
        ({"labels/a.txt": "0 nan 0.5 0.4 0.5"}, "not nan"),
        ({"labels/a.txt": "0 0.3 0.5 -0.4 0.5"}, "is reversed"),
        ({"labels/a.txt": "0 1.5 0.5 0.2 0.5"}, "lies outside the 100x80 image"),
        ({"labels/a.txt": "0 0,3 0,5 0,4 0,5"}, "not '0,3'"),
        ({"labels/a.txt": "0 0.3 0.5 0.4 0.5 0.93"}, "labels/a.txt, line 1: ends in a score, 0.93"),
        ({"labels/a.txt": "0 0.1 0.25 0.5 0.4 0.3 0.75 0.93"}, "holds predictions"),
        (
            {"labels/a.txt": "0 .3 .5 .4 .5 .2 .3 .9", "data.yaml": "kpt_shape: [1, 2]\nnames: [cat]"},
            "holds predictions",
        ),
        (
            {"images/b.jpg": IMAGE, "labels/b.txt": "0 0.3 0.5 0.4 0.5 1.0"},
            "labels/b.txt, line 1: ends in a score",
        ),
        ({"labels/a.txt": "Car 0.0 0 -1.5 10 20 50 60"}, "as KITTI and DOTA labels do"),
        ({"labels/a.txt": "0 0.3 0.5"}, "not 3 values"),
        ({"labels/a.txt": "1 0.3 0.5 0.4 0.5"}, "class 1 has no name"),
        ({"labels/a.txt": "0.5 0.3 0.5 0.4 0.5"}, "whole number"),
        ({"labels/a.txt": YOLO_CAT.encode("utf-16")}, "labels/a.txt: not UTF-8"),
        ({"classes.txt": "café".encode("cp1252")}, "classes.txt: not UTF-8"),
        ({"classes.txt": "cat\n\ndog"}, "classes.txt, line 2: blank"),
        ({"labels/classes.txt": "dog"}, "lists other classes than"),
        ({"notes.json": {"categories": [{"id": "0"}, {"id": 0}]}}, "notes.json: two classes have one id"),
        ({"data.yaml": "names: [cat"}, "data.yaml: not valid YAML"),
        ({"data.yaml": "names: cat"}, "data.yaml: names should be a list"),
        ({"data.yaml": "names: [cat]", "other.yaml": "names: [dog]"}, "lists other classes than"),
    ],
)
def test_problems_name_the_file_and_the_cause(tmp_path, files, message):
    assert message in refusal(tmp_path, ONE | files)
