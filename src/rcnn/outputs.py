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
from typing import BinaryIO

from rcnn.errors import RcnnError
from rcnn.files import draft_of
lazy from rcnn.tensor_file import load_tensors

_LABEL = b"rcnn_checksum"
_BLOCK = 1 << 20  # bytes read at a time, since a video may not fit in memory


@dataclass(frozen=True)
class Kind:
    """A format whose readers pass over the checksum, which stands `tail` bytes before the end."""

    name: str
    mark: Callable[[int], bytes]  # of one length for all checksums
    tail: int
    blanks: tuple[
        bytes, ...
    ] = ()  # files without results: they have no place for a mark, and nothing to lose

    def sign(self, path: Path) -> None:
        if self._is_blank(path):
            return
        with path.open("r+b") as file:
            end = path.stat().st_size - self.tail
            checksum, tail = _checksum(file, end), file.read()
            file.seek(end)
            file.write(self.mark(zlib.crc32(tail, checksum)) + tail)

    def recognises(self, path: Path) -> bool:
        with path.open("rb") as file:
            checksum = _checksum(file, path.stat().st_size - self.tail - len(self.mark(0)))
            mark, tail = file.read(len(self.mark(0))), file.read()
        return self._is_blank(path) or mark == self.mark(zlib.crc32(tail, checksum))

    def _is_blank(self, path: Path) -> bool:
        size = path.stat().st_size
        return any(len(blank) == size and path.read_bytes() == blank for blank in (b"", *self.blanks))


def _checksum(file: BinaryIO, length: int) -> int:
    checksum = 0
    for left in range(length, 0, -_BLOCK):
        checksum = zlib.crc32(file.read(min(left, _BLOCK)), checksum)
    return checksum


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


def _mp4_box(checksum: int) -> bytes:
    box = b"free%s %08x" % (_LABEL, checksum)
    return struct.pack(">I", 4 + len(box)) + box


def _onnx_metadata(checksum: int) -> bytes:
    """One more of a model's `metadata_props`, its field 14. Protobuf takes fields in any order."""
    entry = b"\x0a%c%s\x12\x08%08x" % (len(_LABEL), _LABEL, checksum)
    return b"\x72%c%s" % (len(entry), entry)


def _far_decimals(checksum: int) -> bytes:
    """A table has no comments. These digits follow its last number, too far down to change it."""
    return b"%030d" % checksum


CSV_HEADER = "image,class,score,x1,y1,x2,y2\n"
TIMED_CSV_HEADER = CSV_HEADER.replace("image", "image,frame,time")

JPEG = Kind("a drawing", _jpeg_comment, tail=2)
PNG = Kind("a drawing", _png_text, tail=12)
MP4 = Kind("a drawn video", _mp4_box, tail=0)
ONNX = Kind("an exported model", _onnx_metadata, tail=0)
COCO = Kind("a results file", lambda crc: b', "%s": "%08x"' % (_LABEL, crc), len("}\n]\n"), (b"[\n]\n",))
CSV = Kind("a results file", _far_decimals, tail=1, blanks=(CSV_HEADER.encode(), TIMED_CSV_HEADER.encode()))
VOC = Kind("a results file", _far_decimals, tail=1)
REPORT = _Report("a report", lambda crc: b"\n<!-- %s %08x -->\n" % (_LABEL, crc), tail=0)
MODEL = _Model("a model", lambda crc: b"", tail=0)  # its header has a checksum already
DRAWINGS = {".jpg": JPEG, ".jpeg": JPEG, ".png": PNG, ".mp4": MP4}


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
    with output_draft(path, kind) as draft:
        draft.write_bytes(data)


@contextmanager
def output_draft(path: Path, kind: Kind) -> Iterator[Path]:
    """A file to write bit by bit. It then takes the old one's name, so other links to that keep their contents."""
    check_output(path, kind)
    with _errors_naming(path), draft_of(path) as draft:
        yield draft
        kind.sign(draft)
        check_output(path, kind)  # the writing may have taken hours


@contextmanager
def _errors_naming(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # of standard output, while results go to a file too
        raise
    except OSError as error:
        raise RcnnError(f"Cannot write {path}: {error.strerror}") from None
