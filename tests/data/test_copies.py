"""No photo is both trained on and scored, and the holdout stays as it is while a dataset grows."""

import pytest
import skimage.data
from data.folders import IMAGE, YOLO_CAT, jpeg, read, voc, write
from PIL import Image

from rcnn.data.splits import choose_splits, refuse_copies
from rcnn.data.summary import check_dataset, summarise
from rcnn.errors import RcnnError
from rcnn.params.dataset import DatasetParams


def photos(*names, showing=None):
    """Labelled images that all differ, unless `showing` names the image that they are copies of."""
    images = {f"{name}.jpg": IMAGE + (showing or name).encode() for name in names}
    return images | {f"{name}.xml": voc() for name in names}


def sides(root, files):
    splits = choose_splits(read(root, files), DatasetParams())
    return [{s.path.relative_to(root).as_posix() for s in side} for side in (splits.train, splits.test)]


CLEAN = photos("train/1", "val/1", "test/1")
LEAKS = {
    "copy": lambda one, other: photos(f"{one}/a", f"{other}/b", showing="cat"),
    "variants": lambda one, other: photos(f"{one}/a_jpg.rf.01", f"{other}/a_jpg.rf.02"),
    "original": lambda one, other: photos(f"{one}/my cat", f"{other}/my-cat_jpg.rf.02"),
}


def test_namesakes_are_no_copies(tmp_path):
    assert summarise(read(tmp_path, CLEAN))["problems"] == []


@pytest.mark.parametrize("leak", LEAKS)
@pytest.mark.parametrize("pair", [("train", "val"), ("test", "train"), ("test", "val")])
def test_check_looks_at_every_pair_of_splits(tmp_path, leak, pair):
    (problem,) = summarise(read(tmp_path, CLEAN | LEAKS[leak](*pair)))["problems"]
    assert problem.startswith("Images in both {!r} and {!r}".format(*pair))


@pytest.mark.parametrize("leak", LEAKS)
@pytest.mark.parametrize("split", ["val", "test"])
def test_training_refuses_them_in_either_scored_split(tmp_path, leak, split):
    dataset = read(tmp_path, CLEAN | LEAKS[leak]("train", split))
    with pytest.raises(RcnnError, match=f"both 'train' and '{split}'.*score would be false"):
        refuse_copies(choose_splits(dataset, DatasetParams(max_test_images=1)))


def test_overlaps_that_spoil_no_score_are_notes(tmp_path):
    lists = {"train.txt": "a", "val.txt": "b", "trainval.txt": "a\nb", "test.txt": "c", "small.txt": "a"}
    summary = summarise(
        read(tmp_path, photos(*"abc") | {f"ImageSets/Main/{name}": text for name, text in lists.items()})
    )
    assert summary["problems"] == []
    assert "Images that 'small' and 'train' share (1): a" in summary["notes"]


def test_names_already_in_use_move_no_image(tmp_path):
    train, held = sides(tmp_path, photos(*(f"may/{index}" for index in range(40))))
    later_train, later_held = sides(tmp_path, photos(*(f"june/{index}" for index in range(40))))
    assert train < later_train and held < later_held


def test_copies_under_other_names_move_no_image(tmp_path):
    train, held = sides(tmp_path, photos(*(f"old{index}" for index in range(40))))
    copies = {}
    for index in range(40):
        copies |= photos(f"new{index}", showing=f"old{index}")
    later_train, later_held = sides(tmp_path, copies)
    assert {name for name in later_held if name.startswith("old")} == held
    assert {name[3:] for name in later_train}.isdisjoint(name[3:] for name in later_held)
    assert later_train & train


def test_folders_tell_images_apart_where_all_have_one_name(tmp_path):
    train, held = sides(tmp_path, photos(*(f"scene{index}/left" for index in range(40))))
    assert len(train) + len(held) == 40 and 3 < len(held) < 15


@pytest.mark.parametrize("copy", ["half.jpg", "half.png", "sideways.jpg"])
def test_check_names_a_copy_that_was_resized_or_saved_again(tmp_path, copy):
    cat, flat = Image.fromarray(skimage.data.chelsea()), Image.new("L", (100, 80), 90)
    images = {"train/cat.jpg": cat, "train/flat.png": flat, "test/flat.bmp": flat}
    images |= {"test/cup.jpg": Image.fromarray(skimage.data.coffee()), f"test/{copy}": cat.resize((225, 150))}
    write(tmp_path, {f"{name[:-4]}.xml": voc(size=None) for name in images})
    for name, image in images.items():
        exif = Image.Exif()
        if "sideways" in name:
            exif[0x0112], image = 6, image.transpose(Image.Transpose.ROTATE_90)
        image.save(tmp_path / name, exif=exif)
    (note,) = check_dataset(tmp_path)["notes"]
    assert note.startswith("Images in 'test' that look like") and note.endswith(f"(1): {copy[:-4]} ~ cat")


def test_check_names_copies_whose_labels_conflict(tmp_path):
    labels = {
        "first": YOLO_CAT,
        "redrawn": "0 0.31 0.5 0.4 0.48\n",
        "reclassed": "1" + YOLO_CAT[1:],
        "moved": "0 0.7 0.5 0.4 0.5\n",
        "emptied": "",
    }
    for other in list(labels)[1:]:
        files = {f"{name}.txt": labels[name] for name in ("first", other)} | {"third.txt": YOLO_CAT}
        images = {"first.jpg": IMAGE, f"{other}.jpg": IMAGE, "third.jpg": jpeg((90, 80))}
        notes = " ".join(check_dataset(write(tmp_path / other, files | images))["notes"])
        named = f"conflicting labels; keep one of each (1): {' = '.join(sorted(['first', other]))}"
        assert (named in notes) == (other != "redrawn")
