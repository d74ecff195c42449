import pytest
from data.folders import CAT, IMAGE, contents, objects, read, refusal


def shape(points=((10, 20), (50, 60)), kind="rectangle", **fields):
    return {"label": "cat", "points": points, "group_id": None, "shape_type": kind, **fields}


def labelme(*shapes, image="a.jpg"):
    return {"shapes": shapes, "imagePath": image, "imageData": None, "imageHeight": 80, "imageWidth": 100}


@pytest.mark.parametrize(
    "shapes",
    [
        [shape()],
        [shape([[50, 20], [10, 60]])],
        [shape([[10, 20], [50, 20], [50, 60], [10, 60]])],
        [shape([[10, 20], [50, 30], [30, 60]], None)],
        [shape([[30, 40], [42, 56]], "circle")],
        [shape([[10, 20], [49, 59]], "mask")],
        [
            shape([[10, 20], [20, 20], [20, 30]], "polygon", group_id=0),
            shape([[40, 50], [50, 50], [50, 60]], "polygon", group_id=0),
        ],
    ],
    ids=["rectangle", "other corner", "four corners", "polygon", "circle", "mask", "two parts"],
)
def test_shapes_become_their_boxes(tmp_path, shapes):
    dataset = read(tmp_path, {"a.jpg": IMAGE, "a.json": labelme(*shapes)})
    assert (dataset.format, contents(dataset), dataset.notes) == ("labelme", {"all": {"a": CAT}}, ())


def test_points_and_lines_are_left_out_and_counted(tmp_path):
    dataset = read(tmp_path, {"a.jpg": IMAGE, "a.json": labelme(shape(kind="line"), shape())})
    assert objects(dataset.samples[0]) == CAT
    assert dataset.notes == ("Points and lines, left out (1): a.json shapes[0]",)


def test_images_elsewhere_and_split_lists(tmp_path):
    files = {"labels/a.json": labelme(shape()), "labels/2.json": labelme(image="..\\images\\b.jpg")}
    files |= {"images/a.jpg": IMAGE, "images/b.jpg": IMAGE, "train.txt": "a", "val.txt": "b"}
    assert contents(read(tmp_path, files)) == {"train": {"a": CAT}, "val": {"b": []}}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (3, "should be an object"),
        (shape([1, 2]), "points should be a list of [x, y]"),
        (shape([[1, 2], [float("nan"), 9], [5, 5]], "polygon"), "not a finite number"),
        (shape(label=None), "has no class name"),
    ],
)
def test_problems_name_the_file_and_the_cause(tmp_path, bad, message):
    error = refusal(tmp_path, {"a.jpg": IMAGE, "a.json": labelme(bad)})
    assert "a.json, shapes[0]" in error and message in error
