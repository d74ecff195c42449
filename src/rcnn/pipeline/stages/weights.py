"""Stage: fix which weights the run starts from."""

from rcnn.networks.weights import prepare_network
from rcnn.pipeline.context import Context
from rcnn.pipeline.handover import write_network


def run(context: Context, *, will_train: bool = False) -> None:
    weights = context.user_file("weights") or context.job.inputs["weights"]
    write_network(context, prepare_network(context.params.features, weights, will_train=will_train), [])


def for_finetuning(context: Context) -> None:
    """The file may then lack some layers."""
    run(context, will_train=True)
