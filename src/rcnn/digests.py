"""Content hashes, remembered so that an unchanged file is read only once."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash

from rcnn.files import write_atomically

# A file that changed this recently could change again without its times moving.
SETTLED_NS = 2 * 10**9


def digest(value: Any) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True).encode())


def file_digest(path: Path | str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]


class Memo:
    """Answers that can always be worked out again, so losing or damaging one costs only time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def remember(self, subject: str, stamp: Any, compute: Callable[[Any], Any]) -> Any:
        """`compute(previous answer or None)`, unless it was last asked about `subject` with the same `stamp`."""
        path, wanted = self.folder / f"{digest(subject)}.json", digest(stamp)
        previous = None
        with suppress(OSError, ValueError, TypeError):
            check, known, answer = json.loads(path.read_bytes())
            if check == digest([known, answer]):
                if known == wanted:
                    return answer
                previous = answer
        answer = compute(previous)
        with suppress(OSError):
            write_atomically(path, json.dumps([digest([wanted, answer]), wanted, answer]))
        return answer

    def forget(self) -> None:
        for path in self.folder.glob("[0-9a-f]" * 16 + ".json"):
            path.unlink(missing_ok=True)

    def files(self, folder: Path, names: Iterable[str]) -> dict[str, str]:
        """The digest of each file, by its name within `folder`."""
        root, now = os.fspath(folder.absolute()), time.time_ns()
        stamps = {}
        for name in names:
            status = os.stat(f"{root}/{name}")  # noqa: PTH116
            # The change time cannot be set back, unlike the modification time.
            unsettled = now if now - status.st_ctime_ns < SETTLED_NS else ""
            stamps[name] = (
                f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino} {unsettled}"
            )

        def refresh(previous: dict[str, list[str]] | None) -> dict[str, list[str]]:
            known = previous or {}
            return {
                name: known[name]
                if known.get(name, [""])[0] == stamp
                else [stamp, file_digest(f"{root}/{name}")]
                for name, stamp in stamps.items()
            }

        return {name: value for name, (_, value) in self.remember(root, stamps, refresh).items()}
