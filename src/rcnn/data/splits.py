"""Which images to train on and which to test on."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rcnn.data.dataset import Dataset, Sample
from rcnn.data.entries import counted
from rcnn.data.layout import split_name
from rcnn.errors import RcnnError
from rcnn.params.dataset import DatasetParams

AUTO = "auto"
HOLDOUT = "holdout"

Samples = tuple[Sample, ...]


@dataclass(frozen=True)
class Splits:
    train: Samples
    test: Samples
    train_name: str
    test_name: str
    notes: tuple[str, ...] = ()  # what was decided, for the user to read


def choose_splits(dataset: Dataset, params: DatasetParams) -> Splits:
    """The training and test images that `params` asks for, each sorted by id. They never share an image."""
    train_name = _auto_train(dataset, params.test) if params.train == AUTO else params.train
    train = find_split(dataset, train_name)
    test_name = _auto_test(dataset, train_name) if params.test == AUTO else params.test
    notes = []
    if test_name == HOLDOUT and HOLDOUT not in dataset.splits:
        train, test = _hold_out(train, params)
        notes.append(
            f"Split {train_name!r} by image with seed {params.seed}: {len(train):,} to train on, and "
            f"{len(test):,} held out to test on"
        )
    else:
        test = find_split(dataset, test_name)
        _refuse_overlap(train, test, train_name, test_name)

    available = {"training": len(train), "test": len(test)}
    if params.images_per_class:
        train = _few_of_each_class(train, params.images_per_class, params.seed)
    train = _at_most(train, params.max_train_images, params.seed)
    test = _at_most(test, params.max_test_images, params.seed)
    for role, name, samples in (("training", train_name, train), ("test", test_name, test)):
        if len(samples) < available[role]:
            notes.append(
                f"Using {len(samples):,} of {available[role]:,} {role} images, drawn with seed {params.seed}"
            )
        if not any(map(_classes, samples)):
            raise RcnnError(f"The {len(samples):,} {role} images from {name!r} have no objects")
    trained, tested = (set().union(*map(_classes, samples)) for samples in (train, test))
    if missing := sorted(tested - trained):
        notes.append(counted("Classes with test objects but no training objects, which score AP 0", missing))
    if missing := sorted(trained - tested):
        notes.append(counted("Classes with no test objects, left out of the mean", missing))
    return Splits(train, test, train_name, test_name, tuple(notes))


def refuse_copies(splits: Splits) -> None:
    """The same file under two names leaks into the test split as surely as one name in both lists."""
    originals = _originals(splits.train + splits.test)
    trained = {originals[sample.id] for sample in splits.train}
    if copies := [f"{s.id} = {originals[s.id]}" for s in splits.test if originals[s.id] in trained]:
        problem = counted("Test images that are copies of training images", copies)
        raise RcnnError(f"{problem}. The score would be false. Remove one of each pair.")


def find_split(dataset: Dataset, name: str) -> Samples:
    """A split by any spelling of its name, or several joined as in `train+val`."""
    samples: dict[str, Sample] = {}
    for part in [name] if name in dataset.splits else _parts(name):
        if part not in dataset.splits:
            raise RcnnError(f"{dataset.root} has no split {part!r}. Its splits: {', '.join(dataset.splits)}")
        samples |= {sample.id: sample for sample in dataset.splits[part]}
    return tuple(samples[key] for key in sorted(samples))


def default_test_split(dataset: Dataset) -> str:
    """The split to score when none is named: the one that training tests on, or else all images."""
    name = _auto_test(dataset, "trainval" if {"trainval", "test"} <= dataset.splits.keys() else "train")
    return "+".join(dataset.splits) if name == HOLDOUT else name


def _originals(samples: Samples) -> dict[str, str]:
    """For each id, the first id whose file has the same bytes."""
    sizes = {sample.id: sample.path.stat().st_size for sample in samples if sample.path}
    files_of_size = Counter(sizes.values())
    first: dict[bytes, str] = {}
    originals = {sample.id: sample.id for sample in samples}
    for sample in samples:
        if sample.path and files_of_size[sizes[sample.id]] > 1:  # the others need no reading
            digest = hashlib.sha256(sample.path.read_bytes()).digest()
            originals[sample.id] = first.setdefault(digest, sample.id)
    return originals


def _parts(name: str) -> list[str]:
    return [split_name(part.strip()) for part in name.split("+")]


def _classes(sample: Sample) -> set[str]:
    return set(sample.labels[~sample.difficult].tolist())


def _auto_train(dataset: Dataset, test: str) -> str:
    splits, tested = dataset.splits, _parts(test)
    if "trainval" in splits and "test" in splits and "val" not in tested:
        return "trainval"
    for name in ("train", "trainval"):
        if name in splits:
            return name
    others = [name for name in splits if name not in ("val", "test", *tested)]
    return "+".join(others or [name for name in splits if name not in tested][:1] or splits)


def _auto_test(dataset: Dataset, train: str) -> str:
    """`val` comes before `test`, which stays unseen while parameters are tuned."""
    trained = _parts(train)
    for name in ("test",) if "trainval" in trained else ("val", "test"):
        if name not in trained and any(map(_classes, dataset.splits.get(name, ()))):
            return name
    return HOLDOUT


def _draw(purpose: str, seed: int, name: str) -> float:
    """A number in [0, 1) that depends on nothing else, so that adding images moves no other image."""
    digest = hashlib.sha256(f"{purpose}/{seed}/{name}".encode(errors="surrogateescape")).digest()
    return int.from_bytes(digest[:6]) / 2**48


def _hold_out(samples: Samples, params: DatasetParams) -> tuple[Samples, Samples]:
    # Copies of a photo must stay on one side: identical files, and Roboflow's, which differ after ".rf.".
    photos = {name: original.partition(".rf.")[0] for name, original in _originals(samples).items()}
    draws = {name: _draw(HOLDOUT, params.seed, photo) for name, photo in photos.items()}
    labelled = sorted({draws[sample.id] for sample in samples if _classes(sample)})
    if len(labelled) < 2:
        raise RcnnError(
            "At least two different images with objects are needed: one to train on, one to test on"
        )
    cut = min(max(params.holdout, labelled[1]), labelled[-1])  # even a tiny set has objects on both sides
    return (
        tuple(sample for sample in samples if draws[sample.id] >= cut),
        tuple(sample for sample in samples if draws[sample.id] < cut),
    )


def _refuse_overlap(train: Samples, test: Samples, train_name: str, test_name: str) -> None:
    trained = {sample.id for sample in train}
    if shared := [sample.id for sample in test if sample.id in trained]:
        raise RcnnError(
            counted(
                f"Images in both the training split {train_name!r} and the test split {test_name!r}", shared
            )
            + f". The score would be false. Remove them from one split, or set dataset.test to {HOLDOUT}."
        )


def _shuffled(samples: Sequence[Sample], seed: int) -> list[Sample]:
    return sorted(samples, key=lambda sample: _draw("subset", seed, sample.id))


def _at_most(samples: Samples, count: int | None, seed: int) -> Samples:
    return tuple(sorted(_shuffled(samples, seed)[:count], key=lambda sample: sample.id))


def _few_of_each_class(samples: Samples, count: int, seed: int) -> Samples:
    """The first `count` images of each class in a seeded order, so a larger count only adds images."""
    seen: Counter[str] = Counter()
    chosen = []
    for sample in _shuffled(samples, seed):
        classes = _classes(sample)
        if any(seen[name] < count for name in classes):
            chosen.append(sample)
        seen.update(classes)
    return tuple(chosen)
