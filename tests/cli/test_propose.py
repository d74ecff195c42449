import json
from pathlib import Path

import numpy as np

from rcnn import selective_search
from rcnn.data.reading import read_dataset
from rcnn.proposals.from_file import read_proposals


def test_a_dataset_s_boxes_are_read_back_as_the_search_finds_them(command, scenes):
    result = command("propose", scenes, "--mode", "single", "--set", "seed=3", "--out", "boxes.csv")
    assert (result.status, result.out) == (0, "")
    assert Path("boxes.csv").read_text().startswith("image,x1,y1,x2,y2\n")
    samples = read_dataset(scenes).samples
    for sample, boxes in zip(samples, read_proposals(Path("boxes.csv"), samples), strict=True):
        np.testing.assert_array_equal(boxes, selective_search(sample.path, "single", seed=3), strict=True)


def test_only_its_own_file_is_replaced(command, scenes):
    sample = read_dataset(scenes).samples[0]
    arguments = "propose", sample.path, "--out", "boxes.csv"
    assert command(*arguments).status == 0
    [printed] = json.loads(command(*arguments, "--top", 2, "--json").out)
    assert read_proposals(Path("boxes.csv"), [sample])[0].tolist() == printed["boxes"]
    Path("boxes.csv").write_text(mine := "image,x1,y1,x2,y2\na.jpg,1,2,3,4\n")
    assert "Will not overwrite" in command(*arguments).err
    assert Path("boxes.csv").read_text() == mine
