import numpy as np
import pytest
from data.folders import CAT, IMAGE, contents, jpeg, objects, read, refusal, voc, voc_object
from PIL import Image

from rcnn.data.images import load_image

PART = (
    "<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></part>"
)
ATTRIBUTE = "<attributes><attribute><name>rotation</name><value>{}</value></attribute></attributes>"
PAIR = {f"JPEGImages/{name}.jpg": IMAGE for name in "ab"} | {
    f"Annotations/{name}.xml": voc() for name in "ab"
}


@pytest.mark.parametrize(
    "xml",
    [
        voc(),
        voc(voc_object(("11.0", " 21 ", "5e1", "60.00"))),
        voc(size=None),
        voc(size=(0, 0)),
        voc(size=("", "")),
        voc(size=(640, 480)),
        voc(filename="C:\\old\\other.png"),
        voc(voc_object(extra=PART)),
        voc(voc_object(extra=ATTRIBUTE.format("0.0"))),
        voc(voc_object(name="\n  cat ", extra="<difficult>Unspecified</difficult>")),
        "\ufeff" + voc(),
        '\n<?xml version="1.0"?>\r\n' + voc(),
        voc().encode("utf-16"),
    ],
    ids=lambda _: "",
)
def test_annotations_as_tools_write_them(tmp_path, xml):
    (sample,) = read(tmp_path, {"a.jpg": IMAGE, "a.xml": xml}).samples
    assert (sample.id, sample.width, sample.height, objects(sample)) == ("a", 100, 80, CAT)
    assert sample.difficult.tolist() == sample.crowd.tolist() == [False]


@pytest.mark.parametrize(
    ("element", "box"),
    [
        (voc_object((0, 0, 50, 60)), [0, 0, 50, 60]),
        (voc_object((11.25, 21.5, 50.75, 60.5)), [10.25, 20.5, 50.75, 60.5]),
        (voc_object((-3, 21, 104, 81)), [0, 20, 100, 80]),
        (voc_object((21, 31, 61, 51), extra=ATTRIBUTE.format(90)), [30, 20, 51, 61]),
    ],
    ids=["zero", "floats", "clipped", "turned in CVAT"],
)
def test_boxes_become_zero_based_and_stay_inside(tmp_path, element, box):
    (sample,) = read(tmp_path, {"a.jpg": IMAGE, "a.xml": voc(element)}).samples
    assert objects(sample) == [("cat", box)]


def test_difficult_objects_are_kept_and_marked(tmp_path):
    xml = voc(voc_object(extra="<difficult>1</difficult>"), voc_object(name="dog"))
    assert read(tmp_path, {"a.jpg": IMAGE, "a.xml": xml}).samples[0].difficult.tolist() == [True, False]


def test_a_box_without_area_is_left_out_and_counted(tmp_path):
    dataset = read(tmp_path, {"a.jpg": IMAGE, "a.xml": voc(voc_object((5, 5, 5, 5)), voc_object())})
    assert objects(dataset.samples[0]) == CAT
    assert dataset.notes == ("Boxes without area, left out (1): a.xml object 1",)


def test_all_problems_are_listed_at_once(tmp_path):
    boxes = [(50, 21, 11, 60), ("nan", 1, 5, 5), (200, 21, 300, 60), ("1,5", 1, 5, 5), ("", 1, 5, 5)]
    files = {
        "a.xml": voc(*map(voc_object, boxes), voc_object(name="")),
        "b.xml": "<annotation>",
        "c.xml": voc(),
    }
    message = refusal(tmp_path, files | {"a.jpg": IMAGE, "b.jpg": IMAGE, "c.jpg": "text"})
    for expected in [
        "has 8 problems",
        "a.xml, object 1: the 'cat' box from (50, 21) to (11, 60) is reversed",
        "a.xml, object 2: the 'cat' box from (nan, 1) to (5, 5) has a value that is not a finite number",
        "a.xml, object 3: the 'cat' box from (200, 21) to (300, 60) lies outside the 100x80 image",
        "a.xml, object 4: <bndbox><xmin> should be a number such as 0.5, not '1,5'",
        "a.xml, object 5: <bndbox><xmin> is missing",
        "has no class name",
        "b.xml: not valid XML",
        "c.jpg: damaged",
    ]:
        assert expected in message


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_made_on_the_stored_pixels_turn_with_them(tmp_path, orientation):
    pixels, exif = np.zeros((80, 100), np.uint8), Image.Exif()
    pixels[10:30, 15:50], exif[0x0112] = 255, orientation
    Image.fromarray(pixels).save(tmp_path / "a.png", exif=exif)
    (sample,) = read(tmp_path, {"a.xml": voc(voc_object((16, 11, 50, 30)))}).samples
    assert (sample.width, sample.height) == (80, 100)
    assert tuple(sample.boxes[0]) == Image.fromarray(load_image(sample.path)).getbbox()


