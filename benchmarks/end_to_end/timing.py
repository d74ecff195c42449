"""Timing a command as a user would run it."""

import json
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from rcnn.parallel import available_cores
from rcnn.pipeline.execution import JOURNAL

REPOSITORY = Path(__file__).parents[2]
# A child's peak memory counts from its parent's, so a small process stands between.
LAUNCHER = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1], shell=True, stdout=sys.stderr).pid, 0)
print([status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss])
"""
RSS_BYTES = 1 if sys.platform == "darwin" else 1024
IMPORT_LINE = re.compile(r"import time: +(\d+) \|.*\n")


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float  # of the command and all that it started
    import_seconds: float  # summed over those processes
    peak_bytes: int  # of the largest of them
    jobs: list[dict]  # what it added to the store's journal

    def row(self) -> dict[str, float]:
        return {
            "seconds": self.seconds,
            "core-seconds": self.cpu_seconds,
            "in imports": self.import_seconds,
            "cores busy %": 100 * self.cpu_seconds / self.seconds / available_cores(),
            "peak MB": self.peak_bytes / 1e6,
        }


def timed(command: str, folder: Path, **variables: str) -> Timing:
    before, started = len(_journal(folder)), time.perf_counter()
    variables = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"} | variables
    launch = [sys.executable, "-ISc", LAUNCHER, command]
    done = subprocess.run(launch, cwd=folder, env=variables, text=True, capture_output=True)
    status, cpu_seconds, peak = json.loads(done.stdout)
    output = done.stderr
    seconds, imports = time.perf_counter() - started, sum(map(int, IMPORT_LINE.findall(output))) / 1e6
    if status:
        raise SystemExit(f"{IMPORT_LINE.sub('', output)}\n`{command}` failed")
    return Timing(seconds, cpu_seconds, imports, peak * RSS_BYTES, _journal(folder)[before:])


def by_stage(jobs: list[dict]) -> pd.api.typing.DataFrameGroupBy:
    table = pd.DataFrame(jobs)
    return table.groupby(table.name.str.partition("/")[0].rename(None), sort=False)


def shares(timing: Timing) -> pd.Series:
    """Where the cores' time went, in percent of all that they had."""
    seconds = by_stage(timing.jobs).cpu_seconds.sum()
    available = timing.seconds * available_cores()
    seconds["outside the stages"] = timing.cpu_seconds - seconds.sum()
    seconds["idle cores"] = available - timing.cpu_seconds
    seconds["imports, within those rows"] = timing.import_seconds
    return 100 * seconds / available


def show(table: dict | pd.DataFrame, digits: int = 1) -> None:
    table = pd.DataFrame(table).T if isinstance(table, dict) else table
    print(table.to_string(float_format=f"{{:.{digits}f}}".format, na_rep=""), end="\n\n", flush=True)


def _journal(folder: Path) -> list[dict]:
    path = folder / ".rcnn/store" / JOURNAL
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []
