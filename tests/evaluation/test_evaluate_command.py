"""`rcnn evaluate --detections`, on datasets and results as other tools write them."""

import json
from pathlib import Path

import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from rcnn.cli import main

IMAGES = ("a", "b", "c")  # 200x100
BOXES = {"washer": [20, 20, 10, 10], "bolt": [100, 50, 60, 40]}  # x, y, width, height; not in sorted order


@pytest.fixture
def score(tmp_path, monkeypatch, capsys):
    """Writes a text, a JSON value or a folder of texts, and scores it against `data`."""
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    for shade, name in enumerate(IMAGES):
        Image.new("RGB", (200, 100), shade).save(f"data/{name}.png")

    def run(name, content):
        if Path(name).suffix:
            Path(name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        else:
            Path(name).mkdir()
            for stem, text in content.items():
                Path(name, f"{stem}.txt").write_text(text)
        main(["evaluate", "data", "--detections", name, "--json"])
        return json.loads(capsys.readouterr().out)

    return run


def yolo_set():
    Path("data/classes.txt").write_text("washer\nbolt\n")
    for name in IMAGES:
        Path(f"data/{name}.txt").write_text("0 0.125 0.25 0.05 0.1\n1 0.65 0.7 0.3 0.4\n")


def voc_set():
    objects = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin>"
        f"<xmax>{x + width}</xmax><ymax>{y + height}</ymax></bndbox></object>"
        for name, (x, y, width, height) in BOXES.items()
    )
    for name in IMAGES:
        Path(f"data/{name}.xml").write_text(f"<annotation>{objects}</annotation>")


def coco_set(ids=(3, 17), boxes=BOXES, images=IMAGES, file="annotations.json"):
    annotations = [
        {"image_id": image, "category_id": key, "bbox": box, "area": 1, "iscrowd": 0}
        for image in images
        for key, box in zip(ids, boxes.values(), strict=True)
    ]
    document = {
        "images": [{"id": name, "file_name": f"{name}.png", "width": 200, "height": 100} for name in images],
        "categories": [{"id": key, "name": name} for key, name in zip(ids, boxes, strict=True)],
        "annotations": [{"id": key, **record} for key, record in enumerate(annotations, start=1)],
    }
    Path("data", file).write_text(json.dumps(document))
    return document


def records(ids, boxes=BOXES, images=IMAGES):
    return [
        {"image_id": image, "category_id": key, "bbox": box, "score": 0.9}
        for image in images
        for key, box in zip(ids, boxes.values(), strict=True)
    ]


def assert_perfect(metrics, *notes):
    assert (metrics["map"], metrics["coco_ap"]) == (1, 1)
    for note, part in zip(metrics["notes"], notes, strict=True):
        assert part in note


@pytest.mark.parametrize(("write", "ids"), [(yolo_set, (1, 2)), (coco_set, (3, 17))])
def test_unnamed_ids_follow_the_datasets_own_order_and_numbering(score, write, ids):
    write()
    metrics = score("found.json", records(ids))
    assert_perfect(metrics)
    assert list(metrics["ap"]) == ["washer", "bolt"]


def test_a_dataset_without_numbers_is_counted_by_name(score):
    voc_set()
    assert_perfect(score("found.json", records((2, 1))), "1 = bolt, 2 = washer")


def two_numberings():
    coco_set((1, 2), images=IMAGES[:1], file="a.json")
    coco_set((2, 1), images=IMAGES[1:], file="b.json")


@pytest.mark.parametrize(
    ("write", "ids"), [(voc_set, (1, 2)), (yolo_set, (0, 1)), (coco_set, (2, 3)), (two_numberings, (2, 1))]
)
def test_an_uncertain_numbering_that_the_boxes_contradict_is_refused(score, write, ids):
    write()
    with pytest.raises(SystemExit, match=r"do not fit category_id.*category_name"):
        score("found.json", records(ids))


def test_a_stated_numbering_holds_against_the_boxes_with_a_note(score):
    yolo_set()
    metrics = score("found.json", records((2, 1)))
    assert metrics["map"] == 0 and "do not fit" in metrics["notes"][0]


@pytest.mark.parametrize(("extra", "name"), [({"category_name": "spring"}, "spring"), ({}, "category_id 3")])
def test_a_class_that_the_dataset_lacks_is_left_out(score, extra, name):
    yolo_set()
    stranger = {"image_id": "a", "category_id": 3, "bbox": [0, 0, 9, 9], "score": 1} | extra
    assert_perfect(score("found.json", [*records((1, 2)), stranger]), f"left out (1): {name}")
    with pytest.raises(SystemExit, match=f"none of the classes.*{name}"):
        score("found.json", [stranger])


def test_results_inside_a_coco_object_use_its_own_names(score):
    yolo_set()
    document = {
        "images": [{"id": key, "file_name": f"in/{name}.png"} for key, name in enumerate(IMAGES)],
        "categories": [{"id": 2, "name": "Washer"}, {"id": 1, "name": "bolt"}],
        "annotations": records((2, 1), images=range(3)),
    }
    assert_perfect(score("found.json", document))
    assert_perfect(score("found.json", {"predictions": records((1, 2))}))


