"""Which name in a file of proposals means which of a run's images.

The file may come from another machine, and may hold images that the run leaves out, among them namesakes of its own.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from rcnn.data.dataset import Sample
from rcnn.data.entries import counted
from rcnn.data.files import is_image, suffix
from rcnn.data.layout import as_posix, place, stem

Parts = tuple[str, ...]


def match_names(names: Iterable[str], samples: Sequence[Sample]) -> list[str]:
    """Each sample's name, or a ValueError that lists the samples with none or with several."""
    endings: dict[Parts, list[str]] = defaultdict(list)
    for name in names:
        parts = _parts(name)
        for start in range(len(parts)):
            endings[parts[start:]].append(name)

    matched, missing, ambiguous = [], [], []
    owners: dict[str, str] = {}
    for sample in samples:
        found = _closest(sample, endings)
        if len(found) > 1:
            ambiguous.append(f"{sample.id} could be {found[0]!r} or {found[1]!r}")
        elif found and (owner := owners.setdefault(found[0], sample.id)) != sample.id:
            ambiguous.append(f"{found[0]!r} could be {owner} or {sample.id}")
        elif not found:
            bare = [name for name in endings.get(_parts(sample.id)[-1:], []) if len(_parts(name)) == 1]
            if bare and "/" in sample.id:
                ambiguous.append(f"{bare[0]!r} could be {sample.id} or a namesake in another folder")
            else:
                missing.append(sample.id)
        matched += found
    problems = []
    if missing:
        remedy = "Add their boxes, or the box 0,0,0,0 for an image that has none."
        problems.append(f"{counted('images of this run have no rows', missing)}. {remedy}")
    if ambiguous:
        remedy = "Name each image in one way, by its path within the dataset."
        problems.append(f"{counted('names are ambiguous', ambiguous)}. {remedy}")
    if problems:
        raise ValueError("\n  ".join(problems))
    return matched


def single_spaced(name: str) -> str:
    return " ".join(name.split())


def _closest(sample: Sample, endings: dict[Parts, list[str]]) -> list[str]:
    """The names that share the longest ending with the sample's path, or else with its id."""
    # An id is as long as it takes to be unique in the dataset, so a name must share at least that much.
    shortest = len(_parts(sample.id))
    for path in (sample.path.as_posix() if sample.path else sample.id, sample.id):
        parts = _parts(path)
        for start in range(len(parts) - shortest + 1):
            found = endings.get(parts[start:], [])
            if is_image(sample.id):  # only the extension tells it from a namesake
                found = [name for name in found if suffix(name) == suffix(sample.id)]
            if found:
                fits = [_fit(name, path, len(parts) - start) for name in found]
                best = max(fits)
                return [name for name, fit in zip(found, fits, strict=True) if fit == best]
    return []


def _fit(name: str, path: str, shared: int) -> tuple[bool, ...]:
    """Two spellings of one image, such as `a` and `a.jpg`, tie: its boxes could be under either."""
    return (
        len(_parts(name)) == shared,
        stem(as_posix(name)) == stem(path),
        not (is_image(name) and is_image(path)) or suffix(name) == suffix(path),
    )


def _parts(name: str) -> Parts:
    """A path's folders and stem, spelt so that Windows, macOS and spreadsheets agree on them."""
    folded = single_spaced(unicodedata.normalize("NFC", name).casefold())
    path = as_posix(folded.encode(errors="backslashreplace").decode())
    last = stem(path)
    return *place(path), last.lstrip("0") if last.isdecimal() else last
