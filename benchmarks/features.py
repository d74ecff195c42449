"""AlexNet to fc7, warping included, against plain batched PyTorch. RCNN_TEST_DATA names the data folder.

    python benchmarks/features.py [DEVICE]

Without a device it takes this machine's GPU if there is one.
"""

import os
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torchvision
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode
from torchvision import transforms

from rcnn.data.images import load_image
from rcnn.networks.fully_connected import FullyConnected
from rcnn.networks.hardware import Hardware
from rcnn.networks.packing import Packed
from rcnn.networks.regions import Proposed, Regions
from rcnn.networks.runtime import choose_runtime
from rcnn.networks.weights import prepare_network, to_arrays
from rcnn.parallel import available_cores, ordered_map
from rcnn.params.schema import FeatureParams
from rcnn.proposals.search import selective_search
from rcnn.warped.method import open_extractor, open_reader, runtime_for

DATA = Path(os.environ["RCNN_TEST_DATA"])
WEIGHTS = DATA / "weights/alexnet-conv.safetensors"
NORMALISE = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
WORKERS = available_cores()


def plain_alexnet() -> torch.nn.Module:
    model = torchvision.models.alexnet().eval()
    model.classifier = model.classifier[:6]
    return model


@torch.inference_mode()
def plain_cpu(model: torch.nn.Module, images: list[Proposed]) -> None:
    """Pillow crops, torchvision transforms, float32, batches of 128."""
    prepare = transforms.Compose([transforms.Resize((227, 227)), transforms.ToTensor(), NORMALISE])
    for pixels, boxes in images:
        image = Image.fromarray(pixels)
        for start in range(0, len(boxes), 128):
            model(
                torch.stack([prepare(image.crop(tuple(box))) for box in boxes[start : start + 128].tolist()])
            )


@torch.inference_mode()
def plain_gpu(model: torch.nn.Module, images: list[Proposed]) -> None:
    """A float32 `roi_align` loop, in batches of 128."""
    device = next(model.parameters()).device
    for pixels, boxes in images:
        image = NORMALISE(torch.tensor(pixels, device=device).permute(2, 0, 1) / 255)[None]
        batches = torch.tensor(boxes, device=device).split(128)
        torch.cat(
            [model(torchvision.ops.roi_align(image, [batch], 227, sampling_ratio=1)) for batch in batches]
        ).cpu()


def ours(params: FeatureParams) -> Callable[[list[Proposed]], float]:
    """All that the pipeline does: warp, pool5, compress for the disk, read back, fc6, fc7. Returns bytes stored."""
    network = prepare_network(params, WEIGHTS, will_train=False)
    head = FullyConnected()
    head.complete(9216, 4096)  # fc6 and fc7 take the same time with any weights
    network, runtime = replace(network, head=to_arrays(head)), runtime_for(params)
    extract, read = open_extractor(network, params, runtime), open_reader(network, params, runtime, "fc7")

    def finish(item: tuple[Proposed, Packed]) -> int:
        (pixels, boxes), stored = item[0], item[1].to_bytes()
        read(Regions(boxes, pixels.shape[1], pixels.shape[0], Packed.from_bytes(stored)))
        return len(stored)

    def run(images: list[Proposed]) -> float:
        with read.repeatable():
            return sum(ordered_map(finish, zip(images, extract(images, WORKERS), strict=True), WORKERS))

    return run


def product_rate(precision: str, device: str) -> float:
    """Operations a second in a large matrix product, on all cores."""
    size = 2048 if device == "cpu" else 8192
    matrix = (torch.rand(size, size, device=device) * 8).to(getattr(torch, precision))
    multiply = partial(torch._int_mm if precision == "int8" else torch.mm, matrix, matrix.T)
    if (precision, device) == ("float32", "cpu") and torch.backends.mkldnn.is_available():
        # Convolutions run in oneDNN, and on some processors it is twice as fast as the BLAS behind `mm`.
        multiply = partial(torch.nn.functional.linear, matrix.to_mkldnn(), matrix.to_mkldnn())

    def repeat() -> None:
        products = [multiply() for _ in range(5)]
        products[-1].to_dense()[0, 0].item()  # waits for a GPU

    return 5 * 2 * size**3 / min(timed(repeat)[0] for _ in range(4))


def timed(run: Callable[[], float | None]) -> tuple[float, float | None]:
    start, result = time.perf_counter(), run()
    return time.perf_counter() - start, result


def main(device: str = "auto") -> None:
    device = choose_runtime(FeatureParams(device=device)).device
    on_cpu = device == "cpu"
    files = sorted((DATA / "data/voc2007-subset/JPEGImages").iterdir())[: 12 if on_cpu else 100]

    def proposed(file: Path) -> Proposed:
        pixels = load_image(file)
        return pixels, selective_search(pixels)[: 300 if on_cpu else 2000].astype(np.float32)

    images = list(ordered_map(proposed, files, WORKERS)) * (1 if on_cpu else 3)
    regions = sum(len(boxes) for _, boxes in images)
    with FlopCounterMode(display=False) as counter:
        (model := plain_alexnet())(torch.zeros(1, 3, 227, 227))

    precisions = [
        "float32",
        *(sorted({"bfloat16", "int8"} & {*Hardware().precisions()}) if on_cpu else ["float16", "bfloat16"]),
    ]
    methods = {"Plain PyTorch": partial(plain_cpu if on_cpu else plain_gpu, model.to(device))}
    methods |= {
        precision: ours(FeatureParams(device=device, precision=precision)) for precision in precisions
    }
    print(
        f"| AlexNet to fc7, {regions:,} regions | regions a second | times plain | ceiling | MB for 2,000 |"
    )
    print("|---|---|---|---|---|")
    rates = {}
    for name, method in methods.items():
        method(images[: 1 if on_cpu else 50])
        seconds, stored = timed(partial(method, images))
        rates[name] = regions / seconds
        cells = ["", "", ""]
        if stored:
            ceiling = product_rate(name, device) / counter.get_total_flops()
            cells = [
                f"{rates[name] / rates['Plain PyTorch']:.1f}",
                f"{ceiling:,.0f}",
                f"{stored / regions / 500:.1f}",
            ]
        print(f"| {name} | {rates[name]:,.0f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