def test_labels_are_not_taken_for_results(score):
    with pytest.raises(SystemExit, match=r"should have .* score"):
        score("found.json", coco_set())


@pytest.mark.parametrize(
    "text",
    [
        "washer 0.9 20 20 29 29\nbolt 0.9 100 50 159 89\n",
        "0 0.9 20 20 29 29\n1 0.9 100 50 159 89\n",
        "0 0.125 0.25 0.05 0.1 0.9\n1 0.65 0.7 0.3 0.4 0.9\n",
    ],
)
def test_one_file_an_image(score, text):
    yolo_set()
    assert_perfect(score("found", dict.fromkeys(IMAGES, text)))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a": "0 0.125 0.25 0.05 0.1"}, "a.txt line 1: a row should be CLASS SCORE"),
        ({"a": "washer 0.9 20 20 10 10"}, "reversed; a row should be"),
        ({"a": "0 0.9 0.125 0.25 0.5 0.1"}, "leaves the image"),
        ({"a": "0 0.125 0.25 0.05 0.1 0.9"}, "class index is ambiguous"),
        ({"a": "", "a.png": ""}, "the image already has the file"),
        ({"a": "", "who": ""}, "who.txt: the dataset has no image"),
        ({"who": ""}, "for each class or for each image"),
        ({"washer": "a 0.9 0.1 0.2 0.15 0.3"}, "fractions"),
    ],
)
def test_text_files_that_would_be_misread_are_refused(score, files, message):
    coco_set()
    with pytest.raises(SystemExit, match=message):
        score("found", files)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("image,class,score,x1,y1,x2,y2\n", '"photos/{0}.png","{1}",0.9,{2},{3},{4},{5}\n'),
        (
            "\ufeffRun 3\r\n\r\nClass;Image;X1;Y1;X2;Y2;Score;\r\n",
            "{1};{0};{2},0;{3};{4};{5};0,9;\r\n;;;\r\n",
        ),
    ],
)
def test_our_csv_also_from_a_spreadsheet(score, header, row):
    yolo_set()
    rows = [row.format(i, name, x, y, x + w, y + h) for i in IMAGES for name, (x, y, w, h) in BOXES.items()]
    assert_perfect(score("found.csv", header + "".join(rows)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,class,x1,y1,x2,y2\n", "should have a header"),
        ("image,class,score,x1,y1,x2,y2\na,bolt,0,9,1,2,30,40\n", "line 2: a row should have 7 cells"),
    ],
)
def test_a_bad_csv_is_refused(score, text, message):
    yolo_set()
    with pytest.raises(SystemExit, match=message):
        score("found.csv", text)


def test_results_for_a_part_of_the_split_say_so(score):
    yolo_set()
    metrics = score("found.json", records((1, 2), images="a"))
    assert metrics["map_all_points"] == pytest.approx(1 / 3)
    assert "only 1 of the 3 images" in metrics["notes"][0]


@pytest.mark.parametrize(("named", "note"), [("ab", "left out (1): c"), ("abc", "scored since")])
def test_a_missing_image_counts_only_if_the_detector_had_it(score, named, note):
    coco_set()
    Path("data/c.png").unlink()
    metrics = score("found.json", records((3, 17), images=named))
    assert_perfect(metrics, note)
    assert metrics["images"] == len(named)


ACROSS = {"washer": [-20, 20, 30, 10], "bolt": [100, 50, 60, 70]}


def test_labels_across_the_border_match_detections_that_cross_it_or_stop_there(score):
    coco_set(boxes=ACROSS)
    for boxes in (ACROSS, {"washer": [0, 20, 10, 10], "bolt": [100, 50, 60, 50]}):
        assert_perfect(
            score("found.json", records((3, 17), boxes)), "cross the border", "Detections are clipped"
        )


def pycocotools_ap():
    truth = COCO("data/annotations.json")
    scorer = COCOeval(truth, truth.loadRes("found.json"), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    return scorer.stats[0]


def test_with_labels_inside_the_border_detections_count_whole_as_in_pycocotools(score):
    coco_set(boxes={"washer": [0, 20, 10, 10], "bolt": [100, 50, 60, 50]})
    ours = score("found.json", records((3, 17), ACROSS))["coco_ap"]
    assert 0 < ours < 1 and ours == pytest.approx(pycocotools_ap())


def test_an_object_marked_ignore_is_not_missed_as_it_is_in_pycocotools(score):
    document = coco_set()
    document["annotations"][0]["ignore"] = 1
    Path("data/annotations.json").write_text(json.dumps(document))
    assert_perfect(score("found.json", records((3, 17))[1:]))
    assert pycocotools_ap() < 1


def test_results_that_a_threshold_has_cut_say_so(score):
    yolo_set()
    *clear, last = records((1, 2))
    (note,) = score("cut.json", clear)["notes"]
    assert "below 0.9" in note and "--threshold 0" in note
    assert score("whole.json", [*clear, last | {"score": 0.01, "bbox": [0, 0, 5, 5]}])["notes"] == []
    assert score("perfect.json", [*clear, last])["notes"] == []
