"""Stage: fix which weights the run uses and, for warped regions, fine-tune them."""

from rcnn.features.weights import prepare_network
from rcnn.pipeline.context import Context
from rcnn.pipeline.stages.checkpoints import CheckpointFile
from rcnn.pipeline.stages.listings import read_labelled, read_proposals, trained_classes
from rcnn.pipeline.stages.stored import write_network
from rcnn.training.finetuning import finetune
from rcnn.training.windows import WindowSampler


def run(context: Context) -> None:
    params, trains = context.params, "train_labels" in context.job.inputs
    network = prepare_network(params.features, context.weights, will_train=trains)
    losses: list[dict[str, float]] = []
    if trains:
        samples, images = zip(*read_labelled(context, "train", with_paths=True), strict=True)
        sampler = WindowSampler(
            samples,
            lambda index: read_proposals(context, "train", images[index]),
            trained_classes(context),
            params.features,
            params.finetune,
        )
        checkpoints = CheckpointFile(context.checkpoint)
        network, losses = finetune(network, sampler, context.runtime, checkpoints, context.workers)
    write_network(context, network, losses)
