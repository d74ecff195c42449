import subprocess
import sys
from pathlib import Path


def test_the_gpu_tests_pass_on_two_pretend_gpus():
    files = ["tests/gpu/test_gpu.py", "tests/gpu/pretend_checks.py"]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "gpu.pretend", "-k", "not mps", *files]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
    assert "skipped" not in done.stdout
