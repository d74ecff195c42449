"""How long the head trains, and on which images."""

from collections.abc import Sequence

import numpy as np

from rcnn.params.schema import FinetuneParams

CROPS_A_STEP = 4
USUAL_CELLS = 1200  # in a crop
FEWEST_STEPS = 400  # under finetune.max_epochs
LONGEST_RUN = 8  # of crops from one image, which share the work of reading its map


def count_steps(cells: Sequence[int], params: FinetuneParams) -> int:
    """`cells` has the size of each training map. A pass is counted in cells, since a small map teaches less."""
    if not params.max_epochs:
        return params.steps
    return min(
        params.steps, max(params.max_epochs * sum(cells) // (CROPS_A_STEP * USUAL_CELLS), FEWEST_STEPS)
    )


def image_order(crops: Sequence[int], params: FinetuneParams) -> np.ndarray:
    """(steps, CROPS_A_STEP) images. In a pass, each comes up as often as it has `crops`."""
    runs = [
        np.full(min(LONGEST_RUN, count - start), image)
        for image, count in enumerate(crops)
        for start in range(0, count, LONGEST_RUN)
    ]
    random, wanted = np.random.default_rng(params.seed), params.steps * CROPS_A_STEP
    order = [runs[run] for _ in range(wanted // sum(crops) + 1) for run in random.permutation(len(runs))]
    # A run goes down a column, so that a step sees different images.
    return np.concatenate(order)[:wanted].reshape(CROPS_A_STEP, -1).T
