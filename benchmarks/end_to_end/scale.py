"""Each stage's time and memory on 1,000 generated images and on 10,000, which is the size of VOC2007."""

from pathlib import Path

import pandas as pd
from timing import by_stage, show, timed

from rcnn.params.block import validate
from rcnn.params.loading import merge, preset_values
from rcnn.params.schema import Params
from rcnn.pipeline.plan import make_plan
from rcnn.pipeline.snakemake import marker
from rcnn.pipeline.workspace import Workspace

SIZES = (1000, 10_000)
# Cheap networks, so that what surrounds them shows.
WARPED = {
    "features": {"backbone": "resnet18", "layer": "pool5", "size": 48, "context": 3, "bins": 2},
    "finetune": {"steps": 20, "width": 256},
}
METHODS = {
    "warped regions and SVMs": WARPED,
    "the same, with a mining cache that both sizes fill": WARPED | {"svm": {"cache_size": 500}},
    "shared maps and a head": merge(
        preset_values("modern"),
        {"features": {"backbone": "resnet18", "map_size": 128, "map_views": 1}, "finetune.steps": 100},
    ),
}
PROPOSALS = {"mode": "single", "size": 200, "max_boxes": 32}


def run(folder: Path) -> None:
    _run_jobs(folder / "compiling", 80, WARPED)
    for name, method in METHODS.items():
        small, large = (_run_jobs(folder / str(images), images, method) for images in SIZES)
        table = pd.concat({SIZES[0]: small, SIZES[1]: large, "times": large / small}, axis=1)
        print(name)
        show(table, 2)


def _run_jobs(root: Path, images: int, method: dict) -> pd.DataFrame:
    """One at a time, each in a process of its own, as under Snakemake. Seconds leave out the process's start."""
    root.mkdir(exist_ok=True)
    scenes = {"train_images": images // 2, "test_images": images // 2, "classes": 20}
    params = validate(Params, method | {"dataset": {"scenes": scenes}, "proposals": PROPOSALS})
    jobs = []
    for job in make_plan(params, Workspace(root, root)).unfinished():
        timing = timed(f"python -m rcnn.pipeline job {marker(job.id)}", root)
        jobs += [done | {"MB": timing.peak_bytes / 1e6} for done in timing.jobs]
    return by_stage(jobs).agg({"seconds": "sum", "cpu_seconds": "sum", "MB": "max"})
