"""Stage: fine-tune a head on the shared maps."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from rcnn.data.dataset import Sample
from rcnn.networks.regions import Regions
from rcnn.pipeline.context import Context
from rcnn.pipeline.handover import NO_BOXES, read_network, read_stored, settled, write_network
from rcnn.pipeline.listings import ImageFile, read_labelled, read_proposals, trained_classes
from rcnn.shared.head_training import finetune_head
from rcnn.shared.scale import VIEW_ZOOMS, map_shape
from rcnn.training.checkpoints import CheckpointFile
from rcnn.training.examples import Example, training_boxes


def run(context: Context) -> None:
    _train(context, partial(read_proposals, context), proposes=False)


def with_proposals(context: Context) -> None:
    """The head learns to make them too."""
    _train(context, lambda image: NO_BOXES, proposes=True)


def _train(context: Context, proposals: Callable[[ImageFile], np.ndarray], *, proposes: bool) -> None:
    def load(sample: Sample, image: ImageFile, view: int) -> Regions:
        return read_stored(context, "train", image, training_boxes(sample, proposals(image)), view)

    features, labelled = settled(context), read_labelled(context, "train")
    views = [(sample, image, view) for view in range(features.map_views) for sample, image in labelled]
    trained = finetune_head(
        read_network(context),
        [Example(view[0], partial(load, *view)) for view in views],
        trained_classes(context),
        features,
        context.params.finetune,
        context.runtime,
        CheckpointFile(context.checkpoint),
        context.workers,
        cells=[
            math.prod(map_shape(image.width, image.height, features, VIEW_ZOOMS[view]))
            for _, image, view in views
        ],
        proposes=proposes,
    )
    write_network(context, *trained)
