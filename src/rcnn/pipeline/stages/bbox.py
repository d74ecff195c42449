"""Stage: one box regressor a class."""

from rcnn.pipeline.context import Context
from rcnn.pipeline.handover import open_reader, read_examples
from rcnn.pipeline.listings import trained_classes
from rcnn.tensor_file import save_tensors
from rcnn.training.regression import train_regressors


def run(context: Context) -> None:
    read = open_reader(context, "pool5")
    arrays = train_regressors(
        read_examples(context), trained_classes(context), read, context.params.bbox, workers=context.workers
    )
    save_tensors(context.output / "bbox.safetensors", arrays)
