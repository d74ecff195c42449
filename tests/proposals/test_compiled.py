"""The kernel cache, tried in fresh processes on a copy of the package that has never run."""

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import rcnn
from rcnn.proposals import descriptors
from rcnn.proposals.search import selective_search

SEARCH = """
import sys
import numpy as np
from rcnn.proposals.search import selective_search
print(selective_search(np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8), "turbo").tolist())
assert not {"torch", "skimage"} & set(sys.modules)
"""
CALLER = """
from rcnn.proposals.callee import number
from rcnn.compiled import kernel
@kernel
def answer():
    return number()
"""
CALLEE = """
from rcnn.compiled import helper
@helper
def number():
    return {}
"""
ANSWER = "from rcnn.proposals.caller import answer; print(answer())"


@pytest.fixture
def site(tmp_path):
    package = tmp_path / "site" / "rcnn"
    shutil.copytree(Path(rcnn.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "proposals" / "caller.py").write_text(CALLER)
    (package / "proposals" / "callee.py").write_text(CALLEE.format(1))
    (tmp_path / "home").mkdir()
    yield package.parent
    set_mode(tmp_path, 0o755)


def set_mode(folder, mode):
    for path in (folder, *folder.rglob("*")):
        path.chmod(mode)


def start(site, code, prefix=()):
    home = str(site.parent / "home")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"PYTHONPATH": str(site), "HOME": home, "XDG_CACHE_HOME": home, "NUMBA_DEBUG_CACHE": "1"}
    command = [*prefix, sys.executable, "-c", code]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def finish(job):
    """What a job printed last, and the cache files that it wrote."""
    lines = job.communicate()[0].splitlines()
    assert job.returncode == 0
    return lines[-1], [line for line in lines if "data saved" in line]


def test_eight_cold_jobs_compile_each_kernel_once(site):
    jobs = [start(site, SEARCH) for _ in range(8)]
    outputs, saved = zip(*map(finish, jobs), strict=True)
    pixels = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)
    assert set(outputs) == {str(selective_search(pixels, "turbo").tolist())}
    assert sum(map(len, saved)) == len(list(site.rglob("*.nbc"))) > 0


def test_an_edit_to_a_helper_in_another_file_recompiles(site):
    assert finish(start(site, ANSWER))[0] == "1"
    assert finish(start(site, ANSWER)) == ("1", [])
    (site / "rcnn" / "proposals" / "callee.py").write_text(CALLEE.format(22))
    assert finish(start(site, ANSWER))[0] == "22"


@pytest.mark.parametrize("writable_home", [True, False])
def test_a_read_only_package(site, writable_home):
    prefix = []
    if os.geteuid() == 0:  # root ignores file modes unless the job gives up that right
        prefix = ["setpriv", "--inh-caps=-dac_override", "--bounding-set=-dac_override"]
    set_mode(site if writable_home else site.parent, 0o555)
    probe = f"import os; assert not os.access({str(site)!r}, os.W_OK)"
    if (prefix and not shutil.which(prefix[0])) or start(site, probe, prefix).wait() != 0:
        pytest.skip("cannot make a folder read-only for this user")
    output, saved = finish(start(site, ANSWER, prefix))
    assert (output, len(saved)) == ("1", writable_home)
    assert not list(site.rglob("__pycache__"))
    assert finish(start(site, ANSWER, prefix)) == ("1", [])


def test_every_kernel_is_cached_in_that_one_way():
    sources = Path(rcnn.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if "njit" in path.read_text()] == ["compiled.py"]


def test_kernels_release_the_gil():
    arguments = np.zeros(10**5, np.uint32), np.zeros((3, 10**5), np.uint8), np.zeros((1, 1), np.int32)
    descriptors._count_votes(*arguments)
    main_ran, seen = [], []

    def call_until_main_runs():
        for _ in range(20_000):
            descriptors._count_votes(*arguments)
            if main_ran:
                seen.append(True)
                return

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so the main thread gets the GIL back only if the worker lets go of it
    try:
        worker = threading.Thread(target=call_until_main_runs)
        worker.start()
        main_ran.append(True)
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert seen
