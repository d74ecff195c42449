import csv
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cli.tiny import SET_TINY
from PIL import Image
from pycocotools.coco import COCO

import rcnn


@pytest.fixture
def photos(scenes):
    for index, path in enumerate(sorted((scenes / "JPEGImages").iterdir())[:2]):
        (folder := Path(f"photos/{index}")).mkdir(parents=True)
        shutil.copy(path, folder / "a $b.jpg")
    return sorted(Path("photos").rglob("*.jpg"))


@pytest.mark.parametrize("name", ["check", "propose", "train", "detect", "evaluate", "store"])
def test_help_shows_examples(command, name):
    result = command(name, "--help")
    assert result.status == 0
    assert f"examples:\n  rcnn {name}" in result.out


def test_light_commands_do_not_import_torch(scenes, photos):
    code = (
        "import sys, rcnn.cli, rcnn.pipeline.snakemake; "
        "rcnn.cli.main(['check', sys.argv[1]]); rcnn.cli.main(['propose', sys.argv[2]]); "
        "sys.exit('torch' in sys.modules)"
    )
    assert (
        subprocess.run([sys.executable, "-c", code, scenes, photos[0]], capture_output=True).returncode == 0
    )


def test_check_counts_and_fails_on_a_problem(command, scenes):
    summary = json.loads(command("check", scenes, "--json").out)
    assert (summary["images"], summary["classes"]) == (14, ["cat", "cup"])
    shutil.copytree(scenes, "broken")
    image = min(Path("broken/JPEGImages").iterdir())
    image.write_bytes(image.read_bytes()[:2000])
    result = command("check", "broken")
    assert result.status == 1
    assert image.name in result.err


def test_propose_prints_the_librarys_boxes(command, photos):
    [result] = json.loads(
        command("propose", photos[0], "--mode", "single", "--top", 5, "--set", "a2=0", "--json").out
    )
    assert result["boxes"] == rcnn.selective_search(photos[0], "single", a2=0)[:5].tolist()
    lines = command("propose", photos[0], "--top", 3).out.splitlines()
    assert [list(map(int, line.split("\t")[1:])) for line in lines] == rcnn.selective_search(photos[0])[
        :3
    ].tolist()


def test_train_ends_with_each_class_and_a_next_command_that_works(command, scenes, trained, photos):
    result = command("train", scenes, "--out", "new folder/it's.model", *SET_TINY)
    assert Path("new folder/it's.model").read_bytes() == trained.model.read_bytes()
    assert f"{100 * trained.metrics['ap']['cup']:.1f}" in next(
        line for line in result.out.splitlines() if "cup" in line
    )
    following = shlex.split(result.out.splitlines()[-1])[2:]
    assert command(*(photos[0] if word == "PHOTO" else word for word in following)).status == 0
    assert Path("out", photos[0].name).is_file()
    journal = Path(".rcnn/store/journal.jsonl").read_text()
    assert command("store", "--prune").status == 0
    assert (
        json.loads(command("train", scenes, "--out", "b.model", "--json", *SET_TINY).out)["map"]
        == trained.metrics["map"]
    )
    assert Path(".rcnn/store/journal.jsonl").read_text() == journal


def test_every_output_holds_the_same_detections(command, trained, photos):
    expected = rcnn.Detector.load(trained.model).detect(photos, threshold=0)
    detect = ("detect", "photos", "--model", trained.model, "--threshold", 0)
    for out in ("found.json", "found.csv"):
        assert command(*detect, "--out", out, "--draw", "drawn").status == 0
    boxes = np.concatenate([found.boxes for found in expected])

    reference = COCO()
    reference.dataset = {"info": {}, "images": [{"id": 1}, {"id": 2}], "categories": [{"id": 1}, {"id": 2}]}
    reference.createIndex()
    records = reference.loadRes("found.json").anns.values()
    np.testing.assert_allclose([record["bbox"][:2] for record in records], boxes[:, :2], atol=0.01)
    with Path("found.csv").open() as file:
        np.testing.assert_allclose([float(row["x2"]) for row in csv.DictReader(file)], boxes[:, 2], atol=0.01)
    assert [each["labels"] for each in json.loads(command(*detect, "--json").out)] == [
        f.labels.tolist() for f in expected
    ]
    assert [Image.open(path).size for path in sorted(Path("drawn").rglob("*.jpg"))] == [
        Image.open(p).size for p in photos
    ]


