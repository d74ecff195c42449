"""What holds for every format: recognising it, pairing files, and the list of files that matter."""

import json
import subprocess
import sys
import tracemalloc

import pytest
from data.folders import CAT, IMAGE, YOLO_CAT, coco, contents, read, refusal, voc, voc_object, write
from PIL import Image

from rcnn.data.files import dataset_files
from rcnn.data.reading import read_dataset
from rcnn.data.splits import choose_splits
from rcnn.data.summary import check_dataset, summarise, summary_text
from rcnn.errors import RcnnError
from rcnn.params.dataset import DatasetParams
from rcnn.report.drawing_files import write_drawing


def labelled(kind, *images):
    """The images, each with one cat, and their annotations beside them."""
    files = dict.fromkeys(images, IMAGE)
    if kind == "coco":
        return files | {"x.json": coco(*images)}
    if kind == "voc":
        return files | {image[:-3] + "xml": voc() for image in images}
    return files | {image[:-3] + "txt": YOLO_CAT for image in images} | {"classes.txt": "cat"}


every_format = pytest.mark.parametrize("kind", ["voc", "coco", "yolo"])


@every_format
def test_odd_paths_work_and_samples_are_sorted(tmp_path, kind):
    names = ["z.v1", "фото 1", "it's $HOME", "caf\u00e9 [2]"]
    dataset = read(tmp_path / 'my "données"', labelled(kind, *(f"{name}.JPG" for name in names)))
    assert dataset.format == kind
    assert [sample.id for sample in dataset.splits["all"]] == sorted(names)


@every_format
def test_namesakes_in_two_folders_stay_apart(tmp_path, kind):
    dataset = read(tmp_path, labelled(kind, "train/1.jpg", "train/2.jpg", "valid/1.jpg"))
    assert contents(dataset) == {"train": {"2": CAT, "train/1": CAT}, "val": {"valid/1": CAT}}
    assert dataset.splits["val"][0].path == tmp_path / "valid/1.jpg"


@every_format
@pytest.mark.parametrize("other", ["valid", "batch2"])
def test_a_label_never_takes_a_namesake_of_its_missing_image(tmp_path, kind, other):
    files = labelled(kind, "train/1.jpg", f"{other}/1.jpg")
    del files[f"{other}/1.jpg"]
    dataset = read(tmp_path, files)
    assert [sample.path for sample in dataset.samples] == [tmp_path / "train/1.jpg"]
    assert any(f"missing, left out (1): {other}/1." in note for note in dataset.notes)


def test_accents_match_however_they_are_encoded(tmp_path):
    xml = voc(voc_object(name="cafe\u0301"), voc_object(name="caf\u00e9"))
    assert read(tmp_path, {"e\u0301.jpg": IMAGE, "\u00e9.xml": xml}).classes == ("caf\u00e9",)


def test_a_stray_file_does_not_decide_the_format(tmp_path):
    assert read(tmp_path, labelled("yolo", "a.jpg", "b.jpg", "c.jpg") | {"a.xml": voc()}).format == "yolo"


@every_format
def test_results_saved_in_the_folder_change_nothing(tmp_path, kind):
    before = read(tmp_path, labelled(kind, "a.jpg", "b.jpg"))
    files = dataset_files(tmp_path)
    results = {
        "model.safetensors": b"",
        "metrics.json": {"map": 0.5, "images": 2},
        "detections.json": [{"image_id": 0}],
        "params.yaml": "svm: {c: 1}",
        "report/report.html": "",
        "report/figures/a.png": IMAGE,
        "out/comp4_det_test_cat.txt": "a 0.5 1 1 5 5",
        ".rcnn/a.jpg": IMAGE,
        "found.csv": "\ufeffimage,class,score,x1,y1,x2,y2\na.jpg,cat,0.9,10,20,50,60",
    }
    after = read(tmp_path, results)
    assert dataset_files(tmp_path) == files == sorted(labelled(kind, "a.jpg", "b.jpg"))
    assert (contents(after), after.notes) == (contents(before), before.notes)


