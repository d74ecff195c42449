"""Stage: fine-tune the whole network on warped regions."""

from rcnn.pipeline.context import Context
from rcnn.pipeline.handover import read_network, write_network
from rcnn.pipeline.listings import read_labelled, read_proposals, trained_classes
from rcnn.training.checkpoints import CheckpointFile
from rcnn.warped.finetuning import finetune
from rcnn.warped.windows import WindowSampler


def run(context: Context) -> None:
    samples, images = zip(*read_labelled(context, "train", with_paths=True), strict=True)
    sampler = WindowSampler(
        samples,
        lambda index: read_proposals(context, images[index]),
        trained_classes(context),
        context.params.features,
        context.params.finetune,
    )
    checkpoints = CheckpointFile(context.checkpoint)
    write_network(
        context, *finetune(read_network(context), sampler, context.runtime, checkpoints, context.workers)
    )
