"""Training examples whose stored features the test chooses."""

import numpy as np

from rcnn.data.dataset import Sample
from rcnn.networks.packing import pack
from rcnn.networks.regions import LayerReader, Regions
from rcnn.training.examples import Example, training_boxes

READ = LayerReader()


def sample(boxes, labels, difficult=None, path=None, size=200):
    difficult = np.zeros(len(labels), bool) if difficult is None else np.array(difficult)
    return Sample(
        "toy", path, size, size, np.array(boxes, np.float32).reshape(-1, 4), np.array(labels, str), difficult
    )


def example(labelled, proposals, describe):
    """`describe(boxes)` gives the features."""
    boxes = training_boxes(labelled, proposals)
    regions = Regions(
        boxes, labelled.width, labelled.height, pack(describe(boxes).astype(np.float32), compact=False)
    )
    return Example(labelled, lambda: regions)


class Killed(Exception):
    pass


class Memory:
    def __init__(self, die_after=None):
        self.arrays, self.die_after = None, die_after

    def load(self):
        return self.arrays

    def save(self, arrays):
        self.arrays = {name: array.copy() for name, array in arrays.items()}
        if len(arrays["losses"]) == self.die_after:
            raise Killed