@every_format
def test_drawn_copies_do_not_replace_the_images(tmp_path, kind):
    dataset = read(tmp_path, labelled(kind, "a.jpg") | {"drawn/a.jpg": IMAGE})
    assert [sample.path for sample in dataset.samples] == [tmp_path / "a.jpg"]


@pytest.mark.parametrize(
    ("photo", "drawing"), [("a.jpg", "out/a.jpg"), ("a.png", "out/a.png"), ("a.tif", "a.tif.png")]
)
def test_our_drawings_among_the_images_are_no_background(tmp_path, photo, drawing):
    write(tmp_path, {f"images/{photo}": IMAGE, "labels/a.txt": YOLO_CAT, f"images/empty/{photo}": IMAGE})
    before = dataset_files(tmp_path)
    write_drawing(tmp_path / "images" / drawing, Image.new("RGB", (100, 80)))
    assert dataset_files(tmp_path) == before
    assert [len(sample.boxes) for sample in read_dataset(tmp_path).samples] == [0, 1]


@pytest.mark.parametrize(
    ("file", "label"), [("c.xml", voc()), ("c.json", coco("c.jpg"))], ids=["VOC", "COCO"]
)
def test_an_image_labelled_in_a_second_format_is_no_background(tmp_path, file, label):
    error = refusal(tmp_path, labelled("yolo", "a.jpg", "b.jpg") | {"c.jpg": IMAGE, file: label})
    assert f"c.jpg: labelled only in {file}" in error


def test_classes_that_differ_only_in_case_are_named(tmp_path):
    xml = voc(*(voc_object(name=name) for name in ("cat", "Cat", "dog")))
    dataset = read(tmp_path, {"a.jpg": IMAGE, "a.xml": xml})
    assert dataset.classes == ("Cat", "cat", "dog")
    assert dataset.notes == ("Classes that differ only in case, kept apart (2): Cat, cat",)


@every_format
def test_reading_takes_little_memory_for_each_image(tmp_path, kind):
    read(tmp_path, labelled(kind, *(f"{index}.jpg" for index in range(300))))  # Pillow loads its plugins
    tracemalloc.start()
    try:
        read_dataset(tmp_path)
        assert tracemalloc.get_traced_memory()[1] < 300 * 3000
    finally:
        tracemalloc.stop()


def test_linked_folders_are_followed_once(tmp_path):
    write(tmp_path, {"elsewhere/a.jpg": IMAGE, "set/a.xml": voc()})
    (tmp_path / "set/images").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/loop").symlink_to(tmp_path / "set")
    assert dataset_files(tmp_path / "set") == ["a.xml", "images/a.jpg"]


def test_what_is_no_dataset_says_so(tmp_path):
    assert "1 images and no annotations" in refusal(tmp_path, {"a.jpg": IMAGE})
    assert "annotations.xml" in refusal(tmp_path, {"annotations.xml": "<annotations/>"})
    for name, message in [("absent", "does not exist"), ("a.jpg", "is a file")]:
        with pytest.raises(RcnnError, match=message):
            read_dataset(tmp_path / name)


def test_checking_finds_a_truncated_image_along_with_the_rest(tmp_path):
    assert len(read(tmp_path, labelled("voc", "a.jpg", "b.jpg") | {"a.jpg": IMAGE[:-60]}).samples) == 2
    with pytest.raises(RcnnError, match=r"(?s)a\.jpg: image file is truncated.*b\.xml, object 1"):
        check_dataset(write(tmp_path, {"b.xml": voc(voc_object((9, 9, 1, 1)))}))


def test_the_summary(tmp_path):
    dogs = voc(voc_object((1, 1, 10, 10), "dog"), voc_object(name="dog", extra="<difficult>1</difficult>"))
    summary = summarise(
        read(
            tmp_path,
            labelled("voc", "train/a.jpg", "train/b.jpg", "test/c.jpg")
            | {"train/b.xml": dogs, "test/c.jpg": IMAGE + b"other"},
        )
    )
    assert json.loads(json.dumps(summary)) == summary
    assert [summary[key] for key in ("images", "objects", "difficult", "classes")] == [
        3,
        3,
        1,
        ["cat", "dog"],
    ]
    assert summary["per_class"]["dog"] == {"images": 1, "objects": 1, "difficult": 1}
    assert summary["splits"]["test"] == {"images": 1, "objects": 1, "difficult": 0}
    assert summary["sizes"]["box_side"] == {"min": 10, "median": 40, "max": 40}
    assert "training uses 'train' and tests on 'test'" in summary_text(summary)


