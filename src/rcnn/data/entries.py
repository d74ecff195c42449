"""What the format readers hand over: annotations as written, and what was wrong with the files."""

import json
import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from sys import intern
from typing import Any, Literal
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from rcnn.errors import RcnnError

MAX_TEXT_BYTES = 20 * 10**6  # a list of names, or one image's polygons
MAX_XML_BYTES = 5 * 10**6
MAX_WHOLE_SET_BYTES = 200 * 10**6  # a CVAT or CSV file; or a LabelMe file, which holds its image
MAX_YAML_BYTES = 10**6
MAX_COCO_BYTES = 10**9  # COCO's own train2017 has 470 MB
MAX_OBJECTS = 10_000  # in one image
_NAMES_IN_A_NOTE = 10
_PROBLEMS_IN_AN_ERROR = 200


@dataclass(slots=True)
class Object:
    name: str
    corners: Sequence[float]  # left, top, right, bottom in the entry's units
    where: str  # how to find it in its file, such as "line 3"
    difficult: bool = False
    crowd: bool = False
    rotation: float = 0  # degrees about the centre; CVAT writes a turned box as an upright one plus this

    def __post_init__(self) -> None:
        # All of a dataset's objects are in memory at once. Packed and shared, they take half as much.
        self.name, self.where, self.corners = intern(self.name), intern(self.where), array("d", self.corners)


@dataclass(slots=True)
class Entry:
    """One image's annotation, before it is checked against the image. Paths are relative to the dataset."""

    source: str  # the annotation file
    name: str  # the path that stands for the image while the image itself is missing
    units: Literal["voc", "pixels", "fractions"]  # "voc" is pixels counted from 1, with both ends included
    image: str | None = None
    size: tuple[float, float] | None = None  # width and height, where the annotation gives them
    objects: list[Object] = field(default_factory=list)
    splits: tuple[str, ...] = ()
    image_id: int | str | None = None

    def add_to(self, split: str) -> None:
        if split not in self.splits:
            self.splits += (split,)


@dataclass
class Reading:
    """A folder as one format sees it. Problems are collected, so that the user gets them all at once."""

    root: Path
    format: str
    entries: list[Entry] = field(default_factory=list)
    declared_classes: list[str] = field(default_factory=list)
    category_ids: dict[str, int] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    remarks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def note(self, topic: str, name: str) -> None:
        self.remarks[topic].append(name)

    def notes(self) -> tuple[str, ...]:
        return tuple(counted(topic, names) for topic, names in self.remarks.items())

    def parse[Parsed](self, name: str, parser: Callable[[bytes], Parsed], limit: int) -> Parsed | None:
        """The parsed file, or None and a recorded problem. `parser` raises ValueError for bad content."""
        path = self.root / name
        try:
            if path.stat().st_size > limit:
                raise ValueError(f"over the limit of {limit // 10**6:,} MB for such a file")
            return parser(path.read_bytes())
        except UnicodeDecodeError:
            self.problems.append(f"{name}: not UTF-8 text; save it as UTF-8")
        except RecursionError:
            self.problems.append(f"{name}: nested too deeply to be an annotation")
        except (OSError, ValueError) as error:
            self.problems.append(f"{name}: {getattr(error, 'strerror', None) or error}")
        return None

    def lines(self, name: str) -> list[str]:
        """A text file's lines, stripped. Blank ones stay, so that line numbers hold."""
        return [line.strip() for line in (self.parse(name, parse_text, MAX_TEXT_BYTES) or "").splitlines()]

    def raise_problems(self) -> None:
        if problems := list(dict.fromkeys(self.problems)):
            count = "1 problem" if len(problems) == 1 else f"{len(problems):,} problems"
            if len(problems) > _PROBLEMS_IN_AN_ERROR:
                problems[_PROBLEMS_IN_AN_ERROR:] = [f"and {len(problems) - _PROBLEMS_IN_AN_ERROR:,} more"]
            raise RcnnError("\n  ".join([f"The {self.format} dataset {self.root} has {count}:", *problems]))


def counted(topic: str, names: Sequence[str]) -> str:
    """`topic (12): first, second, ... and 2 more`."""
    distinct = list(dict.fromkeys(names))
    rest = len(distinct) - _NAMES_IN_A_NOTE
    more = f" and {rest:,} more" if rest > 0 else ""
    return f"{topic} ({len(names):,}): {', '.join(distinct[:_NAMES_IN_A_NOTE])}{more}"


def number(value: object, what: str) -> float:
    """`value` as a float, or a ValueError that says which value it was."""
    if value is None or value == "":
        raise ValueError(f"{what} is missing")
    try:
        return float(str(value))
    except ValueError:
        raise ValueError(f"{what} should be a number such as 0.5, not {str(value)[:40]!r}") from None


def flag(value: object, what: str) -> bool:
    """A yes-or-no field, in the ways that tools spell it. Absent means no."""
    text = str(value).strip().lower()
    if text in ("1", "1.0", "true", "yes"):
        return True
    if text in ("0", "0.0", "false", "no", "", "none", "unspecified"):
        return False
    raise ValueError(f"{what} should be 0 or 1, not {text[:40]!r}")


def stated_size(width: object, height: object) -> tuple[float, float] | None:
    """The size that an annotation gives, unless it is absent, zero or nonsense."""
    try:
        size = number(width, "width"), number(height, "height")
    except ValueError:
        return None
    return size if all(1 <= side < 2**31 for side in size) else None


def polygon_corners(values: Sequence[float]) -> tuple[float, ...]:
    """x1, y1, x2, y2, ... -> the left, top, right and bottom of the box around those points."""
    if not all(map(math.isfinite, values)):  # min and max would hide a NaN
        raise ValueError("has a point that is not a finite number")
    return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])


def join_parts(shapes: Iterable[tuple[Object, object]]) -> list[Object]:
    """Objects from shapes, each with its group or None. Parts of one class and group are one object."""
    objects: dict[object, Object] = {}
    for position, (part, group) in enumerate(shapes):
        whole = objects.setdefault(position if group is None else (part.name, str(group)), part)
        if whole is not part:
            whole.corners = polygon_corners([*whole.corners, *part.corners])
    return list(objects.values())


def parse_xml(content: bytes) -> Element:
    try:
        return ElementTree.fromstring(content.lstrip())
    except DefusedXmlException:
        raise ValueError("defines XML entities, which are refused") from None
    except ElementTree.ParseError as error:
        raise ValueError(f"not valid XML: {error}. If it is in another encoding, save it as UTF-8") from None
    except LookupError, ValueError:
        raise ValueError(
            'in an encoding that is not read; save it as UTF-8, with encoding="utf-8" in its first line'
        ) from None


def parse_json(content: bytes, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    try:
        return json.loads(content, object_hook=object_hook)
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON: {error}") from None


def parse_text(content: bytes) -> str:
    if b"\0" in content:
        raise ValueError("not UTF-8 text; save it as UTF-8")
    return content.decode("utf-8-sig")
