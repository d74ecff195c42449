"""Learned proposals: each place in the pyramid scores and moves one square anchor (after Ren et al., Faster R-CNN).

Boxes here are in cells. A score is trained towards the IoU of its box with the object, so the best boxes rank first.
"""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, gelu

from rcnn.boxes import areas, centres, clip, decode, encode, from_centres, sizes
from rcnn.networks.devices import upload
from rcnn.shared.losses import misfit
from rcnn.shared.pyramid import STRIDES

ANCHOR_SIDE = 4  # in strides of its level
OFFSET_SCALE = 0.5
SIZE_REACH = 0.85  # octaves between an object's size and that of the anchors that learn it
NEIGHBOURS = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)])
FEWEST_POSITIVES = 10  # that the loss is divided by
NMS_IOU = 0.7


class Proposer(nn.Module):
    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.outputs = nn.ModuleList(layers := [nn.Linear(each, 5) for each in channels])
        for layer in layers:
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.zeros_(layer.bias)
            nn.init.constant_(layer.bias[:1], -4)  # start by calling everything background

    def forward(self, levels: Sequence[torch.Tensor]) -> torch.Tensor:
        """(N, 5) for the `anchors`: a logit, and offsets before `OFFSET_SCALE`."""
        outputs = [
            layer(gelu(level)).flatten(0, 1) for layer, level in zip(self.outputs, levels, strict=True)
        ]
        return torch.cat(outputs).float()


@lru_cache(64)
def anchors(columns: int, rows: int) -> np.ndarray:
    levels = []
    for stride, shape in zip(STRIDES, _level_shapes(columns, rows), strict=True):
        places = (np.stack(np.meshgrid(*map(np.arange, shape)), axis=2).reshape(-1, 2) + 0.5) * stride
        levels.append(from_centres(places, np.full_like(places, ANCHOR_SIDE * stride)))
    return np.concatenate(levels, dtype=np.float32)


def best_boxes(
    outputs: np.ndarray, columns: int, rows: int, candidates: int
) -> tuple[np.ndarray, np.ndarray]:
    """The boxes and scores that remain of the best `candidates` after suppression, best first."""
    best = np.argpartition(-outputs[:, 0], min(candidates, len(outputs)) - 1)[:candidates]
    boxes = clip(decode(anchors(columns, rows)[best], outputs[best, 1:] * OFFSET_SCALE), columns, rows)
    scores = (np.tanh(outputs[best, 0] / 2) + 1) / 2  # the logistic function, without overflow
    usable = (sizes(boxes) > 0.05).all(axis=1)
    boxes, scores = boxes[usable], scores[usable]
    # OpenCV's loop is compiled, which matters at every step of training, and torchvision is slow to import.
    kept = np.array(
        cv2.dnn.NMSBoxes(np.hstack([boxes[:, :2], sizes(boxes)]).tolist(), scores.tolist(), 0, NMS_IOU), int
    )
    return boxes[kept], scores[kept]


def proposer_loss(
    outputs: torch.Tensor, columns: int, rows: int, objects: np.ndarray, ignored: np.ndarray
) -> torch.Tensor:
    """Focal loss on the scores, and the misfit of the positives' boxes. Places in `ignored` boxes are no negatives."""
    own, device = anchors(columns, rows), outputs.device
    positives, matched = _assign(objects, columns, rows)
    places = centres(own)[:, None]
    counted = ~((places > ignored[:, :2]) & (places < ignored[:, 2:])).all(axis=2).any(axis=1)
    counted[positives] = True

    chosen = upload(positives, device)
    offsets = outputs[chosen, 1:] * OFFSET_SCALE
    target = upload(encode(own[positives], objects[matched]).astype(np.float32), device)
    box_loss = misfit(offsets, target)
    quality = torch.zeros_like(logits := outputs[:, 0]).index_put((chosen,), (-box_loss.detach()).exp())
    entropy = binary_cross_entropy_with_logits(logits, quality, reduction="none")
    focal = entropy * (logits.sigmoid() - quality).square() * upload(counted, device)
    # IoU has no gradient for a box that is far off.
    return (2 * focal.sum() + box_loss.sum() + 0.25 * (offsets - target).abs().sum()) / max(
        len(positives), FEWEST_POSITIVES
    )


def _level_shapes(columns: int, rows: int) -> np.ndarray:
    return np.ceil(np.array([columns, rows]) / np.array(STRIDES)[:, None]).astype(int)


def _assign(objects: np.ndarray, columns: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The positive anchors, and the object of each: those near its centre and inside it, on levels of its size."""
    strides, shapes = np.array(STRIDES), _level_shapes(columns, rows)
    octaves = np.log2(
        np.sqrt(areas(objects)).clip(*ANCHOR_SIDE * strides[[0, -1]])[:, None] / (ANCHOR_SIDE * strides)
    )
    matched, level = np.nonzero(np.abs(octaves) <= SIZE_REACH)
    stride, shape = strides[level, None, None], shapes[level, None]
    centre, size = centres(objects)[matched, None], sizes(objects)[matched, None]
    places = np.floor(centre / stride).astype(int) + NEIGHBOURS  # (pairs, 9, 2)
    distance = np.abs((places + 0.5) * stride - centre)
    inside = (distance < size / 2).all(axis=2) | ~NEIGHBOURS.any(axis=1)
    inside &= ((places >= 0) & (places < shape)).all(axis=2)
    starts = np.cumsum([0, *shapes.prod(axis=1)])[level, None]
    numbers = (starts + places[..., 1] * shape[..., 0] + places[..., 0])[inside]
    order = np.argsort(np.square(distance).sum(axis=2)[inside], kind="stable")
    # The nearest object takes a shared anchor.
    positives, nearest = np.unique(numbers[order], return_index=True)
    return positives, np.broadcast_to(matched[:, None], inside.shape)[inside][order][nearest]