def test_the_summary_shows_a_leak_between_splits(tmp_path):
    summary = summarise(read(tmp_path, labelled("voc", "a.jpg") | {"train.txt": "a", "val.txt": "a"}))
    assert "Problem: Images in both" in summary_text(summary)


@pytest.mark.parametrize(
    ("modules", "heavy"),
    [
        ("rcnn.data.files, rcnn.data.downloads", "numpy PIL pooch"),
        ("rcnn.data.summary", "torch cv2 scipy numba"),
    ],
)
def test_imports_stay_light(modules, heavy):
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert set(heavy.split()).isdisjoint(loaded.split())


def test_copies_of_a_file_stay_on_one_side_of_the_holdout(tmp_path):
    names = [f"{photo}{copy}.jpg" for photo in "abcdefgh" for copy in "123"]
    dataset = read(tmp_path, labelled("voc", *names) | {name: IMAGE + name[0].encode() for name in names})
    splits = choose_splits(dataset, DatasetParams(holdout=0.5))
    train, test = ({sample.id[0] for sample in side} for side in (splits.train, splits.test))
    assert train and test and not train & test


@every_format
def test_a_repeated_box_is_one_object(tmp_path, kind):
    twice = coco("a.jpg")
    twice["annotations"] *= 2
    repeat = {
        "voc": {"a.xml": voc(voc_object() * 2)},
        "coco": {"x.json": twice},
        "yolo": {"a.txt": YOLO_CAT * 2},
    }
    dataset = read(tmp_path, labelled(kind, "a.jpg") | repeat[kind])
    assert contents(dataset) == {"all": {"a": CAT}}
    assert "counted once (1)" in dataset.notes[0]


def test_a_label_without_its_image_is_not_counted_as_unlisted(tmp_path):
    files = labelled("yolo", "a.jpg", "b.jpg") | {"lost.txt": YOLO_CAT, "train.txt": "a.jpg"}
    assert "Images in no split, kept as 'unlisted' (1): b.jpg" in read(tmp_path, files).notes


@pytest.mark.parametrize("name", ["b.jpg", "b.txt", "more"])
def test_a_dangling_link_is_named(tmp_path, name):
    (tmp_path / name).symlink_to("gone")
    assert f"links that lead nowhere (1): {name}" in refusal(tmp_path, labelled("yolo", "a.jpg"))


def test_heic_is_refused_until_it_is_converted(tmp_path):
    message = refusal(
        tmp_path, labelled("yolo", "a.jpg") | {"b.HEIC": b"\0\0\0\x18ftypheic", "b.txt": YOLO_CAT}
    )
    assert "b.HEIC" in message and "Convert HEIC" in message
    assert contents(read(tmp_path, {"b.jpg": IMAGE})) == {"all": {"a": CAT, "b": CAT}}


@pytest.mark.parametrize(
    ("name", "content", "remedy"),
    [
        ("regions.json", {"a": {"regions": [{"shape_attributes": {}}]}}, "(VIA) files; export them as COCO"),
        ("tasks.json", [{"annotations": [{"result": [{"from_name": "a"}]}]}], "Label Studio's own JSON"),
        ("train.tfrecord", b"\1", "another format"),
        ("labels.xlsx", b"PK", "save them as CSV"),
        ("export.zip", b"PK", "unpack them"),
        ("found.csv", "image,class,score,x1,y1,x2,y2\na.jpg,cat,0.9,10,20,50,60", "Predictions"),
    ],
)
def test_another_format_is_named_with_its_remedy(tmp_path, name, content, remedy):
    last_line = refusal(tmp_path, {"a.jpg": IMAGE, name: content}).splitlines()[-1]
    assert remedy in last_line and last_line.endswith(name)
