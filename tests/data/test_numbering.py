import pytest
from data.folders import IMAGE, YOLO_CAT, coco, read, voc


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ({"data.yaml": "names: [zebra, ant, cat]"}, [("zebra", 1), ("ant", 2), ("cat", 3)]),
        ({"data.yaml": "names: {2: cat, 0: zebra}"}, [("zebra", 1), ("cat", 3)]),
        ({}, [("0", 1), ("2", 3)]),
    ],
)
def test_yolo_classes_count_from_one_in_their_own_order(tmp_path, names, expected):
    dataset = read(tmp_path, {"a.jpg": IMAGE, "a.txt": "2 0.5 0.5 0.2 0.2\n" + YOLO_CAT, **names})
    assert list(dataset.category_ids.items()) == expected


def test_coco_keeps_the_first_files_order_and_its_ids(tmp_path):
    categories = [{"id": 7, "name": "zebra"}, {"id": 1, "name": "cat"}]
    train, val = coco("a.jpg") | {"categories": categories}, coco("b.jpg") | {"categories": categories[::-1]}
    val["images"][0]["id"] = val["annotations"][0]["image_id"] = 42
    dataset = read(tmp_path, {"a.jpg": IMAGE, "b.jpg": IMAGE, "train.json": train, "val.json": val})
    assert list(dataset.category_ids.items()) == [("zebra", 7), ("cat", 1)]
    assert [sample.image_id for sample in dataset.samples] == [0, 42]


def test_voc_numbers_nothing(tmp_path):
    dataset = read(tmp_path, {"a.jpg": IMAGE, "a.xml": voc()})
    assert (dataset.category_ids, dataset.samples[0].image_id) == ({}, None)
