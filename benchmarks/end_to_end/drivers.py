"""Snakemake and DVC, each in a fresh copy of the checkout: nothing is compiled, hashed or stored yet."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pandas as pd
from ruamel.yaml import YAML
from timing import REPOSITORY, Timing, by_stage, shares, show, timed

from rcnn.params.loading import merge, read_values

DRIVERS = {"Snakemake": "snakemake --cores 8", "DVC": "dvc repro"}
CHANGES = {"bbox.lambda": 100, "detect.nms_iou": 0.4}


def default_experiment(folder: Path) -> None:
    timings = {}
    for driver, command in DRIVERS.items():
        root = _checkout(folder / driver)
        timings[f"{driver}, cold"] = timed(command, root)
        timings[f"{driver}, nothing to do"] = timed(command, root)
        for key, value in CHANGES.items():
            YAML().dump(merge(read_values(root / "params.yaml"), {key: value}), root / "params.yaml")
            timings[f"{driver}, new {key}"] = timed(command, root)
    show({name: timing.row() for name, timing in timings.items()})
    show(pd.DataFrame({f"{driver}, cold, %": shares(timings[f"{driver}, cold"]) for driver in DRIVERS}))


def modern(folder: Path) -> None:
    root, data = (
        _checkout(folder / "modern"),
        Path(os.environ["RCNN_TEST_DATA"], "data/voc2007-subset").absolute(),
    )
    dataset = shlex.quote(f"dataset={json.dumps({'source': str(data)})}")
    command = f"{DRIVERS['Snakemake']} --config name=modern preset=modern {dataset}"
    cold = timed(command, root)
    show({"cold": cold.row(), "nothing to do": timed(command, root).row()})
    show(pd.DataFrame({"%": shares(cold), "core-seconds": by_stage(cold.jobs).cpu_seconds.sum()}))
    _show_overhead(cold)
    metrics = json.loads((root / "results/side/modern/metrics.json").read_bytes())
    files = {
        path.stat().st_ino: path.stat().st_size for path in (root / ".rcnn").rglob("*") if path.is_file()
    }
    print(
        f"mAP {100 * metrics['map']:.1f}, COCO AP {100 * metrics['coco_ap']:.1f}, {sum(files.values()) / 1e9:.1f} GB"
    )


def _show_overhead(timing: Timing) -> None:
    """An upper bound: imports outside the stages count twice."""
    lost = timing.cpu_seconds - sum(job["cpu_seconds"] for job in timing.jobs) + timing.import_seconds
    print(f"Orchestration and imports: at most {100 * lost / timing.cpu_seconds:.1f}% of the core-seconds")


def _checkout(root: Path) -> Path:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=REPOSITORY, text=True).split("\0")[:-1]:
        if os.path.lexists(REPOSITORY / name):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, root / name, follow_symlinks=False)
    subprocess.run("git init --quiet && sh workflow/pipeline.sh dvc_yaml", shell=True, cwd=root, check=True)
    return root