@pytest.mark.parametrize("size", [(80, 100), None])
def test_other_boxes_refer_to_the_upright_image(tmp_path, size):
    (sample,) = read(tmp_path, {"a.jpg": jpeg(orientation=6), "a.xml": voc(size=size)}).samples
    assert (sample.width, sample.height, objects(sample)) == (80, 100, CAT)


@pytest.mark.parametrize(
    "line", ["{}\n", "\ufeff{}\r\n", "\n\n {} \n\n", "{}.jpg", "JPEGImages\\{}.JPG", "{0}\n{0}"]
)
def test_split_lists_as_people_save_them(tmp_path, line):
    lists = {"ImageSets/Main/train.txt": line.format("a"), "ImageSets/Main/valid.txt": line.format("b")}
    clutter = dict.fromkeys([".DS_Store", "Annotations/._a.xml", "__MACOSX/Annotations/a.xml"], b"\0\5")
    dataset = read(tmp_path, PAIR | lists | clutter)
    assert contents(dataset) == {"train": {"a": CAT}, "val": {"b": CAT}}
    assert dataset.notes == ()


def test_the_devkit_s_other_lists_and_masks_are_no_splits(tmp_path):
    files = PAIR | {
        "ImageSets/Main/train.txt": "a\nb",
        "ImageSets/Main/cat_train.txt": "a  1\nb -1",
        "ImageSets/Layout/val.txt": "a",
        "SegmentationClass/a.png": IMAGE,
    }
    dataset = read(tmp_path, {f"VOCdevkit/VOC2007/{name}": content for name, content in files.items()})
    assert (contents(dataset), dataset.notes) == ({"train": {"a": CAT, "b": CAT}}, ())


def test_nothing_is_dropped_silently(tmp_path):
    extra = {
        "Annotations/lost.xml": voc(filename="a.jpg"),
        "JPEGImages/bare.jpg": IMAGE,
        "JPEGImages/new.jpg": IMAGE,
    }
    dataset = read(
        tmp_path, PAIR | extra | {"ImageSets/Main/train.txt": "a\nlost\nbare\nghost", "val.txt": ""}
    )
    assert contents(dataset) == {"train": {"a": CAT, "bare": []}, "unlisted": {"b": CAT}}
    assert set(dataset.notes) == {
        "Annotations whose image is missing, left out (1): Annotations/lost.xml",
        "Empty split lists, ignored (1): val.txt",
        "Images in no split, kept as 'unlisted' (1): JPEGImages/b.jpg",
        "Images without an annotation, left out (1): JPEGImages/new.jpg",
        "Listed images without an annotation, taken as background (1): JPEGImages/bare.jpg",
        "Names in ImageSets/Main/train.txt that match no file, left out (1): ghost",
    }


def test_the_written_name_finds_an_image_that_the_file_s_own_does_not(tmp_path):
    files = {"Annotations/1.xml": voc(filename="photo.jpg"), "images/photo.jpg": IMAGE, "train.txt": "1"}
    assert contents(read(tmp_path, files)) == {"train": {"1": CAT}}


def test_the_written_extension_chooses_between_namesakes(tmp_path):
    files = {"a.jpg": IMAGE, "a.png": IMAGE}
    assert read(tmp_path, files | {"a.xml": voc(filename="a.png")}).samples[0].path.name == "a.png"
    assert "a.xml: could mean a.jpg or a.png" in refusal(tmp_path, {"a.xml": voc()})


