"""Finished jobs, each in a folder named by its key, with a manifest of its files' hashes."""

import json
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from rcnn.digests import Memo, digest, file_digest
from rcnn.files import write_atomically

MANIFEST = "manifest.json"
# Nothing else is ever pruned: RCNN_STORE may name a folder that has a `work/` of its own.
_ENTRY = re.compile(r"\w+/[0-9a-f]{16}(-\d+of\d+)?")
Manifest = dict[str, Any]  # id, recipe, files {name: digest}, provenance


class Store:
    """An entry's id is `<stage>/<key>`. Entries are read-only, and appear by an atomic rename."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.memo = Memo(folder / "memo")

    def path(self, entry: str) -> Path:
        return self.folder / "entries" / entry

    def checkpoint(self, entry: str) -> Path:
        """A file that outlives a failed attempt at the entry."""
        return self.folder / "work" / f"{entry}.checkpoint"

    def manifest(self, entry: str, folder: Path | None = None) -> Manifest | None:
        """The entry's manifest, if the store (or `folder`) holds the entry whole and undamaged."""
        folder = folder or self.path(entry)
        manifest = read_manifest(folder)
        if manifest is None or manifest["id"] != entry:
            return None
        with suppress(OSError):
            if self.memo.files(folder, files_below(folder)) == manifest["files"]:
                return manifest
        return None

    @contextmanager
    def lock(self, entry: str, timeout: float = -1) -> Iterator[None]:
        """Keeps two experiments from computing the same entry at once."""
        with FileLock(self.folder / "locks" / f"{entry}.lock", timeout=timeout):
            yield

    @contextmanager
    def draft(self, entry: str) -> Iterator[Path]:
        """An empty folder to fill and `seal`. Hold the entry's lock."""
        folder = self.folder / "work" / entry
        remove(folder)
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            remove(folder)

    def seal(self, draft: Path, entry: str, **description: Any) -> None:
        files = {name: file_digest(draft / name) for name in files_below(draft)}
        manifest = {"id": entry, **description, "files": files}
        write_atomically(draft / MANIFEST, json.dumps({**manifest, "check": digest(manifest)}, indent=1))
        self._install(draft, entry)

    def adopt(self, entry: str, folder: Path) -> bool:
        """Take an entry over from a results folder, which is how `dvc pull` fills the store."""
        manifest = self.manifest(entry, folder)
        if manifest is not None:
            with self.lock(entry), self.draft(entry) as draft:
                if self.manifest(entry) is None:
                    link_files(folder, [*manifest["files"], MANIFEST], draft)
                    self._install(draft, entry)
        return manifest is not None

    def reuse(self, stage: str, recipe: str, names: Iterable[str], draft: Path) -> set[str]:
        """Link those per-image files into `draft` that another entry made by the same recipe. Returns the rest."""
        missing = set(names)
        for folder in sorted(self.path(stage).glob("*")):
            manifest = read_manifest(folder)
            if manifest and manifest["recipe"] == recipe and missing & manifest["files"].keys():
                with suppress(OSError):  # pruned meanwhile
                    found = self.memo.files(folder, files_below(folder))
                    for name in sorted(missing & manifest["files"].keys()):
                        if found.get(name) == manifest["files"][name]:
                            link_files(folder, [name], draft)
                            missing.remove(name)
        return missing

    def entries(self) -> list[str]:
        return sorted(_entries_in(self.path("")))

    def prune(self, kept: set[str]) -> None:
        """Remove all other entries, and what killed jobs left. What is being computed stays."""
        leftovers = _entries_in(self.folder / "work")
        for entry in sorted({*self.entries(), *leftovers} - kept):
            with suppress(Timeout), self.lock(entry, timeout=0):
                remove(self.path(entry))
                remove(self.folder / "work" / entry)
                self._drop_checkpoint(entry)
        self.memo.forget()

    def _install(self, draft: Path, entry: str) -> None:
        for name in [*files_below(draft), MANIFEST]:
            if (draft / name).stat().st_mode & stat.S_IWUSR:
                (draft / name).chmod(0o444)
        discard(self.path(entry))
        self.path(entry).parent.mkdir(parents=True, exist_ok=True)
        draft.rename(self.path(entry))
        self._drop_checkpoint(entry)

    def _drop_checkpoint(self, entry: str) -> None:
        for file in (self.folder / "work").glob(f"{entry}.*"):
            file.unlink(missing_ok=True)


def _entries_in(folder: Path) -> set[str]:
    return set(filter(_ENTRY.fullmatch, (f"{path.parent.name}/{path.stem}" for path in folder.glob("*/*"))))


def read_manifest(folder: Path) -> Manifest | None:
    with suppress(OSError, ValueError, KeyError, AttributeError, TypeError):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest.pop("check") == digest(manifest):
            return manifest
    return None


def files_below(folder: Path) -> list[str]:
    """Sorted relative names, without the manifest and hidden files."""
    start = len(os.fspath(folder)) + 1
    names = (
        f"{parent}/{name}"[start:] for parent, _, names in os.walk(folder) for name in names if name[0] != "."
    )
    return sorted(name for name in names if name != MANIFEST)


def link_files(source: Path, names: Iterable[str], target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(source / name, target / name)
        except OSError:  # another file system, or one without hard links
            shutil.copyfile(source / name, target / name)


def remove(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)


def discard(folder: Path) -> None:
    """Remove a damaged entry. DVC's cache may share its files, and checks again only those that are writable."""
    for name in [*files_below(folder), MANIFEST]:
        with suppress(OSError):
            (folder / name).chmod(0o644)
    remove(folder)
