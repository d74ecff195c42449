"""`modern` and `fast` on six kinds of data, each from an empty store. RCNN_TEST_DATA names the data folder."""

import json
import os
import shlex
from itertools import product
from pathlib import Path

import pandas as pd
from timing import show, timed

DATASETS = ("domains/aerial", "domains/pcb", "domains/steel", "domains/aquarium", "bccd", "voc2007-subset")


def run(folder: Path) -> None:
    rows = {}
    for preset, dataset in product(("modern", "fast"), DATASETS):
        source = Path(os.environ["RCNN_TEST_DATA"], "data", dataset).resolve()
        (root := folder / preset / source.name).mkdir(parents=True)
        timing = timed(
            f"rcnn train {shlex.quote(str(source))} --preset {preset} --out trained.model --json > metrics.json",
            root,
        )
        metrics = json.loads((root / "metrics.json").read_bytes())
        rows[preset, source.name] = {
            "AP at 0.5": 100 * metrics["map_all_points"],
            "11-point": 100 * metrics["map"],
            "COCO AP": 100 * metrics["coco_ap"],
            "proposals' recall": 100 * metrics["proposals"]["recall"],
            "minutes": timing.seconds / 60,
            "core-minutes": timing.cpu_seconds / 60,
            "GB": timing.peak_bytes / 1e9,
        }
        print(
            preset,
            source.name,
            {name: round(value, 1) for name, value in rows[preset, source.name].items()},
            flush=True,
        )
    show(pd.DataFrame(rows).T, 1)
