"""Stage: one box regressor a class."""

from rcnn.features.layers import LayerReader
from rcnn.pipeline.context import Context
from rcnn.pipeline.stages.listings import trained_classes
from rcnn.pipeline.stages.stored import read_examples, read_network
from rcnn.tensor_file import save_tensors
from rcnn.training.regression import train_regressors


def run(context: Context) -> None:
    read = LayerReader(read_network(context), context.params.features, context.runtime, "pool5")
    arrays = train_regressors(
        read_examples(context), trained_classes(context), read, context.params.bbox, workers=context.workers
    )
    save_tensors(context.output / "bbox.safetensors", arrays)
