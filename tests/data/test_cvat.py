import pytest
from data.folders import CAT, IMAGE, contents, read, refusal

BOX = '<box label="cat" occluded="0" xtl="10.00" ytl="20.00" xbr="50.00" ybr="60.00"/>'


def image(shapes=BOX, attributes=""):
    return f'<image id="0" name="a.jpg" width="100" height="80" {attributes}>{shapes}</image>'


def cvat(*elements):
    meta = "<meta><task><labels><label><name>cat</name></label></labels></task></meta>"
    return {"annotations.xml": f"<annotations><version>1.1</version>{meta}{''.join(elements)}</annotations>"}


@pytest.mark.parametrize(
    "shapes",
    [
        BOX,
        '<polygon label="cat" points="10,20;50,30;30,60"/>',
        '<ellipse label="cat" cx="30" cy="40" rx="20" ry="20" rotation="45"/>',
        '<mask label="cat" rle="0, 1600" left="10" top="20" width="40" height="40"/>',
        '<polygon label="cat" points="10,20;20,20;20,30" group_id="1"/>'
        '<polygon label="cat" points="40,50;50,50;50,60" group_id="1"/>',
    ],
    ids=["box", "polygon", "ellipse", "mask", "two parts"],
)
def test_shapes_become_their_boxes(tmp_path, shapes):
    dataset = read(tmp_path, cvat(image(shapes)) | {"images/a.jpg": IMAGE})
    assert (dataset.format, contents(dataset), dataset.notes) == ("cvat", {"all": {"a": CAT}}, ())


def test_a_turned_box_and_a_shape_without_area(tmp_path):
    shapes = '<box label="cat" xtl="20" ytl="30" xbr="60" ybr="50" rotation="90"/><points label="cat" points="1,2"/>'
    dataset = read(tmp_path, cvat(image(shapes)) | {"a.jpg": IMAGE})
    assert contents(dataset) == {"all": {"a": [("cat", [30, 20, 50, 60])]}}
    assert "left out (1): annotations.xml shape 2 of a.jpg" in dataset.notes[0]


def test_a_project_s_subsets_are_splits_and_may_repeat_a_name(tmp_path):
    files = cvat(image(BOX, 'subset="Train"'), image("", 'subset="Validation"'))
    dataset = read(tmp_path, files | {"images/Train/a.jpg": IMAGE, "images/Validation/a.jpg": IMAGE})
    assert contents(dataset) == {"train": {"Train/a": CAT}, "val": {"Validation/a": []}}


@pytest.mark.parametrize(
    ("element", "message"),
    [
        ('<track id="0" label="cat"/>', 'export as "CVAT for images"'),
        (image('<box label="cat"/>'), "shape 1 of a.jpg: xtl is missing"),
        (image('<polygon label="cat" points="1,2;3"/>'), "points should be pairs"),
    ],
)
def test_problems_name_the_file_and_the_cause(tmp_path, element, message):
    error = refusal(tmp_path, cvat(element) | {"a.jpg": IMAGE})
    assert "annotations.xml" in error and message in error
