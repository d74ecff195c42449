"""Stage: one SVM a class."""

from rcnn.pipeline.context import Context
from rcnn.pipeline.handover import open_reader, read_examples
from rcnn.pipeline.listings import trained_classes
from rcnn.tensor_file import save_tensors
from rcnn.training.svm import train_svms


def run(context: Context) -> None:
    features = context.params.features
    arrays, history = train_svms(
        read_examples(context),
        trained_classes(context),
        open_reader(context, features.layer),
        context.params.svm,
        compact=features.compact,
        workers=context.workers,
    )
    save_tensors(context.output / "svm.safetensors", arrays)
    context.write_json("mining.json", history)
