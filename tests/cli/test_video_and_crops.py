"""`rcnn detect` on videos, and its everyday options. OpenCV is the independent reader of videos."""

import json
import weakref
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd
import pytest
import skimage.data
from detector.tiny_model import CLASSES, tiny_model
from PIL import Image

import rcnn
from rcnn.data.video import read_frames
from rcnn.evaluation.detection_files import file_names

PHOTO = skimage.data.astronaut()
TIMES = [0, 0.04, 0.08, 0.2, 0.24]  # as from a phone, whose rate varies


def film(name, times=TIMES, codec="h264", rotation=0, size=(288, 160), **options):
    with av.open(name, "w", options=options) as container:
        stream = container.add_stream(codec, 25, width=size[0], height=size[1])
        stream.set_display_rotation(rotation)
        for index, time in enumerate(times):
            frame = av.VideoFrame.from_ndarray(PHOTO[3 * index :, 2 * index :][: size[1], : size[0]].copy())
            frame.pts, frame.time_base = round(25 * time), Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return Path(name)


def played(path):
    video, frames, times = cv2.VideoCapture(str(path)), [], []
    while (frame := video.read()[1]) is not None:
        frames.append(frame[..., ::-1].astype(float))
        times.append(video.get(cv2.CAP_PROP_POS_MSEC) / 1000)
    return np.array(frames), times


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("tiny") / "tiny.model"
    tiny_model({"detect": {"max_detections": 4}, "proposals": {"max_boxes": 20}}).save(path)
    return path


@pytest.fixture
def detect(command, model):
    return lambda *arguments: command("detect", *arguments, "--model", model, "--threshold", 0)


@pytest.mark.parametrize(
    ("name", "codec", "rotation"),
    [("a.mp4", "h264", 0), ("a.MOV", "h264", -90), ("a.mp4", "h264", 180), ("a.mkv", "mpeg4", 0)],
)
def test_frames_are_what_a_player_shows(name, codec, rotation):
    frames = list(read_frames(film(name, codec=codec, rotation=rotation)))
    assert np.abs([frame.pixels for frame in frames] - played(name)[0]).mean() < 2
    assert [(frame.frame, frame.time) for frame in frames] == list(enumerate(TIMES))


def test_rows_have_frame_and_time_and_the_drawing_keeps_them(detect, model):
    video, detector = film("clip.mov", rotation=90), rcnn.Detector.load(model)
    Image.fromarray(PHOTO).save("photo.png")
    for _ in range(2):  # its own drawing is neither taken for a video nor in the way
        printed = detect(".", "--out", "found.csv", "--draw", "drawn", "--json")
        assert printed.status == 0
    expected = detector(video, threshold=0)
    for found, frame in zip(expected, read_frames(video), strict=True):
        np.testing.assert_array_equal(found.boxes, detector(frame.pixels, threshold=0).boxes)
    table, wanted = pd.read_csv("found.csv"), pd.concat(found.to_pandas() for found in expected)
    numbers = ["frame", "time", "score", "x1", "y2"]
    np.testing.assert_allclose(table[table.image == "clip.mov"][numbers], wanted[numbers], atol=0.001)
    assert table[table.image == "photo.png"].frame.isna().all()
    assert [record.get("time") for record in json.loads(printed.out)] == [*TIMES, None]

    frames, times = played("drawn/clip.mov.mp4")
    np.testing.assert_allclose(times, TIMES, atol=0.001)
    errors = frames - [np.asarray(found.draw()) for found in expected]
    assert np.abs(errors).mean() < 7
    assert np.abs(errors.mean(axis=(0, 1, 2))).max() < 2.5

    assert detect(video, "--out", "found.json").status == 0
    records = json.loads(Path("found.json").read_text())
    assert {(record["image_id"], record["time"]) for record in records} == set(enumerate(TIMES, 1))
    assert "no place for a video" in detect(video, "--out", "voc").err