def test_an_image_without_objects_is_background(tmp_path):
    (sample,) = read(tmp_path, {"a.jpg": IMAGE, "a.xml": voc("")}).samples
    assert (sample.boxes.shape, sample.boxes.dtype, sample.labels.dtype.kind) == ((0, 4), np.float32, "U")


def test_stated_sizes_stand_in_for_images(tmp_path):
    assert "None of the VOC annotations" in refusal(tmp_path, {"a.xml": voc(), "b.xml": voc(size=None)})
    dataset = read(tmp_path, {}, need_images=False)
    assert (contents(dataset), dataset.samples[0].path) == ({"all": {"a": CAT}}, None)
    assert "b.xml" in dataset.notes[0]


def signed(signature, box):
    return voc(signature, voc_object(box))


LABELIMG = "<path>/x/a.jpg</path><source><database>Unknown</database></source>"
PASCAL = "<source><database>The VOC2007 Database</database></source>"


@pytest.mark.parametrize(
    "signature",
    [
        LABELIMG,
        "<source><database>Unknown</database><annotation>Unknown</annotation></source>",
        "<owner><name>Label Studio</name></owner>",
    ],
    ids=["LabelImg", "CVAT", "Label Studio"],
)
def test_boxes_of_tools_that_count_from_zero_are_not_shifted(tmp_path, signature):
    files = {"a.xml": signed(signature, (10, 20, 50, 60)), "b.xml": voc(), "a.jpg": IMAGE, "b.jpg": IMAGE}
    assert contents(read(tmp_path, files)) == {"all": {"a": CAT, "b": CAT}}


def test_labelimg_s_one_is_the_border(tmp_path):
    (sample,) = read(tmp_path, {"a.xml": signed(LABELIMG, (1, 2, 50, 60)), "a.jpg": IMAGE}).samples
    assert objects(sample) == [("cat", [0, 2, 50, 60])]


def test_roboflow_s_boxes_are_moved_back_and_keep_their_size(tmp_path):
    xml = signed("<source><database>roboflow.ai</database></source>", (11, 21, 51, 61))
    assert objects(read(tmp_path, {"a.xml": xml, "a.jpg": IMAGE}).samples[0]) == CAT


def test_a_zero_shows_the_origin_of_all_files_that_name_no_tool(tmp_path):
    files = {
        "a.xml": voc(voc_object((0, 5, 50, 60))),
        "b.xml": voc(voc_object((10, 20, 50, 60))),
        "c.xml": signed(PASCAL, (11, 21, 50, 60)),
    }
    dataset = read(tmp_path, files, need_images=False)
    assert contents(dataset) == {"all": {"a": [("cat", [0, 5, 50, 60])], "b": CAT, "c": CAT}}
    assert "counted from 0" in dataset.notes[0]


def test_an_empty_placeholder_shows_no_origin(tmp_path):
    files = {"a.xml": voc(voc_object((0, 0, 0, 0)), voc_object()), "a.jpg": IMAGE}
    assert objects(read(tmp_path, files).samples[0]) == CAT


def test_a_repeat_is_difficult_only_if_both_are(tmp_path):
    xml = voc(voc_object(extra="<difficult>1</difficult>"), voc_object())
    assert read(tmp_path, {"a.jpg": IMAGE, "a.xml": xml}).samples[0].difficult.tolist() == [False]


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (voc(voc_object((0.1, 0.25, 0.5, 0.75))), "is in fractions of the image"),
        (
            voc(voc_object((21, 41, 140, 120)), size=(200, 160)),
            "drawn on a 200x160 image, but a.jpg is 100x80",
        ),
        (
            ('<?xml version="1.0" encoding="gb2312"?>' + voc(voc_object(name="猫"))).encode("gb2312"),
            "save it as UTF-8",
        ),
        (voc(voc_object(name="垫圈")).encode("gb2312"), "save it as UTF-8"),
    ],
    ids=["fractions", "shrunk", "declared encoding", "undeclared encoding"],
)
def test_problems_name_the_file_and_the_cause(tmp_path, xml, message):
    error = refusal(tmp_path, {"a.jpg": IMAGE, "a.xml": xml})
    assert "a.xml" in error and message in error
