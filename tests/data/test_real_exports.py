import numpy as np
import pytest

from rcnn.data.reading import read_dataset
from rcnn.data.summary import check_dataset, summarise


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("exports/labelimg_voc_raccoon", [6, 6, "all", "holdout"]),
        ("exports/cvat_voc_food", [18, 72, "default", "holdout"]),
        ("exports/roboflow_voc_vehicles", [12, 31, "train", "val"]),
        ("exports/roboflow_coco_sharks", [10, 60, "train", "val"]),
        ("exports/roboflow_yolo_sharks", [10, 60, "train", "val"]),
        ("bccd", [364, 4886, "trainval", "test"]),
    ],
)
def test_counts_and_default_splits(real_data, name, expected):
    summary = check_dataset(real_data / "data" / name)
    assert [summary[key] for key in ("images", "objects", "train", "test")] == expected


def test_the_voc2007_subset(real_data):
    assert summarise(read_dataset(real_data / "data/voc2007-subset"))["splits"] == {
        "train": {"images": 1000, "objects": 2559, "difficult": 590},
        "val": {"images": 600, "objects": 1467, "difficult": 306},
    }


def test_coco_and_yolo_exports_of_one_set_agree(real_data):
    coco, yolo = (
        read_dataset(real_data / f"data/exports/roboflow_{kind}_sharks") for kind in ("coco", "yolo")
    )
    for first, second in zip(coco.samples, yolo.samples, strict=True):
        assert first.labels.tolist() == second.labels.tolist()
        np.testing.assert_allclose(
            first.boxes / first.width, second.boxes / second.width, atol=1 / first.width
        )
