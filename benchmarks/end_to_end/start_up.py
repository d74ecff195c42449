"""What is paid before any work: the interpreter, imports, compiling and hashing."""

import time
from pathlib import Path

import numpy as np
from inputs import write_inputs
from timing import show, timed

from rcnn.digests import SETTLED_NS, Memo

MODULES = (
    "rcnn",
    "rcnn.pipeline.__main__",
    "rcnn.proposals.search",
    "torch",
    "timm",
    "dvc.repo",
    "snakemake.cli",
)
HASHED_FILES, HASHED_BYTES = 2000, 100_000  # about a VOC photo's size


def run(folder: Path) -> None:
    rows = {"python": timed("python -c pass", folder).row()}
    rows |= {f"import {name}": timed(f"python -c 'import {name}'", folder).row() for name in MODULES}
    photo, kernels = write_inputs(folder / "data", copies=1)["small"][0], str(folder / "kernels")
    for name in ("compiling", "compiled"):
        rows[f"rcnn propose, {name}"] = timed(
            f"rcnn propose {photo} --top 1", folder, NUMBA_CACHE_DIR=kernels
        ).row()
    show(rows, 2)

    names = [f"{number}.bin" for number in range(HASHED_FILES)]
    for name in names:
        (folder / name).write_bytes(np.random.default_rng().bytes(HASHED_BYTES))
    time.sleep(SETTLED_NS / 1e9)
    for name in ("the first time", "when remembered"):
        started = time.perf_counter()
        Memo(folder / "memo").files(folder, names)
        print(
            f"Hashing {HASHED_FILES} files of {HASHED_BYTES} bytes, {name}: {time.perf_counter() - started:.2f} s"
        )
