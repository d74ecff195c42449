"""Peers get environments of their own, since their builds of OpenCV cannot share one with ours."""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def install_peers(name: str) -> Path:
    """The Python that has the packages in peers/NAME.txt."""
    environment, requirements = HERE.parent / ".venv-peers" / name, HERE / "peers" / f"{name}.txt"
    python, installed = environment / "bin/python", environment / "installed.txt"
    if not installed.exists() or installed.read_text() != requirements.read_text():
        subprocess.run(
            [sys.executable, "-m", "uv", "venv", "-q", "--clear", "-p", sys.executable, environment],
            check=True,
        )
        subprocess.run(
            [sys.executable, "-m", "uv", "pip", "install", "-q", "-p", python, "-r", requirements], check=True
        )
        installed.write_text(requirements.read_text())
    return python
