"""One SVM a class, trained with hard-negative mining (R-CNN, section 2.3 and appendix B).

The images are visited in rounds that grow in size. A round scores its images once for all classes, adds the
negatives that violate the margin to each class's cache, refits, and evicts the negatives that have become easy.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from rcnn.boxes import best_match
from rcnn.data.dataset import Sample
from rcnn.networks.packing import Packed, concatenate, pack
from rcnn.networks.regions import LayerReader
from rcnn.parallel import ordered_map
from rcnn.params.schema import SvmParams
from rcnn.progress import progress
from rcnn.training.examples import Example, feature_scale, object_labels
from rcnn.training.liblinear import BIAS_FEATURE, USEFUL_THREADS, solve

HARD_ABOVE = -1.0001
EASY_BELOW = -1.2
FIRST_ROUND_IMAGES = 8
FIRST_ROUND_NEGATIVES = 1000  # taken at random, since there is no model yet
ROUND_GROWTH = 3  # the images seen so far multiply by this, and the support vectors by less


@dataclass(frozen=True)
class Negatives:
    rows: Packed
    ids: np.ndarray  # (N,) image << 32 | region, so that a later pass adds none twice
    priorities: np.ndarray  # (N,) which to keep when the cache is full: the score, or a random number

    def __getitem__(self, kept: np.ndarray) -> Negatives:
        return Negatives(self.rows[kept], self.ids[kept], self.priorities[kept])


@dataclass
class ClassSvm:
    name: str
    positives: Packed
    weights: np.ndarray
    bias: float = 0.0
    typical_positive: float = 1.0  # the median score of the positives
    cache: list[Negatives] = field(default_factory=list)
    added: int = 0  # since the cache was last trimmed

    def add(self, found: Negatives, limit: int) -> None:
        self.cache.append(found)
        self.added += len(found.ids)
        if self.added > limit / 2:
            self.trim(limit)

    def trim(self, limit: int) -> None:
        """Join the cache into one part that holds the `limit` highest priorities."""
        joined = Negatives(
            concatenate([part.rows for part in self.cache]),
            np.concatenate([part.ids for part in self.cache]),
            np.concatenate([part.priorities for part in self.cache]),
        )
        _, distinct = np.unique(joined.ids, return_index=True)
        kept = distinct[np.argsort(-joined.priorities[distinct], kind="stable")[:limit]]
        self.cache = [joined if len(kept) == len(joined.ids) else joined[kept]]
        self.added = 0


def train_svms(
    examples: Sequence[Example],
    classes: Sequence[str],
    read: LayerReader,
    params: SvmParams,
    *,
    compact: bool,
    workers: int,
) -> tuple[dict[str, np.ndarray], list[dict[str, object]]]:
    """Returns the model's arrays, which apply to unscaled features, and a record of each class's rounds."""
    with read.repeatable():
        miner = _Miner(examples, read, feature_scale(examples, read, workers), params, compact, workers)
        svms = miner.start(classes)
        history: list[dict[str, object]] = []
        seen = 0
        rounds = list(_rounds(len(examples), params))
        for number, images in enumerate(progress(rounds, "SVM mining", len(rounds), "round"), start=1):
            miner.mine(svms, images, number)
            seen += len(images)
            for record in ordered_map(partial(_refit, params=params), svms, min(workers, USEFUL_THREADS)):
                history.append({"round": number, "images": seen, **record})
    return {
        "weights": np.stack([svm.weights * miner.scale for svm in svms]),
        "bias": np.array([svm.bias for svm in svms], np.float32),
        "typical_positive": np.array([svm.typical_positive for svm in svms], np.float32),
    }, history


def negative_rows(sample: Sample, boxes: np.ndarray, name: str, negative_iou: float) -> np.ndarray:
    """Which boxes overlap every object of the class, difficult ones too, by less than the threshold."""
    overlap, _ = best_match(boxes, sample.boxes[sample.labels == name])
    return (overlap < negative_iou) | (overlap == 0)


def objective(
    weights: np.ndarray, bias: float, scores: np.ndarray, positives: int, params: SvmParams
) -> float:
    """What LIBLINEAR minimises, given the scores of the positives and then the negatives."""
    missed = np.maximum(1 - scores[:positives], 0).sum(dtype=float)
    false = np.maximum(1 + scores[positives:], 0).sum(dtype=float)
    penalty = (np.square(weights, dtype=float).sum() + (bias / BIAS_FEATURE) ** 2) / 2
    return float(penalty + params.c * (params.positive_weight * missed + false))


@dataclass(frozen=True)
class _Miner:
    """Reads examples from the images, scaled and packed as the caches hold them."""

    examples: Sequence[Example]
    read: LayerReader
    scale: float
    params: SvmParams
    compact: bool
    workers: int

    def start(self, classes: Sequence[str]) -> list[ClassSvm]:
        def objects(example: Example) -> Packed:
            return self._pack(self.read(example.load()[: len(object_labels(example.sample))]))

        rows = concatenate(list(ordered_map(objects, self.examples, self.workers)))
        labels = np.concatenate([object_labels(example.sample) for example in self.examples])
        return [
            ClassSvm(name, rows[labels == name], np.zeros(rows.values.shape[1], np.float32))
            for name in classes
        ]

    def mine(self, svms: list[ClassSvm], images: np.ndarray, number: int) -> None:
        at_random = self.params.negatives == "random"
        limit = self.params.cache_size
        if number == 1 and not at_random:
            at_random, limit = True, min(limit, FIRST_ROUND_NEGATIVES)
        weights = None if at_random else np.stack([svm.weights * self.scale for svm in svms], axis=1)
        for found in ordered_map(partial(self._negatives, svms, weights), images, self.workers):
            for svm, negatives in zip(svms, found, strict=True):
                svm.add(negatives, limit)
        for svm in svms:
            svm.trim(limit)

    def _negatives(self, svms: list[ClassSvm], weights: np.ndarray | None, image: int) -> list[Negatives]:
        example = self.examples[image]
        regions = example.load()
        features = self.read(regions)
        if weights is None:
            random = np.random.default_rng([self.params.seed, image])
            scores = random.random((len(features), 1)).repeat(len(svms), 1)
        else:
            scores = features @ weights + np.array([svm.bias for svm in svms])
        wanted = scores > HARD_ABOVE
        for column, svm in enumerate(svms):
            if svm.name in example.sample.labels:
                wanted[:, column] &= negative_rows(
                    example.sample, regions.boxes, svm.name, self.params.negative_iou
                )
        used = np.flatnonzero(wanted.any(axis=1))
        rows, ids = self._pack(features[used]), int(image) << 32 | used
        return [
            Negatives(rows, ids, scores[used, column])[wanted[used, column]] for column in range(len(svms))
        ]

    def _pack(self, features: np.ndarray) -> Packed:
        rows = pack(features, compact=self.compact)
        return Packed(rows.values, rows.scales * self.scale)


def _rounds(images: int, params: SvmParams) -> Iterator[np.ndarray]:
    order = np.random.default_rng(params.seed).permutation(images)
    if params.negatives == "random":
        yield order
        return
    # The first round took only a sample of its images' negatives, so mining visits those images again.
    yield order[:FIRST_ROUND_IMAGES]
    ends = [images]
    while ends[0] >= FIRST_ROUND_IMAGES * ROUND_GROWTH:
        ends.insert(0, ends[0] // ROUND_GROWTH)
    yield from np.split(order, ends[:-1])
    yield from [order] * (params.passes - 1)


def _refit(svm: ClassSvm, params: SvmParams) -> dict[str, object]:
    count, negatives = len(svm.positives), svm.cache[0]
    svm.weights, svm.bias, scores = solve(
        concatenate([svm.positives, negatives.rows]),
        count,
        c=params.c,
        positive_weight=params.positive_weight,
    )
    svm.typical_positive = float(np.median(scores[:count]))
    svm.cache = [Negatives(negatives.rows, negatives.ids, scores[count:])[scores[count:] >= EASY_BELOW]]
    value = objective(svm.weights, svm.bias, scores, count, params)
    return {"class": svm.name, "objective": round(value, 6), "cache_size": len(negatives.ids)}
