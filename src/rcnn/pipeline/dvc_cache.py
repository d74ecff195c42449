"""DVC trusts every read-only file in its cache, and would link a damaged one over a sound result."""

import filecmp
import hashlib
from pathlib import Path

lazy from dvc.config import Config

from rcnn.parallel import ordered_map
from rcnn.pipeline.workspace import Workspace


def drop_damaged_copies(workspace: Workspace, folder: Path, workers: int) -> None:
    """Delete from the cache what differs from the file in `folder` that it stands for."""
    dvc_folder = workspace.root / ".dvc"
    cache = Path(Config(str(dvc_folder))["cache"].get("dir") or dvc_folder / "cache") / "files/md5"

    def check(file: Path) -> None:
        with file.open("rb") as stream:
            md5 = hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
        copy = cache / md5[:2] / md5[2:]
        if copy.exists() and not copy.samefile(file) and not filecmp.cmp(copy, file, shallow=False):
            copy.unlink()

    list(ordered_map(check, (path for path in folder.rglob("*") if path.is_file()), workers))
