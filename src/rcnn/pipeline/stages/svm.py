"""Stage: one SVM a class."""

from rcnn.features.layers import LayerReader
from rcnn.pipeline.context import Context
from rcnn.pipeline.stages.listings import trained_classes
from rcnn.pipeline.stages.stored import read_examples, read_network
from rcnn.tensor_file import save_tensors
from rcnn.training.svm import train_svms


def run(context: Context) -> None:
    features = context.params.features
    read = LayerReader(read_network(context), features, context.runtime, features.layer)
    arrays, history = train_svms(
        read_examples(context),
        trained_classes(context),
        read,
        context.params.svm,
        compact=features.compact,
        workers=context.workers,
    )
    save_tensors(context.output / "svm.safetensors", arrays)
    context.write_json("mining.json", history)
