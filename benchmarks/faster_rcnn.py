"""What a user would otherwise do: torchvision's Faster R-CNN on ImageNet ResNet-18, trained for a given time.

    python benchmarks/faster_rcnn.py DATASET --train train --test val --core-minutes 17

It is set up for a CPU and a short budget: a slim feature pyramid, small images, a frozen stem, bfloat16 where
that is native, mirroring, and AdamW on a cosine schedule that ends with the time. Testing is not counted.
The time is processor time on one thread, so none of it is lost to waiting or to other programs.
"""

import argparse
import math
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torchvision.models import resnet18
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.ops import FrozenBatchNorm2d, MultiScaleRoIAlign

from rcnn.boxes import Detections
from rcnn.data.dataset import Sample
from rcnn.data.images import load_image
from rcnn.data.reading import read_dataset
from rcnn.data.splits import choose_splits
from rcnn.evaluation.average_precision import evaluate
from rcnn.networks.hardware import Hardware
from rcnn.networks.weights import load_backbone, prepare_network
from rcnn.params.dataset import DatasetParams
from rcnn.params.schema import FeatureParams

WIDTH = 128


class Bfloat16(torch.nn.Module):
    """Only the heavy layers: box arithmetic in bfloat16 would be off by pixels."""

    def __init__(self, inner: torch.nn.Module) -> None:
        super().__init__()
        self.inner, self.native = inner, "bfloat16" in Hardware().precisions()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor | dict[str, torch.Tensor]:
        with torch.autocast("cpu", torch.bfloat16, self.native):
            outputs = self.inner(inputs)
        return (
            {key: value.float() for key, value in outputs.items()}
            if isinstance(outputs, dict)
            else outputs.float()
        )


def build(classes: int, side: int) -> FasterRCNN:
    published = load_backbone(
        prepare_network(FeatureParams(backbone="resnet18"), "pretrained", will_train=False)
    )
    resnet = resnet18(norm_layer=FrozenBatchNorm2d)
    resnet.load_state_dict(published.model.state_dict() | resnet.fc.state_dict(prefix="fc."))
    for layer in (resnet.conv1, resnet.layer1):
        layer.requires_grad_(False)
    pyramid = BackboneWithFPN(resnet, {"layer2": "0", "layer3": "1", "layer4": "2"}, [128, 256, 512], WIDTH)
    backbone = Bfloat16(pyramid.to(memory_format=torch.channels_last))
    backbone.out_channels = WIDTH
    return FasterRCNN(
        backbone,
        min_size=side,
        max_size=side * 5 // 3,
        rpn_anchor_generator=AnchorGenerator(((32,), (64,), (128,), (256,)), ((0.5, 1, 2),) * 4),
        rpn_pre_nms_top_n_train=300,
        rpn_post_nms_top_n_train=300,
        rpn_post_nms_top_n_test=300,
        box_roi_pool=MultiScaleRoIAlign(["0", "1", "2"], 5, 1),
        box_head=Bfloat16(TwoMLPHead(WIDTH * 25, 512)),
        box_predictor=FastRCNNPredictor(512, classes + 1),
        box_batch_size_per_image=64,
        box_score_thresh=0.001,
    )


def as_tensor(sample: Sample) -> torch.Tensor:
    return torch.tensor(load_image(sample.path)).permute(2, 0, 1) / 255


def examples(samples: tuple[Sample, ...], classes: list[str]) -> Iterator[tuple[torch.Tensor, dict]]:
    random = np.random.default_rng(0)
    while True:
        for sample in (samples[index] for index in random.permutation(len(samples))):
            image, boxes = as_tensor(sample), torch.tensor(sample.boxes[~sample.difficult])
            if random.random() < 0.5:
                image, boxes[:, [2, 0]] = image.flip(2), sample.width - boxes[:, [0, 2]]
            labels = [classes.index(name) + 1 for name in sample.labels[~sample.difficult]]
            yield image, {"boxes": boxes, "labels": torch.tensor(labels, dtype=torch.int64)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--train", default="auto")
    parser.add_argument("--test", default="auto")
    parser.add_argument("--core-minutes", type=float, required=True)
    parser.add_argument("--rate", type=float, default=3e-4)
    parser.add_argument("--side", type=int, default=320, help="of an image's shorter side")
    arguments = parser.parse_args()
    dataset = read_dataset(arguments.dataset)
    splits, classes = (
        choose_splits(dataset, DatasetParams(train=arguments.train, test=arguments.test)),
        list(dataset.classes),
    )
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model, stream = build(len(classes), arguments.side), examples(splits.train, classes)
    optimiser = torch.optim.AdamW(
        [p for p in model.parameters() if p.requires_grad], weight_decay=0.05, fused=True
    )
    start, steps = time.process_time(), 0
    while (spent := (time.process_time() - start) / (60 * arguments.core_minutes)) < 1:
        optimiser.param_groups[0]["lr"] = (
            arguments.rate * min(1, spent / 0.03) * (1 + math.cos(math.pi * spent)) / 2
        )
        images, targets = zip(next(stream), next(stream), strict=True)
        sum(model(list(images), list(targets)).values()).backward()
        optimiser.step()
        optimiser.zero_grad()
        steps += 1
    with torch.inference_mode():
        found = [model.eval()([as_tensor(sample)])[0] for sample in splits.test]
    names = np.array(["", *classes])
    detections = [
        Detections(each["boxes"].numpy(), each["scores"].numpy(), names[each["labels"].numpy()])
        for each in found
    ]
    print(
        f"{2 * steps / len(splits.train):.1f} epochs: mAP {100 * evaluate(splits.test, detections, classes).map:.1f}"
    )


if __name__ == "__main__":
    main()
