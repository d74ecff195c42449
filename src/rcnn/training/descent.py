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

from rcnn.errors import RcnnError
from rcnn.networks.hardware import X86, Hardware
from rcnn.networks.runtime import Runtime
from rcnn.networks.torch_settings import repeatable_gpu, repeatable_torch
from rcnn.networks.weights import to_arrays, to_tensors
from rcnn.parallel import ordered_map
from rcnn.params.schema import FinetuneParams
from rcnn.progress import progress, say
from rcnn.tensor_file import Arrays, prefixed, under
from rcnn.training.checkpoints import Checkpoints

CHECKPOINT_SECONDS = 120
LOSS_POINTS = 100
NEW_LAYER_RATE = 10  # layers that start from random values learn this much faster, as in the released code
# Without decay_steps the rate rises, holds, and falls to zero over the last part of the steps.
WARM_UP_STEPS, FALLING_PART = 50, 0.7


def descend[Batch](
    model: nn.Module,
    new: Iterable[nn.Parameter],
    load: Callable[[int], Batch],
    set_gradients: Callable[[Batch], float],
    params: FinetuneParams,
    checkpoints: Checkpoints,
) -> list[dict[str, float]]:
    """Train `model`, of which `new` are untrained. `set_gradients(load(step))` returns that step's loss.

    The next batches are loaded on a thread while a step runs.
    Returns the loss curve, averaged down to about `LOSS_POINTS` rows.
    """
    optimiser = _optimiser(model, set(new), params)
    losses = _resume(model, optimiser, checkpoints.load())
    saved_at = time.monotonic()
    steps = range(len(losses), params.steps)
    batches = progress(ordered_map(load, steps, 1), "Fine-tuning", params.steps, "step", len(losses))
    for step, batch in zip(steps, batches, strict=True):
        for group in optimiser.param_groups:
            group["lr"] = group["base_rate"] * rate_factor(step, params)
        losses.append(set_gradients(batch))
        if not math.isfinite(losses[-1]):
            raise RcnnError(f"Fine-tuning diverged at step {step + 1}. Lower finetune.learning_rate.")
        optimiser.step()
        if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            checkpoints.save(_snapshot(model, optimiser, losses))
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


def _optimiser(model: nn.Module, new: set[nn.Parameter], params: FinetuneParams) -> torch.optim.Optimizer:
    groups = [
        {
            "params": [p for p in model.parameters() if (p in new) == is_new],
            "base_rate": params.learning_rate * factor,
        }
        for is_new, factor in ((False, 1), (True, NEW_LAYER_RATE))
    ]
    if params.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=0.9, weight_decay=params.weight_decay, fused=True)
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=params.weight_decay, fused=True)


def _snapshot(model: nn.Module, optimiser: torch.optim.Optimizer, losses: list[float]) -> Arrays:
    arrays = prefixed("model", to_arrays(model)) | {"losses": np.array(losses)}
    for name, parameter in model.named_parameters():
        state = {key: value.cpu().numpy() for key, value in optimiser.state[parameter].items()}
        arrays |= prefixed(f"optimiser.{name}", state)
    return arrays


def _resume(model: nn.Module, optimiser: torch.optim.Optimizer, arrays: Arrays | None) -> list[float]:
    if arrays is None:
        return []
    model.load_state_dict(to_tensors(under("model", arrays)))
    for name, parameter in model.named_parameters():
        for key, value in to_tensors(under(f"optimiser.{name}", arrays)).items():
            like = torch.empty_like(parameter).copy_(value) if value.ndim else value.to(parameter.device)
            optimiser.state[parameter][key] = like.detach()
    say(f"Fine-tuning resumes from the checkpoint at step {len(arrays['losses'])}.")
    return arrays["losses"].tolist()
