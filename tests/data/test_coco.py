import json

import pytest
from data.folders import CAT, IMAGE, coco, contents, jpeg, objects, read, refusal

TWO_SPLITS = {"train": {"a": CAT}, "val": {"b": CAT}}
LAYOUTS = {
    "Roboflow": {
        "train/_annotations.coco.json": coco("a.jpg"),
        "valid/_annotations.coco.json": coco("b.jpg"),
        "train/a.jpg": IMAGE,
        "valid/b.jpg": IMAGE,
    },
    "CVAT": {
        "annotations/instances_Train.json": coco("a.jpg", attributes={"occluded": False, "rotation": 0.0}),
        "annotations/instances_Validation.json": coco("b.jpg"),
        "images/Train/a.jpg": IMAGE,
        "images/Validation/b.jpg": IMAGE,
    },
    "COCO itself": {
        "annotations/instances_train2017.json": coco("a.jpg"),
        "annotations/instances_val2017.json": coco("b.jpg"),
        "annotations/person_keypoints_val2017.json": coco("b.jpg"),
        "annotations/captions_val2017.json": {"images": [], "annotations": []},
        "train2017/a.jpg": IMAGE,
        "val2017/b.jpg": IMAGE,
    },
    "split by a script": {
        "cats_train.json": coco("a.jpg"),
        "cats_val.json": coco("b.jpg"),
        "train/a.jpg": IMAGE,
        "train/b.jpg": IMAGE,
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tmp_path, layout):
    dataset = read(tmp_path, LAYOUTS[layout])
    assert (dataset.format, contents(dataset), dataset.notes) == ("coco", TWO_SPLITS, ())


@pytest.mark.parametrize(
    "name", ["images/a.jpg", "images\\a.jpg", "..\\..\\media\\upload\\4\\a.jpg", "/data/A.JPG"]
)
def test_label_studio_s_paths(tmp_path, name):
    assert contents(read(tmp_path, {"result.json": coco(name), "images/a.jpg": IMAGE})) == {"all": {"a": CAT}}


def test_label_studio_s_boxes_are_upright_though_its_size_is_sideways(tmp_path):
    document = coco("images/a.jpg") | {"info": {"contributor": "Label Studio"}}
    dataset = read(tmp_path, {"result.json": document, "images/a.jpg": jpeg(orientation=6)})
    assert (contents(dataset), dataset.samples[0].width, dataset.notes) == ({"all": {"a": CAT}}, 80, ())


def test_label_studio_s_keypoints_are_no_object(tmp_path):
    document = coco("a.jpg") | {"info": {"contributor": "Label Studio"}}
    points = {"keypoints": [15, 25, 2, 30, 40, 2], "bbox": [15, 25, 15, 15]}
    document["annotations"].append(document["annotations"][0] | points)
    assert objects(read(tmp_path, {"result.json": document, "a.jpg": IMAGE}).samples[0]) == CAT


def test_cvat_s_subsets_have_any_name_and_may_repeat_a_frame_s(tmp_path):
    files = {f"annotations/instances_{subset}.json": coco("frame.jpg") for subset in ("day", "night")}
    dataset = read(tmp_path, files | {"images/day/frame.jpg": IMAGE, "images/night/frame.jpg": IMAGE})
    assert contents(dataset) == {"day": {"day/frame": CAT}, "night": {"night/frame": CAT}}


def test_cvat_s_masks_are_objects_and_not_turned_again(tmp_path):
    dataset = read(
        tmp_path,
        {"x.json": coco("a.jpg", iscrowd=1, attributes={"occluded": False, "rotation": 45}), "a.jpg": IMAGE},
    )
    assert objects(dataset.samples[0]) == CAT
    assert dataset.samples[0].difficult.tolist() == dataset.samples[0].crowd.tolist() == [False]
    assert "CVAT marks as crowds" in dataset.notes[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_saved_on_windows(tmp_path, encoding):
    files = {"result.json": json.dumps(coco("a.jpg")).encode(encoding), "a.jpg": IMAGE}
    assert objects(read(tmp_path, files).samples[0]) == CAT


@pytest.mark.parametrize(("cat", "dog"), [(0, 1), (2, 1), (90, 17)])
def test_ids_are_mapped_and_kept(tmp_path, cat, dog):
    document = coco("a.jpg", "b.jpg")
    document["categories"] = [
        {"id": cat, "name": "cat"},
        {"id": 99, "name": "unused"},
        {"id": dog, "name": "dog"},
    ]
    document["images"][0]["id"] = 42
    document["annotations"][0] |= {"image_id": "42", "category_id": dog}
    document["annotations"][1] |= {"category_id": float(cat)}
    dataset = read(tmp_path, {"x.json": document}, need_images=False)
    assert [(s.id, s.image_id, *s.labels) for s in dataset.samples] == [("a", 42, "dog"), ("b", 1, "cat")]
    assert (dataset.classes, dataset.category_ids) == (("cat", "dog"), {"cat": cat, "dog": dog, "unused": 99})
    assert dataset.notes == ("Classes without any object, left out (1): unused",)


@pytest.mark.parametrize("ids", [(0, 1), (1, 2)])
def test_of_two_categories_with_one_name_the_used_one_gives_the_id(tmp_path, ids):
    document = coco("a.jpg") | {"categories": [{"id": key, "name": "cat"} for key in ids]}
    assert read(tmp_path, {"x.json": document, "a.jpg": IMAGE}).category_ids == {"cat": 1}


def test_unprintable_characters_leave_a_class_name(tmp_path):
    document = coco("a.jpg") | {"categories": [{"id": 1, "name": "black\ncat\0\ud800"}]}
    dataset = read(tmp_path, {"x.json": document, "a.jpg": IMAGE})
    assert (dataset.classes, dataset.notes) == (("black cat",), ())


def test_an_export_that_left_an_empty_file_is_reported(tmp_path):
    assert "val.json: not valid JSON" in refusal(
        tmp_path, {"train.json": coco("a.jpg"), "val.json": "", "a.jpg": IMAGE}
    )


def test_a_broken_category_is_one_problem(tmp_path):
    assert "has 1 problem:" in refusal(
        tmp_path, {"x.json": coco("a.jpg", "b.jpg") | {"categories": [{"id": 1}]}}
    )


def test_a_crowd_is_difficult(tmp_path):
    (sample,) = read(tmp_path, {"x.json": coco("a.jpg", iscrowd=1), "a.jpg": IMAGE}).samples
    assert sample.crowd.tolist() == sample.difficult.tolist() == [True]


def test_an_outline_stands_in_for_a_missing_box(tmp_path):
    document = coco("a.jpg", bbox=[], segmentation=[[10, 20, 50, 30, 30, 60]])
    assert objects(read(tmp_path, {"x.json": document, "a.jpg": IMAGE}).samples[0]) == CAT


def test_missing_images_are_named(tmp_path):
    document = coco("a.jpg", "lost.jpg", "empty.jpg")
    document["annotations"][2]["image_id"] = 7
    dataset = read(tmp_path, {"x.json": document, "a.jpg": IMAGE, "empty.jpg": IMAGE})
    assert contents(dataset) == {"all": {"a": CAT, "empty": []}}
    assert dataset.notes == (
        "Objects whose image_id is not among the images, left out (1): x.json annotations[2]",
        "Annotations whose image is missing, left out (1): lost.jpg",
    )


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (
            coco("a.jpg", bbox=[50, 20, -40, 40]),
            "annotations[0]: the 'cat' box from (50, 20) to (10, 60) is reversed",
        ),
        (coco("a.jpg", bbox=[float("nan"), 1, 1, 1]), "not a finite number"),
        (coco("a.jpg", bbox=[1, 2, 3]), "bbox should be [x, y, width, height]"),
        (coco("a.jpg", bbox=[1, 2, None, 4]), "a bbox value is missing"),
        (coco("a.jpg", category_id=5), "its category_id, 5, is not among the categories"),
        (coco("a.jpg", "a.jpg"), "describes a.jpg a second time"),
        (coco("a.jpg") | {"images": [{"id": 0, "file_name": "a.jpg"}] * 2}, "the id 0 is used twice"),
        (coco("a.jpg") | {"images": [3]}, 'images[0]: needs an "id" and a "file_name"'),
        (coco("a.jpg") | {"categories": None}, 'has no "categories" list'),
        (json.dumps(coco("a.jpg"))[:-9], "not valid JSON"),
        ('{"images": ' + "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda _: "",
)
def test_problems_name_the_file_and_the_cause(tmp_path, document, message):
    error = refusal(tmp_path, {"x.json": document, "a.jpg": IMAGE})
    assert message in error
    assert "x.json" in error


def test_labels_given_combined_and_again_by_image_are_read_once(tmp_path):
    files = {"a.jpg": IMAGE, "b.jpg": IMAGE, "a.json": coco("a.jpg"), "b.json": coco("b.jpg")}
    dataset = read(tmp_path, files | {"whole.json": coco("a.jpg", "b.jpg")})
    assert contents(dataset) == {"all": {"a": CAT, "b": CAT}}
    assert [sample.image_id for sample in dataset.samples] == [0, 1]
    assert "read once (2): a.json, b.json" in dataset.notes[0]


def test_two_files_that_disagree_are_one_problem(tmp_path):
    files = {"x.json": coco("a.jpg", "b.jpg"), "y.json": coco("a.jpg", "b.jpg", bbox=[1, 2, 30, 40])}
    message = refusal(tmp_path, files | {"a.jpg": IMAGE, "b.jpg": IMAGE})
    assert "1 problem:\n  x.json and y.json label the same images differently" in message


@pytest.mark.parametrize("box", [[0.1, 0.25, 0.4, 0.5], [0.8, 0.9, 0.4, 0.2]])
def test_fractions_are_refused(tmp_path, box):
    assert "is in fractions of the image" in refusal(
        tmp_path, {"x.json": coco("a.jpg", bbox=box), "a.jpg": IMAGE}
    )


def test_label_studio_s_polygons_on_a_turned_photo_are_refused(tmp_path):
    document = coco("a.jpg", segmentation=[[10, 20, 50, 30, 30, 60]]) | {
        "info": {"contributor": "Label Studio"}
    }
    assert objects(read(tmp_path, {"result.json": document, "a.jpg": IMAGE}).samples[0]) == CAT
    assert "distorts the polygons of a.jpg" in refusal(tmp_path, {"a.jpg": jpeg(orientation=6)})


def test_predictions_are_not_taken_for_labels(tmp_path):
    files = {"a.jpg": IMAGE, "labels.json": coco("a.jpg", score=1.0)}
    assert objects(read(tmp_path, files).samples[0]) == CAT
    error = refusal(tmp_path, {"found_val.json": coco("a.jpg", score=0.7)})
    assert "found_val.json: every annotation has a score" in error
