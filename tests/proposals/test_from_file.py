import re
from pathlib import Path

import numpy as np
import pytest

from rcnn.data.dataset import Sample
from rcnn.errors import RcnnError
from rcnn.proposals import from_file
from rcnn.proposals.from_file import read_proposals, write_proposals

HEADER = "image,x1,y1,x2,y2\n"
CLEAN = HEADER + "é.jpg,10,20,30,40\n007.jpg,0,0,100,80\né.jpg,1,2,3,4\n"
BOXES = [[[10, 20, 30, 40], [1, 2, 3, 4]], [[0, 0, 100, 80]]]


def sample(name, file=None):
    path = Path("/data/set", file) if file else None
    return Sample(name, path, 100, 80, np.zeros((0, 4), np.float32), np.array([], str), np.array([], bool))


SAMPLES = [sample("é", "images/é.jpg"), sample("007", "images/007.jpg")]


@pytest.fixture
def read(tmp_path):
    def read(content, samples=SAMPLES):
        (tmp_path / "boxes.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        proposals = read_proposals(tmp_path / "boxes.csv", samples)
        assert all(boxes.dtype == np.int32 and boxes.shape[1:] == (4,) for boxes in proposals)
        return [boxes.tolist() for boxes in proposals]

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(";10;", ";10,2;"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("é.jpg", "é.jpg\N{NO-BREAK SPACE}", 1),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,,,\n"),
        "My boxes\n\n" + CLEAN,
        CLEAN.removeprefix(HEADER),
        CLEAN.replace("007", HEADER + "007"),
        CLEAN.replace(HEADER, "File Name,xmin,ymin,xmax,ymax,score\n").replace("0\n", "0,0.5\n"),
        CLEAN.replace(".jpg", "").replace("007", "7"),
        CLEAN.replace("é.jpg", "C:\\Photos\\E\u0301.JPG"),
        CLEAN.replace("0,0,100,80", "-3,-0.2,104.5,80.4"),
        CLEAN + "é.jpg,5,5,5,9\nother.jpg,0,0,900,900\n",
    ],
)
@pytest.mark.parametrize("rows_at_once", [2, 1000])
def test_any_spelling_gives_the_same_boxes(read, monkeypatch, text, rows_at_once):
    monkeypatch.setattr(from_file, "_ROWS_AT_ONCE", rows_at_once)
    assert read(text) == BOXES


def test_an_image_may_have_no_boxes(read):
    assert read(HEADER + "é.jpg,,,,\n007.jpg,0,0,0,0\n") == [[], []]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "é.jpg,1,2,x,4\n\né.jpg,1,2,3\né.jpg,nan,2,inf,4\n", "line 5 and 2 more: x1, y1, x2 and y2"),
        (CLEAN + "é.jpg,30,40,10,10\n", "line 5: the box is reversed"),
        (CLEAN + ",1,2,3,4\n", "line 5: the image's name is missing"),
        (CLEAN + "é.jpg,1,2,3,4,5\n", "line 5: the row has more than 5 values"),
        (CLEAN + "é.jpg,1,5,2,5,3,5,4,5\n", "line 5: the row has more than 5 values"),
        (HEADER + "é.jpg,1,5,2,5,3,5,4,5\n", "line 2: the row has more than 5 values"),
        (CLEAN + "é.jpg,120,2,130,4\n", "line 5: the box lies outside its image"),
        (CLEAN.replace("0,0,100,80", "0.1,0.1,0.9,1"), "line 3: boxes are in fractions"),
        (CLEAN.replace("007", "008"), "have no rows (1): 007"),
        (HEADER, "have no rows (2)"),
        (CLEAN + "007,1,2,3,4\n", "007 could be"),
        (CLEAN.replace("x2,y2", "w,h"), "header with the columns image,x1,y1,x2,y2"),
        ("", "header"),
        (CLEAN.encode("cp1252"), "save it as UTF-8"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_errors_name_the_file_and_the_cause(read, content, message):
    with pytest.raises(RcnnError, match=f"boxes.csv: .*{re.escape(message)}"):
        read(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(RcnnError, match=r"gone\.csv: No such file"):
        read_proposals(tmp_path / "gone.csv", SAMPLES)


@pytest.mark.parametrize("file", ["images/val/1.jpg", None])
def test_an_image_never_takes_its_namesake_s_boxes(read, file):
    val, train_row = [sample("val/1", file)], "old/images/train/1.jpg,1,1,9,9\n"
    assert read(HEADER + train_row + "old/images/val/1.jpg,2,2,9,9\n", val) == [[[2, 2, 9, 9]]]
    with pytest.raises(RcnnError, match="no rows"):
        read(HEADER + train_row, val)
    with pytest.raises(RcnnError, match=r"'1\.jpg' could be val/1 or a namesake"):
        read(HEADER + "1.jpg,1,1,9,9\n", val)


def test_any_file_name_is_read_back(tmp_path):
    files = [
        "=1+1.jpg",
        'a, "b".jpg',
        "#c.jpg",
        "NA.png",
        "caf\udce9.jpg",
        "d.jpg",
        "d.png",
        "1.jpg",
        "01.jpg",
    ]
    samples = [sample(file if file[0] == "d" else file[:-4], file) for file in files]
    boxes = [np.array([[index, 0, 50, 50]], np.int32) for index in range(len(files) - 1)]
    boxes.append(np.zeros((0, 4), np.int32))
    write_proposals(tmp_path / "boxes.csv", zip(map(Path, files), boxes, strict=True))
    assert "\n=" not in (tmp_path / "boxes.csv").read_text()
    found = read_proposals(tmp_path / "boxes.csv", samples)
    assert [own.tolist() for own in found] == [own.tolist() for own in boxes]
