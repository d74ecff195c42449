"""The gradient-descent loop of fine-tuning. A resumed run ends with the same weights as an unbroken one."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.optim import Optimizer

from rcnn.errors import RcnnError
from rcnn.networks.backbone import Run
from rcnn.networks.hardware import X86, Hardware
from rcnn.networks.runtime import Runtime
from rcnn.networks.torch_settings import repeatable_gpu, repeatable_torch
from rcnn.networks.weights import to_arrays, to_tensors
from rcnn.parallel import ordered_map
from rcnn.params.schema import FinetuneParams
from rcnn.progress import progress, say
from rcnn.tensor_file import Arrays, prefixed, under
from rcnn.training.checkpoints import Checkpoints
from rcnn.training.muon import Muon, suits_muon

CHECKPOINT_SECONDS = 120
LOSS_POINTS = 100
NEW_LAYER_RATE = 10  # layers that start from random values learn this much faster, as in the released code
MUON_RATE = 3  # times finetune.learning_rate
# Without decay_steps the rate rises, holds, and falls to zero over the last part of the steps.
WARM_UP_STEPS, FALLING_PART = 50, 0.7


def descend[Batch](
    model: nn.Module,
    new: Iterable[nn.Parameter],
    load: Callable[[int], Batch],
    set_gradients: Callable[[Batch], float],
    params: FinetuneParams,
    checkpoints: Checkpoints,
    dtype: torch.dtype,
    run: Run,
) -> list[dict[str, float]]:
    """Train `model`, of which `new` are untrained. `set_gradients(load(step))` returns that step's loss.

    The next batches are loaded on a thread while a step runs.
    Returns the loss curve, averaged down to about `LOSS_POINTS` rows.
    """
    optimisers = _optimisers(model, set(new), params, dtype, run)
    losses = _resume(model, optimisers, checkpoints.load())
    saved_at = time.monotonic()
    steps = range(len(losses), params.steps)
    batches = progress(ordered_map(load, steps, 1), "Fine-tuning", params.steps, "step", len(losses))
    for step, batch in zip(steps, batches, strict=True):
        for group in (group for optimiser in optimisers for group in optimiser.param_groups):
            group["lr"] = group["base_rate"] * rate_factor(step, params)
        losses.append(set_gradients(batch))
        if not math.isfinite(losses[-1]):
            raise RcnnError(f"Fine-tuning diverged at step {step + 1}. Lower finetune.learning_rate.")
        for optimiser in optimisers:
            optimiser.step()
        if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            checkpoints.save(_snapshot(model, optimisers, losses))
            saved_at = time.monotonic()
    spans = np.array_split(np.arange(params.steps), min(params.steps, LOSS_POINTS))
    return [
        {"step": int(span[-1]) + 1, "loss": round(float(np.take(losses, span).mean()), 5)} for span in spans
    ]


def rate_factor(step: int, params: FinetuneParams) -> float:
    if params.decay_steps:
        return 0.1 ** (step // params.decay_steps)
    return min((step + 1) / WARM_UP_STEPS, 1, (1 - step / params.steps) / FALLING_PART)


def sum_gradients(weights: Sequence[nn.Parameter], pieces: Iterable[Sequence[torch.Tensor]]) -> None:
    """Set the weights' gradients. Added in the order given, they do not depend on which thread finished first."""
    totals = reduce(lambda sums, piece: list(map(torch.add, sums, piece, strict=True)), pieces)
    for weight, total in zip(weights, totals, strict=True):
        # Fused optimisers walk memory in order, so a gradient needs its weight's layout.
        weight.grad = (torch.empty_like(weight) if weight.grad is None else weight.grad).copy_(total)


@contextmanager
def training_on(device: torch.device, workers: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """Gives the `map` for a step's pieces: over threads on a CPU, and one after another on a GPU."""
    # Without its first call, a new thread would heed `repeatable_torch` only from its first large operation.
    with repeatable_torch(), ThreadPoolExecutor(workers, initializer=torch.get_num_threads) as threads:
        if device.type == "cpu":
            yield threads.map
        else:
            with repeatable_gpu():
                yield map


def training_type(runtime: Runtime, device: torch.device) -> torch.dtype:
    """bfloat16 where it is native. float16 would need loss scaling, so other devices train in float32."""
    # On Arm, oneDNN has only its slow reference code for the gradients of a bfloat16 convolution.
    native = (
        Hardware().gpus(str(device))[0]["bfloat16"] if device.type == "cuda" else device.type == "cpu" and X86
    )
    return torch.bfloat16 if native and runtime.float_precision != "float32" else torch.float32


def _optimisers(
    model: nn.Module, new: set[nn.Parameter], params: FinetuneParams, dtype: torch.dtype, run: Run
) -> list[Optimizer]:
    """With `muon`, AdamW takes the weights that do not suit it."""

    def groups(weights: Sequence[nn.Parameter], rate: float) -> list[dict[str, Any]]:
        return [
            {
                "params": [weight for weight in weights if (weight in new) == is_new],
                "base_rate": rate * factor,
            }
            for is_new, factor in ((False, 1), (True, NEW_LAYER_RATE))
        ]

    rate, decay = params.learning_rate, params.weight_decay
    if params.optimiser == "sgd":
        return [
            torch.optim.SGD(
                groups(list(model.parameters()), rate), momentum=0.9, weight_decay=decay, fused=True
            )
        ]
    matrices: list[nn.Parameter] = []
    others: list[nn.Parameter] = []
    for name, weight in model.named_parameters():
        (matrices if params.optimiser == "muon" and suits_muon(name, weight) else others).append(weight)
    adamw = torch.optim.AdamW(groups(others, rate), betas=(0.9, 0.99), weight_decay=decay, fused=True)
    return [adamw, Muon(groups(matrices, MUON_RATE * rate), decay, dtype, run)]


def _states(
    model: nn.Module, optimisers: Sequence[Optimizer]
) -> Iterator[tuple[str, nn.Parameter, dict[str, Any]]]:
    """Each weight's name, the weight, and what its optimiser remembers of it."""
    owners = {
        weight: each for each in optimisers for group in each.param_groups for weight in group["params"]
    }
    return ((name, weight, owners[weight].state[weight]) for name, weight in model.named_parameters())


def _snapshot(model: nn.Module, optimisers: Sequence[Optimizer], losses: list[float]) -> Arrays:
    arrays = prefixed("model", to_arrays(model)) | {"losses": np.array(losses)}
    for name, _, state in _states(model, optimisers):
        arrays |= prefixed(f"optimiser.{name}", {key: value.cpu().numpy() for key, value in state.items()})
    return arrays


def _resume(model: nn.Module, optimisers: Sequence[Optimizer], arrays: Arrays | None) -> list[float]:
    if arrays is None:
        return []
    model.load_state_dict(to_tensors(under("model", arrays)))
    for name, weight, state in _states(model, optimisers):
        for key, value in to_tensors(under(f"optimiser.{name}", arrays)).items():
            like = torch.empty_like(weight).copy_(value) if value.ndim else value.to(weight.device)
            state[key] = like.detach()
    say(f"Fine-tuning resumes from the checkpoint at step {len(arrays['losses'])}.")
    return arrays["losses"].tolist()
