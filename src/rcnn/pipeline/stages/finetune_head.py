"""Stage: fine-tune a head on the shared maps."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from rcnn.data.dataset import Sample
from rcnn.networks.network import Network
from rcnn.networks.regions import Regions
from rcnn.params.schema import FinetuneParams
from rcnn.pipeline.context import Context
from rcnn.pipeline.handover import NO_BOXES, read_network, read_stored, settled, write_network
from rcnn.pipeline.listings import ImageFile, read_labelled, read_proposals, trained_classes
from rcnn.shared.head_training import finetune_head
from rcnn.shared.scale import map_cells
from rcnn.training.checkpoints import CheckpointFile
from rcnn.training.examples import Example, training_boxes

type View = tuple[str, Sample, ImageFile, int]  # the split that stores the map, and which of its views


def run(context: Context) -> None:
    _train(context, partial(read_proposals, context), proposes=False)


def with_proposals(context: Context) -> None:
    """The head learns to make them too."""
    _train(context, lambda image: NO_BOXES, proposes=True)


def _train(context: Context, proposals: Callable[[ImageFile], np.ndarray], *, proposes: bool) -> None:
    views, classes = stored_views(context, "train"), trained_classes(context)
    write_network(
        context, *train_head(context, views, classes, context.params.finetune, proposals, proposes=proposes)
    )


def stored_views(context: Context, split: str) -> list[View]:
    labelled, count = read_labelled(context, split), settled(context).map_views if split == "train" else 1
    return [(split, sample, image, view) for view in range(count) for sample, image in labelled]


def count_cells(context: Context, views: Sequence[View]) -> list[int]:
    features = settled(context)
    return [map_cells(sample, features, view) for _, sample, _, view in views]


def train_head(
    context: Context,
    views: Sequence[View],
    classes: Sequence[str],
    params: FinetuneParams,
    proposals: Callable[[ImageFile], np.ndarray],
    *,
    proposes: bool,
) -> tuple[Network, list[dict[str, float]]]:
    def load(split: str, sample: Sample, image: ImageFile, view: int) -> Regions:
        return read_stored(context, split, image, training_boxes(sample, proposals(image)), view)

    return finetune_head(
        read_network(context),
        [Example(view[1], partial(load, *view)) for view in views],
        classes,
        settled(context),
        params,
        context.runtime,
        CheckpointFile(context.checkpoint),
        context.workers,
        cells=count_cells(context, views),
        proposes=proposes,
    )
