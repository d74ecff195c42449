"""`rcnn audit`, from the folder to the page."""

import json
import shutil
from pathlib import Path

import pytest
from cli.tiny import TINY
from report.test_page import Page

from rcnn.data.reading import read_dataset

LEARNED = {key: value for key, value in TINY.items() if key != "proposals.mode"}
QUICK = LEARNED | {"finetune.steps": 2, "features.map_size": 128, "features.map_views": 2}
SET = [f"--set={key}={value}" for key, value in QUICK.items()]
AWKWARD = "<script>é $x$"


def computed():
    return [json.loads(line) for line in Path(".rcnn/store/journal.jsonl").read_text().splitlines()]


def test_an_audit_reuses_the_maps_of_training_and_takes_a_dataset_that_training_refuses(command, scenes):
    data = Path(shutil.copytree(scenes, "my data"))
    for file in data.glob("Annotations/*"):
        file.write_text(file.read_text().replace(">cat<", f">{AWKWARD.replace('<', '&lt;')}<"))
    assert command("train", data, "--out", "a.model", *SET).status == 0
    # A training image again among the test images, without its labels.
    first = read_dataset(data).splits["train"][0]
    shutil.copy(first.path, data / "JPEGImages/copy.jpg")
    (data / "Annotations/copy.xml").write_text("<annotation/>")
    with (data / "ImageSets/Main/test.txt").open("a") as file:
        file.write("copy\n")
    before, labels = len(computed()), {path: path.read_bytes() for path in data.glob("Annotations/*")}

    result = json.loads(command("audit", data, "--json", *SET).out)
    assert [job["name"] for job in computed()[before:]] == ["dataset", "fold/1", "fold/2", "fold/3"]
    assert (result["images"], result["conflicts"]) == (15, [[first.id, "copy"]])
    doubts = [suspect["doubt"] for suspect in result["suspects"]]
    assert doubts and doubts == sorted(doubts, reverse=True)
    samples = {sample.path: sample for sample in read_dataset(data).samples}
    for suspect in result["suspects"]:
        labelled = suspect["box"] in samples[Path(suspect["image"]).absolute()].boxes.tolist()
        assert labelled == (suspect["kind"] != "missing object")
    page = Page(Path("my data.audit.html").read_text())
    assert "script" not in page.tags and AWKWARD in page.text and "That is weak" in page.text
    assert len(page.embedded("jpeg")) == len(doubts) + 2

    before = len(computed())
    command("store", "--prune")
    assert "Close-ups: my data.audit.html" in command("audit", data, *SET).out
    assert len(computed()) == before
    assert labels == {path: path.read_bytes() for path in labels}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "notes.html"], "Will not overwrite"),
        (["--preset", "search"], "proposals.mode=learned"),
        (["--set", "svm.c=1"], "would change nothing"),
        (SET, "at least 3 different images"),
    ],
)
def test_an_audit_that_cannot_be_done_says_why(command, scenes, options, message):
    Path("notes.html").write_text("mine")
    shutil.copytree(scenes, "two", ignore=shutil.ignore_patterns("ImageSets", "*train*", "*[23].*"))
    assert message in command("audit", "two", *options).err
    assert "not a folder" in command("audit", "absent").err
