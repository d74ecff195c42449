"""Fine-tuning the whole network on warped regions (R-CNN, section 2.3)."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import nn

from rcnn.data.dataset import Sample
from rcnn.data.images import load_image
from rcnn.features.catalogue import pool5_bins
from rcnn.features.devices import open_device, repeatable_torch
from rcnn.features.extraction import pool5
from rcnn.features.head import Head
from rcnn.features.network import Network
from rcnn.features.runtime import Runtime
from rcnn.features.warping import plan_crops, reduce, warp
from rcnn.features.weights import load_backbone, to_arrays
from rcnn.parallel import ordered_map
from rcnn.params.schema import PLAIN_BACKBONES, FeatureParams, FinetuneParams
from rcnn.progress import say
from rcnn.training.descent import Checkpoints, descend, sum_gradients, training_type
from rcnn.training.examples import BACKGROUND, IGNORED, softmax_labels, training_boxes

DROPOUT = 0.5
# On a CPU a batch is cut into pieces of this size, whatever the core count, and their gradients added in order.
CPU_PIECE = 16
BACKGROUND_PER_IMAGE = 3  # shares a decoded image, while a batch still spans dozens of them
CACHED_IMAGES = 512


@dataclass(frozen=True)
class Window:
    pixels: np.ndarray
    box: np.ndarray
    label: int
    mirrored: bool


class WindowSampler:
    """Draws each step's positive and background windows. A step's draw depends on the seed and the step alone."""

    def __init__(
        self,
        samples: Sequence[Sample],
        proposals: Callable[[int], np.ndarray],
        classes: Sequence[str],
        params: FinetuneParams,
    ) -> None:
        self.samples, self.proposals, self.classes, self.params = samples, proposals, classes, params
        objects = np.array([np.count_nonzero(~sample.difficult) for sample in samples])
        self.object_share = objects / objects.sum()
        self.load = lru_cache(CACHED_IMAGES)(self._load)

    def __call__(self, step: int, workers: int) -> list[Window]:
        random = np.random.default_rng([self.params.seed, step])
        positive_images = random.choice(len(self.samples), self.params.positives, p=self.object_share)
        others = random.integers(len(self.samples), size=self.params.background).repeat(BACKGROUND_PER_IMAGE)
        images = [*positive_images.tolist(), *others[: self.params.background].tolist()]
        distinct = list(dict.fromkeys(images))
        loaded = dict(zip(distinct, ordered_map(self.load, distinct, workers), strict=True))
        windows = []
        for place, image in enumerate(images):
            pixels, boxes, labels = loaded[image]
            rows = np.flatnonzero(
                labels > BACKGROUND if place < len(positive_images) else labels == BACKGROUND
            )
            # An image with no background region gives an object instead.
            rows = rows if len(rows) else np.flatnonzero(labels != IGNORED)
            if len(rows):
                row = random.choice(rows)
                windows.append(Window(pixels, boxes[row], int(labels[row]), random.random() < 0.5))
        return windows

    def _load(self, image: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sample = self.samples[image]
        assert sample.path is not None
        boxes = training_boxes(sample, self.proposals(image))
        labels, _ = softmax_labels(sample, boxes, self.classes, self.params.positive_iou)
        return *reduce(load_image(sample.path), boxes), labels


def finetune(
    network: Network,
    sampler: WindowSampler,
    features: FeatureParams,
    runtime: Runtime,
    checkpoints: Checkpoints,
    workers: int,
) -> tuple[Network, list[dict[str, float]]]:
    """Returns the trained network and its loss curve."""
    params, device = sampler.params, open_device(runtime)
    backbone = load_backbone(network).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    weights = list(backbone.model.parameters())  # batch normalisation keeps its statistics, as in Fast R-CNN

    def forward(windows: Sequence[Window]) -> torch.Tensor:
        crops = []
        for window in windows:
            plan = plan_crops(window.pixels, window.box[None], features, torch.device("cpu"))
            crop = warp(plan, features.size, backbone.mean)
            crops.append(crop.flip(2) if window.mirrored else crop)
        with _mixed_precision(runtime):
            return pool5(
                backbone(backbone.normalise(torch.cat(crops).to(device), torch.float32)), pool5_bins(features)
            )

    def backward(rows: torch.Tensor, gradient: torch.Tensor) -> Sequence[torch.Tensor]:
        return torch.autograd.grad(rows, weights, gradient, materialize_grads=True)

    def set_gradients(step: int) -> float:
        windows = sampler(step, workers)
        size = CPU_PIECE if device.type == "cpu" else len(windows)
        pieces = list(threads.map(forward, (windows[i : i + size] for i in range(0, len(windows), size))))
        rows = torch.cat(pieces).detach().requires_grad_()
        torch.manual_seed(params.seed * params.steps + step)
        with _mixed_precision(runtime):
            logits = head(rows, DROPOUT)["logits"]
        loss = nn.functional.cross_entropy(
            logits.float(), torch.tensor([w.label for w in windows], device=device)
        )
        head.zero_grad()
        loss.backward()
        assert rows.grad is not None
        sum_gradients(weights, threads.map(backward, pieces, rows.grad.split(size)))
        return loss.item()

    with repeatable_torch(), ThreadPoolExecutor(workers) as threads:
        torch.manual_seed(params.seed)
        head = Head.from_arrays(network.head)
        width = params.width or (4096 if features.backbone in PLAIN_BACKBONES else 1024)
        new = head.complete(
            forward(sampler(0, workers)[:1]).shape[1], width, softmax=len(sampler.classes) + 1
        )
        model = nn.ModuleDict({"backbone": backbone.model, "head": head.to(device)})
        say(f"Layers that the weights lack, initialised at random and trained here: {', '.join(new)}.")
        untrained = [weight for name in new for weight in head[name].parameters()]
        losses = descend(model, untrained, set_gradients, params, checkpoints)
    return Network(network.origin, to_arrays(backbone.model), to_arrays(head)), losses


def _mixed_precision(runtime: Runtime) -> AbstractContextManager[object]:
    enabled = training_type(runtime) == torch.bfloat16
    # Threads would share the cache of converted weights, and the gradients would depend on their timing.
    return torch.autocast(runtime.device if enabled else "cpu", torch.bfloat16, enabled, cache_enabled=False)
