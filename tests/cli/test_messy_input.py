"""What users bring, carried through the workflow, the command line and Python. tests/data has each case alone."""

import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import pytest
from cli.tiny import SET_TINY, TINY
from data.folders import voc_object
from PIL import Image

import rcnn

ROOT = Path(__file__).parents[2]
# In the same order as the names that they replace, so that training sees the same numbers.
NAMES = {"cat": "=1+1 <script>$x$", "cup": "../чашка 'NA'"}
NAMES = dict(zip(NAMES, sorted(NAMES.values()), strict=True))
FOLDER = 'my "dätä" $HOME\'s'


def resave(path, index):
    """The same pixels, stored another way."""
    image = Image.open(path).convert("RGB")
    path.unlink()
    if index % 4 == 0:
        image.convert("RGBA").save(path, "PNG")  # still named .jpg
    elif index % 4 == 1:
        exif = Image.Exif()
        exif[0x0112] = 6
        image.transpose(Image.Transpose.ROTATE_90).save(path.with_suffix(".PNG"), exif=exif)
    else:
        image.save(path.with_suffix(".webp" if index % 4 == 2 else ".tiff"), lossless=True)


@pytest.fixture
def messy(scenes):
    root = Path(shutil.copytree(scenes, FOLDER))
    for index, path in enumerate(sorted((root / "JPEGImages").iterdir())):
        resave(path, index)
    for path in (root / "Annotations").iterdir():
        text = re.sub(
            r"<size>.*</size>",
            "<size><width>0</width><height>0</height></size>",
            path.read_text(),
            flags=re.S,
        )
        text = re.sub(r"(\d)</([xy]m(in|ax))>", r"\1.0</\2>", text).replace("<difficult>0</difficult>", "")
        for name, awkward in NAMES.items():
            text = text.replace(f">{name}<", f">{escape(awkward)}<")
        point = voc_object((5, 5, 5, 5), "point")
        path.write_text(text.replace("</annotation>", point + "</annotation>"), "utf-8-sig")
    shutil.copy(path, path.with_name("lost.xml"))
    for path in (root / "ImageSets/Main").iterdir():
        path.write_bytes(
            "\r\n\r\n".join(f"{name}.jpg" for name in path.read_text().split()).encode("utf-8-sig")
        )
    for name in ("__MACOSX/Annotations/._a.xml", "JPEGImages/._a.jpg", ".DS_Store"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"\0\5\26\7")
    return root


def renamed(metrics):
    return metrics | {"ap": {NAMES[name]: value for name, value in metrics["ap"].items()}}


def run_workflow(source):
    for name in ("src", "workflow", "profiles"):
        Path(name).symlink_to(ROOT / name)
    for name in ("Snakefile", "params.yaml", "environment.yml"):
        shutil.copy(ROOT / name, name)
    config = {"preset": "modern", "name": "mine", "dataset.source": str(source), "run.shards": 1, **TINY}
    Path("mine.json").write_text(json.dumps(config))
    arguments = [sys.executable, "-m", "snakemake", "--cores", "2", "--configfile", "mine.json"]
    return subprocess.run(arguments, capture_output=True, text=True)


def test_the_workflow_gives_the_clean_sets_results_and_the_commands_detections(messy, trained, command):
    result = run_workflow(messy)
    assert result.returncode == 0, result.stderr
    assert json.loads(Path("results/side/mine/metrics.json").read_text()) == renamed(trained.metrics)
    assert "lost.xml" in result.stdout + result.stderr
    assert "<script>$x$" not in Path("results/side/mine/report/report.html").read_text()
    scored = json.loads(command("evaluate", messy, "--model", "results/side/mine/model", "--json").out)
    assert scored["ap"] == pytest.approx(renamed(trained.metrics)["ap"], abs=1e-4)


