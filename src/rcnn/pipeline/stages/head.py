"""Stage: fine-tune a head on the shared maps."""

from rcnn.pipeline.context import Context
from rcnn.pipeline.stages.checkpoints import CheckpointFile
from rcnn.pipeline.stages.listings import trained_classes
from rcnn.pipeline.stages.stored import read_examples, read_network, write_network
from rcnn.training.map_finetuning import finetune_head


def run(context: Context) -> None:
    params, checkpoints = context.params, CheckpointFile(context.checkpoint)
    problem = read_network(context), read_examples(context), trained_classes(context)
    trained = finetune_head(
        *problem, params.features, params.finetune, context.runtime, checkpoints, context.workers
    )
    write_network(context, *trained)
