"""Spoil 5% of a dataset's labels, and count how many of those mistakes `rcnn audit` ranks first.

    python benchmarks/audit.py DATASET WORK [--images N] [--seed N] [--time] [--preset NAME] [--set KEY=VALUE ...]

Only the training split is used. WORK keeps the spoilt copy and the store, so a second run only ranks again.
"""

import argparse
import json
import resource
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from rcnn.boxes import best_match, clip, decode, pairwise_iou, sizes
from rcnn.data.dataset import Sample
from rcnn.data.reading import read_dataset
from rcnn.data.writing import voc_annotation

KINDS = ("missing object", "wrong class", "loose box", "box on nothing")
SHARE = 0.05
LOOSE_IOU = (0.3, 0.6)  # with the true box

type Mistake = tuple[str, str, np.ndarray]  # image, kind, box


def loosened(box: np.ndarray, sample: Sample, random: np.random.Generator) -> np.ndarray:
    while True:
        moved = clip(decode(box, random.normal(0, [0.2, 0.2, 0.35, 0.35])), sample.width, sample.height)
        if LOOSE_IOU[0] <= pairwise_iou(moved[None], box[None])[0, 0] <= LOOSE_IOU[1]:
            return moved


def on_nothing(box: np.ndarray, sample: Sample, random: np.random.Generator) -> np.ndarray:
    """As large as `box`, or smaller if that finds no place that overlaps no object at IoU 0.1."""
    size = sizes(box)
    while True:
        corner = random.random(2) * ([sample.width, sample.height] - size)
        placed = np.concatenate([corner, corner + size])
        if best_match(placed[None], sample.boxes)[0][0] < 0.1:
            return placed
        size = size * 0.98


def spoil(samples: list[Sample], random: np.random.Generator) -> tuple[list[Sample], list[Mistake]]:
    classes = sorted({name for sample in samples for name in sample.labels.tolist()})
    objects = [(image, row) for image, each in enumerate(samples) for row in np.flatnonzero(~each.difficult)]
    chosen = random.permutation(len(objects))[: round(SHARE * len(objects))]
    kinds = {objects[index]: KINDS[turn % len(KINDS)] for turn, index in enumerate(chosen)}
    spoilt, mistakes = [], []
    for image, sample in enumerate(samples):
        kept = []
        for row, (box, name) in enumerate(zip(sample.boxes, sample.labels.tolist(), strict=True)):
            kind = kinds.get((image, row))
            if kind in (None, "box on nothing"):
                kept.append((box, name, sample.difficult[row]))
            if kind == "wrong class":
                name = random.choice([other for other in classes if other != name])
            elif kind in ("loose box", "box on nothing"):
                box = (loosened if kind == "loose box" else on_nothing)(box, sample, random)
            if kind:
                mistakes.append((sample.id, kind, box))
            if kind not in (None, "missing object"):
                kept.append((box, name, False))
        boxes, labels, difficult = (np.array([item[column] for item in kept]) for column in range(3))
        spoilt.append(replace(sample, boxes=boxes.reshape(-1, 4), labels=labels, difficult=difficult))
    return spoilt, mistakes


def write_dataset(folder: Path, samples: list[Sample]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for sample in samples:
        (folder / sample.path.name).symlink_to(sample.path)
        (folder / f"{sample.path.stem}.xml").write_bytes(voc_annotation(sample, sample.path.name))


def caught(mistakes: list[Mistake], suspects: list[dict]) -> Counter[str]:
    """A suspect of any kind counts if it points at the mistake: at IoU 0.5, and for one mistake only."""
    found, left = Counter(), dict(enumerate(mistakes))
    for suspect in suspects:
        for key, (image, kind, box) in left.items():
            if image == Path(suspect["image"]).stem and pairwise_iou(box[None], [suspect["box"]]) >= 0.5:
                found[kind] += 1
                del left[key]
                break
    return found


def rcnn(work: Path, *arguments: str) -> tuple[dict, float]:
    """The command's result, and its core-seconds."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-c", "from rcnn.cli import main; main()", *arguments, "--json"]
    result = subprocess.run(command, cwd=work, stdout=subprocess.PIPE, check=True)
    return json.loads(result.stdout), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def prepare(dataset: Path, work: Path, images: int | None, seed: int) -> list[Mistake]:
    samples, random = read_dataset(dataset).splits["train"], np.random.default_rng(seed)
    spoilt, mistakes = spoil([samples[index] for index in random.permutation(len(samples))[:images]], random)
    write_dataset(work / "spoilt", spoilt)
    return mistakes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--images", type=int, help="use only so many, drawn at random")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--time", action="store_true", help="train first, and compare the two times")
    parser.add_argument("--preset", default="modern")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    mistakes = prepare(arguments.dataset, arguments.work, arguments.images, arguments.seed)
    settings = [f"--preset={arguments.preset}", *(f"--set={setting}" for setting in arguments.set)]
    if arguments.time:
        trained, seconds = rcnn(arguments.work, "train", "spoilt", "--out", "spoilt.model", *settings)
        print(f"training: {seconds:.0f} core-seconds, mAP {100 * trained['map']:.1f}")
    result, seconds = rcnn(arguments.work, "audit", "spoilt", *settings)
    print(f"audit: {seconds:.0f} core-seconds")
    found = caught(mistakes, result["suspects"][: 2 * len(mistakes)])
    for kind, planted in Counter(kind for _, kind, _ in mistakes).items():
        print(f"{kind}: {found[kind]} of {planted}")
    print(f"all: {found.total()} of {len(mistakes)}, {found.total() / len(mistakes):.0%}")


if __name__ == "__main__":
    main()