def test_the_command_line_and_python_give_the_clean_sets_results(messy, scenes, trained, command):
    printed = json.loads(command("train", messy, "--out", "a.model", "--json", *SET_TINY).out)
    assert printed["ap"] == renamed(trained.metrics)["ap"]
    assert rcnn.train(messy, "b.model", settings=TINY).metrics == renamed(trained.metrics)

    clean, twins = (sorted((root / "JPEGImages").glob("[!.]*"))[:4] for root in (scenes, messy))
    detector = rcnn.Detector.load("a.model")
    for found, expected in zip(
        detector.detect(twins, threshold=0), detector.detect(clean, threshold=0), strict=True
    ):
        np.testing.assert_array_equal(found.boxes, expected.boxes)

    for out in ("deep/voc", "found.csv"):
        assert command("detect", *twins, "--model", "a.model", "--threshold", 0, "--out", out).status == 0
    assert [path.parent.name for path in Path("deep").rglob("*.txt")] == ["voc", "voc"]
    with Path("found.csv").open(encoding="utf-8-sig") as file:
        assert {row["class"] for row in csv.DictReader(file)} == {"../чашка 'NA'", "'=1+1 <script>$x$"}


def test_a_folder_s_unreadable_images_are_named_and_cost_the_others_nothing(command):
    Path("phone").mkdir()
    Image.linear_gradient("L").resize((40, 30)).save("phone/a.avif")
    Path("phone/b.heic").write_bytes(b"\0\0\0\x18ftypheic")
    Path("phone/c.jpg").symlink_to("gone.jpg")
    result = command("propose", "phone")
    assert result.status == 1
    assert "a.avif" in result.out
    assert all(words in result.err for words in ("b.heic", "Convert HEIC", "c.jpg", "2 of 3 images"))


def test_further_pages_and_frames_are_not_passed_over_in_silence(command):
    first, second = (Image.new("RGB", (40, 30), colour) for colour in ("red", "blue"))
    first.save("page.tif")
    for name, kind in (("stack.tif", "TIFF"), ("film.gif", "GIF"), ("phone.jpg", "MPO")):
        first.save(name, kind, save_all=True, append_images=[second])
    result = command("propose", ".")
    assert result.status == 0
    assert sorted(re.findall(r"(\S+) has several pages or frames", result.err)) == ["film.gif", "stack.tif"]


def break_boxes(root):
    first, second = sorted((root / "Annotations").iterdir())[:2]
    first.write_text(re.sub(r"<xmin>\d+", "<xmin>nan", first.read_text(), count=1))
    second.write_text(re.sub(r"<xmin>\d+", "<xmin>9000", second.read_text(), count=1))
    return [first.name, second.name]


def leak_an_image(root):
    train, test = (
        (root / f"ImageSets/Main/{split}.txt").read_text().split()[0] for split in ("train", "test")
    )
    for folder, suffix in (("JPEGImages", "jpg"), ("Annotations", "xml")):
        shutil.copy(root / folder / f"{train}.{suffix}", root / folder / f"{test}.{suffix}")
    return [test, "score would be false"]


def truncate_an_image(root):
    image = min((root / "JPEGImages").iterdir())
    image.write_bytes(image.read_bytes()[:3000])
    return [image.name]


@pytest.mark.parametrize("spoil", [break_boxes, leak_an_image, truncate_an_image])
def test_every_interface_names_the_problem_and_keeps_the_old_model(scenes, trained, command, spoil):
    root = Path(shutil.copytree(scenes, "spoilt"))
    words = spoil(root)
    shutil.copy(trained.model, "a.model")
    with pytest.raises(rcnn.RcnnError) as error:
        rcnn.train(root, "a.model", settings=TINY)
    printed, checked = command("train", root, "--out", "a.model", *SET_TINY), command("check", root)
    workflow = run_workflow(root)
    assert (printed.status, checked.status, workflow.returncode) == (1, 1, 1)
    for text in (str(error.value), printed.err, checked.out + checked.err, workflow.stdout + workflow.stderr):
        assert all(word in text for word in words), text
        assert "Traceback" not in text
    assert Path("a.model").read_bytes() == trained.model.read_bytes()
