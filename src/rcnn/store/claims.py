"""Who uses a store: the runs that are going, and the entries that each folder has asked for."""

import json
import platform
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from rcnn.digests import digest
from rcnn.errors import RcnnError
from rcnn.files import write_atomically


class Claims:
    def __init__(self, store: Path, root: Path) -> None:
        self.store, root = store.resolve(), root.resolve()
        # A folder that holds the store is named from there, so that the two can be moved together.
        self.root = str(
            root.relative_to(self.store, walk_up=True) if self.store.is_relative_to(root) else root
        )
        self.own = self.store / "claims" / digest(self.root)

    def add(self, entry: str) -> None:
        if not (self.own / "folder.json").exists():
            write_atomically(self.own / "folder.json", json.dumps([self.root, platform.node()]))
        (self.own / entry).parent.mkdir(exist_ok=True)
        (self.own / entry).touch()

    def keep_only(self, entries: set[str]) -> None:
        for entry in _claimed(self.own) - entries:
            (self.own / entry).unlink()

    def of_other_folders(self) -> dict[str, set[str]]:
        """A folder that is missing counts as deleted only on the machine that it was used from."""
        claims = {}
        for file in sorted(self.own.parent.glob("*/folder.json")):
            root, machine = json.loads(file.read_bytes())
            folder = (self.store / root).resolve()
            if file.parent != self.own and (folder.is_dir() or machine != platform.node()):
                name = (
                    str(folder) if folder.is_dir() else f"{machine}:{folder} (if gone, delete {file.parent})"
                )
                claims[name] = _claimed(file.parent)
        return claims

    @contextmanager
    def running(self) -> Iterator[None]:
        """A lock for each run, which the system lets go of if the run is killed."""
        path = self.store / "runs" / f"{uuid.uuid4().hex}.run"
        lock = FileLock(path, thread_local=False)
        with self._gate():
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
            path.unlink(missing_ok=True)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Refuses while a run is going. One that starts meanwhile waits."""
        with self._gate():
            for path in (self.store / "runs").glob("*.run"):
                try:
                    with FileLock(path, timeout=0):
                        pass
                except Timeout:
                    raise RcnnError(f"A run is using {self.store}. Prune when it has ended.") from None
                path.unlink(missing_ok=True)
            yield

    def _gate(self) -> FileLock:
        return FileLock(self.store / "locks/runs.lock")


def _claimed(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.glob("*/*")}
