"""Which images show the same photo: identical files, and Roboflow's variants of one upload."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from rcnn.boxes import pairwise_iou
from rcnn.data.dataset import Sample
from rcnn.data.entries import counted

ROBOFLOW_MARK = ".rf."  # `a b.jpg` is exported as `a-b_jpg.rf.<hash>.jpg`, once for each augmentation
_SAME_BOX = 0.5  # IoU


def photo_ids(samples: Iterable[Sample]) -> dict[str, str]:
    """For each sample's id, an id that it shares with all its copies and variants, and with no other."""
    distinct = list({sample.id: sample for sample in samples}.values())
    parents = {sample.id: sample.id for sample in distinct}

    def root(key: str) -> str:
        while parents[key] != key:
            parents[key] = parents[parents[key]]
            key = parents[key]
        return key

    first: dict[object, str] = {}
    for key, mark in (*_contents(distinct), *_uploads(distinct)):
        parents[root(key)] = root(first.setdefault(mark, key))
    return {key: root(key) for key in parents}


def shared_photos(first: Sequence[Sample], second: Sequence[Sample], photos: dict[str, str]) -> list[str]:
    """The images of `second` whose photo is in `first`, each as `its id = the other's id` if those differ."""
    ids, by_photo = {sample.id for sample in first}, {photos[sample.id]: sample.id for sample in first}
    return [
        sample.id if sample.id in ids else f"{sample.id} = {by_photo[photos[sample.id]]}"
        for sample in second
        if photos[sample.id] in by_photo
    ]


def leak_problem(first: str, second: str, pairs: list[str]) -> str:
    problem = counted(f"Images in both {first!r} and {second!r}, as themselves, copies or variants", pairs)
    remedy = "Remove them from one split."
    if any(ROBOFLOW_MARK in pair for pair in pairs):
        remedy += f" If different photos have the same name before {ROBOFLOW_MARK!r}, rename one."
    return f"{problem}. The score would be false. {remedy}"


def conflicting_copies(samples: Sequence[Sample]) -> list[list[Sample]]:
    """The groups of identical files whose labels disagree. Roboflow's variants may be flipped, and are not compared."""
    by_id, groups = {sample.id: sample for sample in samples}, defaultdict(list)
    for key, content in _contents(list(by_id.values())):
        groups[content].append(by_id[key])
    return [group for group in groups.values() if not all(_agree(group[0], other) for other in group[1:])]


def conflict_notes(conflicts: Sequence[Sequence[Sample]]) -> list[str]:
    names = [" = ".join(sample.id for sample in copies) for copies in conflicts]
    return [counted("Copies of one photo with conflicting labels; keep one of each", names)] if names else []


def _agree(first: Sample, second: Sample) -> bool:
    """Whether they label the same objects. Two drawings of a box are never quite the same."""
    same = (pairwise_iou(first.boxes, second.boxes) >= _SAME_BOX) & (first.labels[:, None] == second.labels)
    return len(first.boxes) == len(second.boxes) and bool(same.any(axis=0).all() and same.any(axis=1).all())


def _contents(samples: list[Sample]) -> Iterator[tuple[str, bytes]]:
    sizes = {sample.id: sample.path.stat().st_size for sample in samples if sample.path}
    files_of_size = Counter(sizes.values())
    for sample in samples:
        if sample.path and files_of_size[sizes[sample.id]] > 1:  # the others need no reading
            yield sample.id, hashlib.sha256(sample.path.read_bytes()).digest()


def _uploads(samples: list[Sample]) -> Iterator[tuple[str, str]]:
    """Each of Roboflow's images, and each original of one, with the name that it was uploaded under."""
    names = {
        sample.id: sample.path.name if sample.path else sample.id.rpartition("/")[2] for sample in samples
    }
    uploads = {key: re.sub(r"[\W_]+", "_", name.partition(ROBOFLOW_MARK)[0]) for key, name in names.items()}
    exported = {uploads[key] for key, name in names.items() if ROBOFLOW_MARK in name}
    return ((key, upload) for key, upload in uploads.items() if upload in exported)
