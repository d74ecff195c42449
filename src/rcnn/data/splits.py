"""Which images to train on and which to test on."""

import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from rcnn.data.copies import ROBOFLOW_MARK, leak_problem, photo_ids, shared_photos
from rcnn.data.dataset import Dataset, Sample
from rcnn.data.entries import counted
from rcnn.data.layout import split_name, stem
from rcnn.errors import RcnnError
from rcnn.graph import FOLDS
from rcnn.params.dataset import DatasetParams

AUTO = "auto"
HOLDOUT = "holdout"
_FEWEST_NAMES = (
    5  # with fewer, as when each folder has a left.jpg and a right.jpg, the folders tell images apart
)

Samples = tuple[Sample, ...]


@dataclass(frozen=True)
class Splits:
    train: Samples
    test: Samples
    train_name: str
    test_name: str
    notes: tuple[str, ...] = ()  # what was decided, for the user to read
    scored: dict[str, Samples] = field(default_factory=dict)  # whole splits that training must not have seen


def choose_splits(dataset: Dataset, params: DatasetParams) -> Splits:
    """The training and test images that `params` asks for, each sorted by id. They never share an image."""
    train_name = _auto_train(dataset, params.test) if params.train == AUTO else params.train
    train = find_split(dataset, train_name)
    test_name = _auto_test(dataset, train_name) if params.test == AUTO else params.test
    notes = []
    if test_name == HOLDOUT and HOLDOUT not in dataset.splits:
        whole, scored = train, {}
        train, test = _hold_out(whole, params)
        notes.append(
            f"Split {train_name!r} by image with seed {params.seed}: {len(train):,} to train on, and "
            f"{len(test):,} held out to test on"
        )
        if copies := sorted({sample.id for sample in whole} - {sample.id for sample in train + test}):
            notes.append(counted("Copies of held-out images, not trained on", copies))
    else:
        test = find_split(dataset, test_name)
        _refuse_overlap(train, test, train_name, test_name)
        scored = _scored_later(dataset, train_name) | {test_name: test}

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
    return Splits(train, test, train_name, test_name, tuple(notes), scored)


def audit_splits(dataset: Dataset, params: DatasetParams) -> Splits:
    """Training's own images, so that its stored maps serve, and as `test` all the others. Copies are no error."""
    everything = dataset.samples
    if len(set(photo_ids(filter(_classes, everything)).values())) < FOLDS:
        raise RcnnError(f"An audit needs at least {FOLDS} different images with objects")
    try:
        train = choose_splits(dataset, params).train
    except RcnnError:  # as when the splits overlap, which is no reason not to look at the labels
        if (params.train, params.test) != (AUTO, AUTO):
            raise
        train = _hold_out(everything, params)[0]
    trained = {sample.id for sample in train}
    return Splits(train, tuple(s for s in everything if s.id not in trained), "train", "others")


def deal_folds(samples: Sequence[Sample], seed: int) -> list[int]:
    """Each image's fold. Copies of a photo stay together, and rare classes are spread over the folds."""
    photos, images = photo_ids(samples), Counter(name for sample in samples for name in _classes(sample))

    def rarest(sample: Sample) -> tuple[float, str]:
        return min(((images[name], name) for name in _classes(sample)), default=(math.inf, ""))

    order = dict.fromkeys(photos[sample.id] for sample in sorted(_shuffled(samples, seed), key=rarest))
    folds = {photo: turn % FOLDS for turn, photo in enumerate(order)}
    return [folds[photos[sample.id]] for sample in samples]


def refuse_copies(splits: Splits) -> None:
    """A photo leaks into a scored split under another name as surely as under its own."""
    photos = photo_ids([*splits.train, *chain(*splits.scored.values())])
    leaks = [
        leak_problem(splits.train_name, name, pairs)
        for name, samples in splits.scored.items()
        if (pairs := shared_photos(splits.train, samples, photos))
    ]
    if leaks:
        raise RcnnError("\n".join(leaks))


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


def _scored_later(dataset: Dataset, train_name: str) -> dict[str, Samples]:
    """The splits that a model will be scored on sooner or later, whichever this run tests on."""
    names = ["val", "test"] if _parts(train_name) == ["train"] else ["test"]
    splits = {name: dataset.splits.get(name, ()) for name in names if name not in _parts(train_name)}
    return {name: samples for name, samples in splits.items() if any(map(_classes, samples))}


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


def _holdout_names(samples: Samples) -> dict[str, str]:
    """What each image's side depends on. Not its id, which gains folders when a namesake is added."""
    names = {sample.id: stem(sample.id) for sample in samples}
    if len(set(names.values())) < _FEWEST_NAMES:
        names = {key: key for key in names}
    return {key: name.partition(ROBOFLOW_MARK)[0] for key, name in names.items()}


def _hold_out(samples: Samples, params: DatasetParams) -> tuple[Samples, Samples]:
    """Copies of held-out images are in neither part: moving them to one side would move an older image too."""
    draws = {key: _draw(HOLDOUT, params.seed, name) for key, name in _holdout_names(samples).items()}
    photos = photo_ids(samples)
    lowest: dict[str, float] = {}
    for key, draw in draws.items():
        lowest[photos[key]] = min(draw, lowest.get(photos[key], 1))
    labelled = sorted({lowest[photos[sample.id]] for sample in samples if _classes(sample)})
    if len(labelled) < 2:
        raise RcnnError(
            "At least two different images with objects are needed: one to train on, one to test on"
        )
    cut = min(max(params.holdout, labelled[1]), labelled[-1])  # even a tiny set has objects on both sides
    return (
        tuple(sample for sample in samples if lowest[photos[sample.id]] >= cut),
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
