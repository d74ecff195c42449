"""Fit `CUE_WEIGHTS` of rcnn.proposals.objectness, on training splits only. Takes about a minute.

RCNN_TEST_DATA=... python benchmarks/selective_search_fit.py
"""

import os
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from rcnn.boxes import pairwise_iou
from rcnn.data.dataset import Sample
from rcnn.data.images import load_image
from rcnn.data.reading import read_dataset
from rcnn.params.proposals import ProposalParams
from rcnn.proposals.objectness import CUE_WEIGHTS, cues
from rcnn.proposals.ranking import candidates
from rcnn.proposals.search import hierarchies, map_back, shrink

# A blood smear holds five times as many objects as a VOC photo, so a few go a long way.
TRAINING = (("voc2007-subset", "train", 1000), ("bccd", "trainval", 40))


def examples(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's cues and credit. An object shares one unit of credit among the boxes that fit it."""
    params = ProposalParams(mode="turbo")
    mode = params.resolved()
    pixels, columns, rows = shrink(load_image(sample.path), mode.size)
    boxes, coverage = candidates(list(hierarchies(pixels, params)), mode.min_box)
    overlaps = pairwise_iou(sample.boxes[~sample.difficult], map_back(boxes, columns, rows))
    credit = np.maximum(overlaps[overlaps.max(axis=1) > 0.5] - 0.4, 0) ** 3
    return cues(pixels, boxes, coverage), (credit / credit.sum(axis=1, keepdims=True)).sum(axis=0)


def fit(features: np.ndarray, credit: np.ndarray) -> np.ndarray:
    """The weights under which a softmax over all candidates best predicts their credit."""
    wanted = credit @ features / credit.sum()

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = np.exp(features @ weights)
        return np.log(scores.sum()) - wanted @ weights, scores @ features / scores.sum() - wanted

    return minimize(loss_and_gradient, np.zeros(features.shape[1]), jac=True).x


if __name__ == "__main__":
    data = Path(os.environ["RCNN_TEST_DATA"], "data")
    samples = [s for name, split, count in TRAINING for s in read_dataset(data / name).splits[split][:count]]
    features, credit = map(np.concatenate, zip(*map(examples, samples), strict=True))
    for name, weight in zip(CUE_WEIGHTS, fit(features, credit), strict=True):
        print(f'"{name}": {weight:.2f},')
