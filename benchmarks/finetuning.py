"""A step of fine-tuning AlexNet as the paper does, from the files. RCNN_TEST_DATA names the data folder.

    python benchmarks/finetuning.py [DEVICE]

The peer is plain PyTorch: a DataLoader with a worker for each core, Pillow crops and float32. "No loading" is our
step on one batch that is never drawn again.
"""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
import torch
import torchvision
from features import DATA, NORMALISE, WEIGHTS, WORKERS
from PIL import Image
from torchvision.transforms.functional import to_tensor

from rcnn.data.dataset import Sample
from rcnn.data.reading import read_dataset
from rcnn.data.splits import find_split
from rcnn.networks.runtime import choose_runtime
from rcnn.networks.weights import prepare_network
from rcnn.params.schema import FeatureParams, FinetuneParams
from rcnn.warped.finetuning import finetune
from rcnn.warped.windows import Batch, WindowSampler


class NoCheckpoints:
    def load(self) -> None: ...
    def save(self, arrays: object) -> None: ...


def training_set() -> tuple[Sequence[Sample], list[str]]:
    samples = find_split(read_dataset(DATA / "data/voc2007-subset"), "train")
    return samples, sorted({name for sample in samples for name in sample.labels.tolist()})


def any_boxes(sample: Sample, count: int = 2000) -> np.ndarray:
    """A step takes the same time with any proposals."""
    corner, size = np.random.default_rng(0).uniform(0.05, 0.5, (2, count, 2)) * [sample.width, sample.height]
    return np.hstack([corner, corner + size])


def seconds_a_step(starts: Sequence[float]) -> float:
    """Over the last two thirds, when kernels are chosen and images cached."""
    return float(np.diff(starts[len(starts) // 3 :]).mean())


def ours(device: str, steps: int, *, loading: bool) -> float:
    (samples, classes), features, starts = training_set(), FeatureParams(device=device), []

    class Timed(WindowSampler):
        def __call__(self, step: int, device: torch.device, workers: int) -> Batch:
            starts.append(time.perf_counter())
            return draw(step if loading else 0, device, workers)

    arguments = samples, lambda index: any_boxes(samples[index]), classes, features
    params = FinetuneParams(steps=steps, learning_rate=1e-4)
    draw: Callable[..., Batch] = (
        cache(WindowSampler(*arguments, params)) if not loading else WindowSampler(*arguments, params)
    )
    network = prepare_network(features, WEIGHTS, will_train=True)
    finetune(network, Timed(*arguments, params), choose_runtime(features), NoCheckpoints(), WORKERS)
    return seconds_a_step(starts)


class PlainWindows(torch.utils.data.IterableDataset):
    """Like ours, it decodes one image for every two windows."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.samples = samples

    def __iter__(self) -> Iterator[tuple[torch.Tensor, int]]:
        while True:
            sample = self.samples[int(torch.randint(len(self.samples), ()))]
            image = Image.open(str(sample.path)).convert("RGB")
            for box in any_boxes(sample, 2).tolist():
                yield NORMALISE(to_tensor(image.resize((227, 227), Image.Resampling.BILINEAR, tuple(box)))), 0


def plain(device: str, steps: int) -> float:
    model, starts = torchvision.models.alexnet(num_classes=21).to(device), []
    optimiser = torch.optim.SGD(model.parameters(), 1e-4, 0.9, weight_decay=0.0005)
    loader = torch.utils.data.DataLoader(
        PlainWindows(training_set()[0]), 128, num_workers=WORKERS, pin_memory=device != "cpu"
    )
    for _, (pixels, labels) in zip(range(steps), loader, strict=False):
        starts.append(time.perf_counter())
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(pixels.to(device)), labels.to(device)).backward()
        optimiser.step()
    return seconds_a_step(starts)


def main(device: str = "auto") -> None:
    device = choose_runtime(FeatureParams(device=device)).device
    steps = 12 if device == "cpu" else 300
    peer = plain(device, steps)
    print("| a step of fine-tuning AlexNet | ms | times as fast as plain |\n|---|---|---|")
    print(f"| Plain PyTorch | {1000 * peer:.1f} | |")
    for name, loading in (("Ours", True), ("Ours, with no loading", False)):
        seconds = ours(device, steps, loading=loading)
        print(f"| {name} | {1000 * seconds:.1f} | {peer / seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
