"""Small hand-made and seeded random test sets."""

import numpy as np

from rcnn.boxes import Detections
from rcnn.data.dataset import Sample

CLASSES = ("cat", "dog", "car")


def sample(*objects, id="image", difficult=(), width=100, height=100, path=None, **more):
    """Each object is (label, box); `difficult` lists indices."""
    return Sample(
        id=id,
        path=path,
        width=width,
        height=height,
        boxes=np.array([box for _, box in objects], np.float32).reshape(-1, 4),
        labels=np.array([label for label, _ in objects], str),
        difficult=np.isin(np.arange(len(objects)), difficult),
        **more,
    )


def found(*rows):
    """Each row is (label, box, score)."""
    return Detections(
        np.array([row[1] for row in rows], np.float32).reshape(-1, 4),
        np.array([row[2] for row in rows], np.float32),
        np.array([row[0] for row in rows], str),
    )


def random_boxes(rng, count):
    """On a coarse grid, so that equal overlaps and overlaps exactly at a threshold do occur."""
    corner = rng.integers(0, 12, (count, 2)) * 5
    return np.hstack([corner, corner + rng.integers(1, 9, (count, 2)) * 5]).astype(np.float32)


def random_case(seed, images=8, classes=CLASSES, most=12):
    """Crowded images, some empty, with difficult objects, duplicates, confusions and tied scores."""
    rng = np.random.default_rng(seed)
    samples, detections = [], []
    for image in range(images):
        count = rng.integers(1 if image == 0 else 0, most)
        boxes, labels = random_boxes(rng, count), rng.choice(classes, count)
        difficult = np.flatnonzero(rng.random(count) < 0.2)
        samples.append(
            sample(*zip(labels, boxes, strict=True), id=f"{image}", difficult=difficult[difficult > 0])
        )
        near = rng.integers(0, max(count, 1), 2 * count)
        strays = rng.integers(0, 6)
        guesses = np.vstack([boxes[near] + rng.integers(-2, 3, (len(near), 4)), random_boxes(rng, strays)])
        names = np.concatenate([labels[near], rng.choice(classes, strays)])
        names = np.where(rng.random(len(names)) < 0.15, rng.choice(classes, len(names)), names)
        scores = -np.sort(-rng.normal(size=len(names)).round(1))
        order = rng.permutation(len(names))
        detections.append(found(*zip(names[order], guesses[order], scores, strict=True)))
    return samples, detections


def plain_iou(a, b):
    a, b = a.tolist(), b.tolist()
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)
