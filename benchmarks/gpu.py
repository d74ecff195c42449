"""Test and time everything that runs on a GPU, without a network. RCNN_TEST_DATA names the data folder.

    python benchmarks/gpu.py

It prints the tables of docs/results.md. DINOv2 has random weights here, which take the same time as its own.
"""

import platform
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import features
import finetuning
import numpy as np
import torch
from features import WORKERS, timed
from finetuning import NoCheckpoints, training_set

from rcnn.data.images import load_image
from rcnn.detector.detector import VOC_MODEL, Detector
from rcnn.detector.model import Model
from rcnn.errors import exit_on_error
from rcnn.networks.devices import open_devices
from rcnn.networks.regions import Regions
from rcnn.networks.runtime import choose_runtime
from rcnn.networks.weights import prepare_network
from rcnn.params.block import validate
from rcnn.params.loading import merge, preset_values
from rcnn.params.schema import FeatureParams, Params
from rcnn.shared.head_training import finetune_head
from rcnn.shared.method import open_extractor
from rcnn.training.examples import Example, training_boxes

IMAGES, STEPS = 96, 150


def modern(device: str) -> dict[str, float]:
    """Seconds for each part of the preset."""
    params = validate(
        Params,
        merge(
            preset_values("modern"),
            {"features.device": device, "features.map_size": 485, "finetune.steps": STEPS},
        ),
    )
    (samples, classes), runtime = training_set(), choose_runtime(params.features)
    samples, network = samples[:IMAGES], prepare_network(params.features, "random", will_train=False)
    photos = [load_image(str(sample.path)) for sample in samples]
    extract = open_extractor(network, params.features, runtime)

    def maps() -> list:
        return list(extract(((photo, samples[0].boxes) for photo in photos), WORKERS))

    examples = [
        Example(
            sample,
            partial(Regions, training_boxes(sample, np.empty((0, 4))), sample.width, sample.height, stored),
        )
        for sample, stored in zip(samples, maps(), strict=True)
    ]
    train = partial(
        finetune_head,
        network,
        examples,
        classes,
        params.features,
        params.finetune,
        runtime,
        NoCheckpoints(),
        WORKERS,
        cells=[1200] * len(examples),
        proposes=True,
    )
    train()
    model = Model.load(VOC_MODEL)
    detector = Detector(replace(model, network=replace(network, head=model.network.head)), device=device)
    detector.detect(photos)
    return {
        "A map": timed(maps)[0] / len(photos),
        "A step of training the head": timed(train)[0] / STEPS,
        "Detection, one photo at a time": timed(lambda: list(map(detector.detect, photos[:12])))[0] / 12,
        "Detection, in a list": timed(partial(detector.detect, photos))[0] / len(photos),
    }


def main() -> None:
    with exit_on_error():
        gpus = open_devices(choose_runtime(FeatureParams(device="cuda")))
    tests = [sys.executable, "-m", "pytest", "-q", "-k", "not mps", "tests/gpu/test_gpu.py"]
    subprocess.run(tests, cwd=Path(__file__).parents[1], check=True)
    names = ", ".join(map(torch.cuda.get_device_name, gpus))
    print(f"\n{names}, {WORKERS} cores, torch {torch.__version__}, Python {platform.python_version()}\n")
    for benchmark in (features, finetuning):
        benchmark.main("cuda")
        print()
    on_gpu, on_cpu = modern("cuda"), modern("cpu")
    print("| `modern` | ms on the GPU | ms on the CPU | times as fast |\n|---|---|---|---|")
    for name, seconds in on_gpu.items():
        print(f"| {name} | {1000 * seconds:.1f} | {1000 * on_cpu[name]:.1f} | {on_cpu[name] / seconds:.1f} |")


if __name__ == "__main__":
    main()
