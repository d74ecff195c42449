"""The rule for every path that a user names as an output: rcnn replaces only what it wrote.

Each output holds a checksum of itself, so a copy is recognised anywhere, and an edited file is the user's.
"""

import os
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rcnn.errors import RcnnError
from rcnn.files import write_atomically
lazy from rcnn.tensor_file import load_tensors

_LABEL = b"rcnn_checksum"


@dataclass(frozen=True)
class Kind:
    """A format whose readers pass over the checksum, which stands `tail` bytes before the end."""

    name: str
    mark: Callable[[int], bytes]  # of one length for all checksums
    tail: int
    blank: bytes = b""  # a file without results: it has no place for a mark, and nothing to lose

    def sign(self, data: bytes) -> bytes:
        if data == self.blank:
            return data
        end = len(data) - self.tail
        return data[:end] + self.mark(zlib.crc32(data)) + data[end:]

    def recognises(self, path: Path) -> bool:
        data = path.read_bytes()
        end = len(data) - self.tail
        unsigned = data[: end - len(self.mark(0))] + data[end:]
        return data in (b"", self.blank) or data == self.sign(unsigned)


class _Report(Kind):
    def recognises(self, path: Path) -> bool:
        page = path.read_bytes()
        if _LABEL in page:
            return super().recognises(path)
        # The workflow's pages, and those of version 0.1.0, have no checksum.
        return "· R-CNN report</title>\n<style>".encode() in page and page.rstrip().endswith(b"</html>")


class _Model(Kind):
    def recognises(self, path: Path) -> bool:
        try:
            _, description = load_tensors(path)
        except RcnnError:
            return False
        return isinstance(description, dict) and "format_version" in description


def _jpeg_comment(checksum: int) -> bytes:
    text = b"%s %08x" % (_LABEL, checksum)
    return b"\xff\xfe" + struct.pack(">H", 2 + len(text)) + text


def _png_text(checksum: int) -> bytes:
    chunk = b"tEXt%s\0%08x" % (_LABEL, checksum)
    return struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))


def _far_decimals(checksum: int) -> bytes:
    """A table has no comments. These digits follow its last number, too far down to change it."""
    return b"%030d" % checksum


CSV_HEADER = "image,class,score,x1,y1,x2,y2\n"

JPEG = Kind("a drawing", _jpeg_comment, tail=2)
PNG = Kind("a drawing", _png_text, tail=12)
COCO = Kind("a results file", lambda crc: b', "%s": "%08x"' % (_LABEL, crc), len("}\n]\n"), b"[\n]\n")
CSV = Kind("a results file", _far_decimals, tail=1, blank=CSV_HEADER.encode())
VOC = Kind("a results file", _far_decimals, tail=1)
REPORT = _Report("a report", lambda crc: b"\n<!-- %s %08x -->\n" % (_LABEL, crc), tail=0)
MODEL = _Model("a model", lambda crc: b"", tail=0)  # its header has a checksum already
DRAWINGS = {".jpg": JPEG, ".jpeg": JPEG, ".png": PNG}


def is_drawing(path: Path) -> bool:
    """Reads only the end of any other image. One that cannot be read is left for its reader to report."""
    if not (kind := DRAWINGS.get(path.suffix.lower())):
        return False
    try:
        with path.open("rb") as file:
            file.seek(-kind.tail - len(kind.mark(0)), os.SEEK_END)
            return _LABEL in file.read() and kind.recognises(path)
    except OSError:
        return False


def check_output(path: Path, kind: Kind) -> None:
    """Raise what `write_output` would, before the work is done."""
    with _errors_naming(path):
        if path.is_dir():
            raise RcnnError(f"Cannot write {path}: it is a folder")
        if path.exists(follow_symlinks=False) and not (path.is_file() and kind.recognises(path)):
            raise RcnnError(
                f"Will not overwrite {path}: it is not {kind.name} as rcnn wrote it. "
                "Choose another place, or delete it."
            )
        folder = next(parent for parent in path.absolute().parents if parent.exists(follow_symlinks=False))
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise RcnnError(f"Cannot write {path}: {folder} is not a writable folder")


def write_output(path: Path, data: bytes, kind: Kind) -> None:
    """The new file takes the old one's name, so other links to the old one keep their contents."""
    check_output(path, kind)
    with _errors_naming(path):
        write_atomically(path, kind.sign(data))


@contextmanager
def _errors_naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RcnnError(f"Cannot write {path}: {error.strerror}") from None
