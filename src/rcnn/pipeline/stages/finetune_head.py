"""Stage: fine-tune a head on the shared maps."""

from rcnn.pipeline.context import Context
from rcnn.pipeline.handover import read_examples, read_network, write_network
from rcnn.pipeline.listings import trained_classes
from rcnn.shared.head_training import finetune_head
from rcnn.training.checkpoints import CheckpointFile


def run(context: Context) -> None:
    params, checkpoints = context.params, CheckpointFile(context.checkpoint)
    problem = read_network(context), read_examples(context), trained_classes(context)
    trained = finetune_head(
        *problem, params.features, params.finetune, context.runtime, checkpoints, context.workers
    )
    write_network(context, *trained)
