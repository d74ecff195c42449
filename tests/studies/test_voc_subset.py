import hashlib
import re
import tarfile
from pathlib import Path

import pytest
from data.folders import IMAGE, voc, write

from rcnn.data.reading import read_dataset
from rcnn.errors import RcnnError
from rcnn.params.loading import read_values
from rcnn.studies import voc_subset
from rcnn.studies.voc_subset import SUBSET, WEIGHTS, build_subset, choose, main

IDS = {"train": [f"{index:06}" for index in range(6)], "val": [f"{index:06}" for index in range(6, 10)]}


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(voc_subset, "SIZES", {"train": 3, "val": 2})
    files = {f"ImageSets/Main/{split}.txt": "\r\n".join(ids) for split, ids in IDS.items()}
    for name in IDS["train"] + IDS["val"]:
        files |= {f"Annotations/{name}.xml": voc(), f"JPEGImages/{name}.jpg": IMAGE}
    return write(tmp_path / "VOCdevkit/VOC2007", files)


def test_each_split_keeps_the_ids_with_the_lowest_hash(source, tmp_path):
    build_subset(source.parent, tmp_path / "subset")
    dataset = read_dataset(tmp_path / "subset")
    for split, count in voc_subset.SIZES.items():
        ranked = sorted(IDS[split], key=lambda name: hashlib.sha256(name.encode()).hexdigest())
        assert [sample.id for sample in dataset.splits[split]] == sorted(ranked[:count])
    assert len(dataset.samples) == 5


def test_a_second_run_changes_nothing_and_another_folder_is_not_replaced(source, tmp_path):
    assert build_subset(source, tmp_path / "subset") == build_subset(source, tmp_path / "subset")
    write(tmp_path / "mine", {"notes.txt": "mine"})
    with pytest.raises(RcnnError, match="Will not overwrite"):
        build_subset(source, tmp_path / "mine")
    assert [path.name for path in (tmp_path / "mine").iterdir()] == ["notes.txt"]


def test_an_incomplete_source_leaves_nothing(source, tmp_path):
    (source / "ImageSets/Main/val.txt").unlink()
    with pytest.raises(RcnnError, match=r"val\.txt lists 0"):
        build_subset(source, tmp_path / "data/subset")
    assert list((tmp_path / "data").iterdir()) == []


def test_the_config_names_what_is_built():
    config = read_values(Path(__file__).parents[2] / "workflow/configs/voc-subset.yaml")
    assert (Path(config["dataset"]["source"]), Path(config["features"]["weights"])) == (SUBSET, WEIGHTS)


def test_the_real_subset_is_rebuilt_from_all_of_trainval_s_ids(real_data, tmp_path, monkeypatch, capsys):
    """VOC2007's ids are 1 to 9,963."""
    real = real_data / "data/voc2007-subset"
    with tarfile.open(real_data / "data/voc2007-test-scoring/annotations.tar.xz") as archive:
        test = set(re.findall(r"\d{6}", " ".join(archive.getnames())))
    own = {split: (real / f"ImageSets/Main/{split}.txt").read_text().split() for split in ("train", "val")}
    others = sorted({f"{index:06}" for index in range(1, 9964)} - test - {*own["train"], *own["val"]})
    # Which split these are in is not known here. The rule holds only if none would displace an id of `val`.
    assert len(others) == 5011 - 1600
    lists = {"val": own["val"] + others, "train": own["train"]}
    assert choose(lists["val"], 600) == own["val"]
    source = write(
        tmp_path / "VOC2007", {f"ImageSets/Main/{key}.txt": "\n".join(lists[key]) for key in lists}
    )
    for folder in ("Annotations", "JPEGImages"):
        (source / folder).symlink_to(real.absolute() / folder)
    weights = real_data.absolute() / "weights/alexnet-conv.safetensors"
    monkeypatch.chdir(tmp_path)
    main(["VOC2007", "--weights", str(weights)])
    assert capsys.readouterr().err.count("It is the same as") == 2