def test_a_bad_image_costs_the_others_nothing(command, trained, photos):
    Path("photos/0/notes.jpg").write_text("not an image")
    result = command("detect", "photos", "absent.png", "--model", trained.model, "--json")
    assert result.status == 1
    assert "notes.jpg" in result.err
    assert "absent.png" in result.err
    assert [each["image"] for each in json.loads(result.out)] == list(map(str, photos))


def test_evaluating_the_model_or_its_results_gives_the_trainings_score(command, trained, scenes):
    images = [
        scenes / f"JPEGImages/{name}.jpg" for name in (scenes / "ImageSets/Main/test.txt").read_text().split()
    ]
    command("detect", *images, "--model", trained.model, "--threshold", 0, "--out", "voc")
    for scored in (("--model", trained.model), ("--detections", "voc")):
        metrics = json.loads(command("evaluate", scenes, *scored, "--json").out)
        assert metrics["ap"] == pytest.approx(trained.metrics["ap"], abs=1e-3)
        assert metrics["map"] > 0


def test_training_images_do_not_flatter_an_evaluation(command, trained, scenes):
    shutil.copytree(scenes, "unsplit", ignore=shutil.ignore_patterns("ImageSets"))
    metrics = json.loads(command("evaluate", "unsplit", "--model", trained.model, "--json").out)
    assert (metrics["images"], metrics["map"]) == (4, pytest.approx(trained.metrics["map"], abs=1e-4))
    assert "trained on 10" in command("evaluate", scenes, "--model", trained.model, "--split", "train").out


def test_evaluate_needs_no_images(command, real_data):
    folder = real_data / "data/voc2007-test-scoring"
    shutil.unpack_archive(folder / "annotations.tar.xz", "voc")
    metrics = json.loads(command("evaluate", "voc", "--detections", folder / "detections", "--json").out)
    assert np.sum(list(metrics["ap"].values())) / 19 == pytest.approx(0.720592, abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check absent", "does not exist"),
        ("propose photos --mode fastest", "'turbo'"),
        ("propose photos --top 0", "whole number"),
        ("train photos --out a.model", "photos"),
        ("train photos --out a.model --preset modren", "modern"),
        ("train photos --out a.model --set svm.cc=1", "svm.c"),
        ("train photos --out a.model --set svm.c", "KEY=VALUE"),
        ("train photos --out 'photos/0/a $b.jpg'", "not a model"),
        ("detect photos --model absent.model", "no model"),
        ("detect photos --draw photos", "overwrite"),
        ("detect photos --out found.xlsx", ".csv"),
        ("detect photos --threshold 50", "0 to 1"),
        ("evaluate photos", "--model"),
    ],
)
def test_a_mistake_gets_a_message_and_harms_nothing(command, photos, arguments, message):
    before = [path.read_bytes() for path in photos]
    result = command(*shlex.split(arguments))
    assert result.status in (1, 2)
    assert message in result.err
    assert [path.read_bytes() for path in photos] == before


@pytest.mark.parametrize(
    ("export", "images", "objects"),
    [
        ("labelimg_voc_raccoon", 6, 6),
        ("cvat_voc_food", 18, 72),
        ("roboflow_voc_vehicles", 12, 31),
        ("roboflow_coco_sharks", 10, 60),
        ("roboflow_yolo_sharks", 10, 60),
    ],
)
def test_real_exports_are_counted_and_train(command, real_data, export, images, objects):
    folder = real_data / "data/exports" / export
    summary = json.loads(command("check", folder, "--json").out)
    assert (summary["images"], summary["objects"]) == (images, objects)
    assert command("train", folder, "--out", "a.model", *SET_TINY).status == 0
    assert set(rcnn.Detector.load("a.model").classes) <= set(summary["classes"])