def test_a_video_with_odd_sides_is_drawn(detect):
    assert detect(film("odd.webm", TIMES[:2], "libvpx-vp9", size=(257, 99)), "--draw", "out").status == 0
    assert played("out/odd.webm.mp4")[0].shape == (2, 100, 258, 3)


def test_the_users_video_is_not_drawn_over(detect):
    Path("out").mkdir()
    theirs = film("out/a.mp4").read_bytes()
    assert "Will not overwrite" in detect(film("a.mp4"), "--draw", "out").err
    assert Path("out/a.mp4").read_bytes() == theirs


def test_bad_videos_are_named_and_cost_the_others_nothing(detect):
    for name in ("cut.mp4", "cut.mkv"):
        whole = film(
            name, np.arange(24), "mpeg4", **{"movflags": "faststart"} if "mp4" in name else {}
        ).read_bytes()
        Path(name).write_bytes(whole[: len(whole) * 3 // 4])
    film("good.mp4", TIMES[:1])
    Path("list.mp4").write_text("ffconcat version 1.0\nfile good.mp4\n")
    Path("empty.avi").touch()
    result = detect(".", "absent.mp4", "--json")
    assert result.status == 1
    for name in ("cut.mp4", "cut.mkv", "list.mp4", "empty.avi", "absent.mp4"):
        assert f"error: {name}" in result.err
    assert {record["image"] for record in json.loads(result.out)} == {"cut.mp4", "cut.mkv", "good.mp4"}


def test_only_a_few_frames_are_held(model):
    alive, video = [], film("long.mp4", np.arange(40) / 25, size=(32, 32))
    for found in rcnn.Detector.load(model, workers=1).stream(video):
        alive.append(weakref.ref(found.pixels))
        assert sum(frame() is not None for frame in alive) <= 3
    assert len(alive) == 40


def test_crops_are_the_boxes_pixels(detect, model):
    Image.fromarray(PHOTO).save("a.png")
    found = rcnn.Detector.load(model)("a.png", threshold=0)
    for _ in range(2):
        assert detect(".", "--crop", "crops").status == 0
    crops = sorted(Path("crops").glob("*/*"), key=lambda path: path.name)
    assert [path.name for path in crops] == [f"a.png_{number}.png" for number in (1, 2, 3, 4)]
    for path, (x1, y1, x2, y2), label in zip(crops, found.boxes, found.labels, strict=True):
        assert path.parent.name == file_names(CLASSES)[label]
        np.testing.assert_array_equal(
            Image.open(path), PHOTO[int(y1) : -int(-y2 // 1), int(x1) : -int(-x2 // 1)]
        )
    assert detect(film("a.mp4"), "--crop", "crops").status == 0
    assert len(list(Path("crops").glob("*/a.mp4_000004_?.jpg"))) == 4


def test_each_class_gets_a_plain_folder_of_its_own():
    classes = ["..", ".", "../up", "/root", "a\\b", "Cat", "cat", "nul", "end.", "я" * 200, "я" * 201, "%2E"]
    for name in file_names(classes).values():
        Path(name).mkdir()
    assert len({path.name.casefold().rstrip(". ") for path in Path().glob("[!.]*")} - {"nul"}) == len(classes)


def test_classes_and_counts(command):
    Image.fromarray(PHOTO).save("a.png")
    tiny_model().save(Path("a.model"))
    run = lambda *more: command("detect", "a.png", "--model", "a.model", "--threshold", 0, *more)  # noqa: E731
    [everything] = json.loads(run("--json").out)
    counts = {name: everything["labels"].count(name) for name in CLASSES}
    assert everything["counts"] == counts
    [two] = json.loads(run("--json", "--classes", 'cat, "../a, b"').out)
    assert two["counts"] == {name: counts[name] for name in CLASSES[:2]}
    count = counts[CLASSES[2]]
    assert run("--classes", CLASSES[2]).out.startswith(f"a.png: {count} objects ({count} =1+1\\x1b)\n")
    assert "the nearest is 'cat'" in run("--classes", "cut", "--crop", "crops").err
    assert "at least one" in run("--classes", "").err
