"""Fine-tuning the whole network on warped regions (R-CNN, section 2.3)."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import nn

from rcnn.networks.catalogue import describe, pool5_bins
from rcnn.networks.devices import CPU, open_device, upload
from rcnn.networks.fully_connected import FullyConnected
from rcnn.networks.network import Network
from rcnn.networks.runtime import Runtime
from rcnn.networks.weights import load_backbone, to_arrays
from rcnn.params.schema import PLAIN_BACKBONES
from rcnn.progress import say
from rcnn.training.checkpoints import Checkpoints
from rcnn.training.descent import descend, sum_gradients, training_on, training_type
from rcnn.warped.extraction import pool5
from rcnn.warped.warping import warp
from rcnn.warped.windows import Batch, WindowSampler

DROPOUT = 0.5
# On a CPU a batch is cut into pieces of this size, whatever the core count, and their gradients added in order.
CPU_PIECE = 16


def finetune(
    network: Network, sampler: WindowSampler, runtime: Runtime, checkpoints: Checkpoints, workers: int
) -> tuple[Network, list[dict[str, float]]]:
    """Returns the trained network and its loss curve."""
    features, params, device = sampler.features, sampler.params, open_device(runtime)
    backbone = load_backbone(network).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    weights = list(backbone.model.parameters())  # batch normalisation keeps its statistics, as in Fast R-CNN
    halved = training_type(runtime, device) == torch.bfloat16
    # Threads would share the cache of converted weights, and the gradients would depend on their timing.
    mixed_precision = partial(
        torch.autocast, device.type if halved else "cpu", torch.bfloat16, halved, cache_enabled=False
    )

    def load(step: int) -> tuple[Batch, torch.Tensor | None]:
        """The CPU warps ahead of time. A GPU does it in the step, from images that stay in its memory."""
        batch = sampler(step, device, workers)
        return batch, warp(batch.crops, features.size, backbone.mean) if device == CPU else None

    def forward(pixels: torch.Tensor) -> torch.Tensor:
        with mixed_precision():
            return pool5(backbone(backbone.normalise(pixels, torch.float32)), pool5_bins(features))

    def backward(rows: torch.Tensor, gradient: torch.Tensor) -> Sequence[torch.Tensor]:
        return torch.autograd.grad(rows, weights, gradient, materialize_grads=True)

    def set_gradients(loaded: tuple[Batch, torch.Tensor | None]) -> float:
        batch, pixels = loaded
        if pixels is None:
            pixels = warp(batch.crops, features.size, backbone.mean, device)
        size = CPU_PIECE if device == CPU else len(pixels)
        pieces = list(run(forward, pixels.split(size)))
        rows = torch.cat(pieces).detach().requires_grad_()
        torch.manual_seed(params.seed * params.steps + batch.step)
        with mixed_precision():
            logits = head(rows, DROPOUT)["logits"]
        loss = nn.functional.cross_entropy(logits.float(), upload(batch.labels, device))
        head.zero_grad()
        loss.backward()
        assert rows.grad is not None
        sum_gradients(weights, run(backward, pieces, rows.grad.split(size)))
        return loss.item()

    with training_on(device, workers) as run:
        torch.manual_seed(params.seed)
        published_fit = pool5_bins(features) == describe(features.backbone).bins
        head = FullyConnected.from_arrays(network.head if published_fit else {})
        width = params.width or (4096 if features.backbone in PLAIN_BACKBONES else 1024)
        inputs = forward(torch.zeros(1, features.size, features.size, 3, device=device)).shape[1]
        new = head.complete(inputs, width, softmax=len(sampler.classes) + 1)
        model = nn.ModuleDict({"backbone": backbone.model, "head": head.to(device)})
        say(f"Layers that the weights lack, initialised at random and trained here: {', '.join(new)}.")
        untrained = [weight for name in new for weight in head[name].parameters()]
        losses = descend(
            model, untrained, load, set_gradients, params, checkpoints, training_type(runtime, device), run
        )
    return Network(network.origin, to_arrays(backbone.model), to_arrays(head)), losses
