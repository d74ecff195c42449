"""What the head's regions are trained towards."""

import numpy as np
import torch

from rcnn.boxes import best_match, encode
from rcnn.networks.devices import upload
from rcnn.shared.crops import Objects

LABEL_RAMP = 0.2  # a region's share of its class rises from 0 to 1 within this of finetune.positive_iou
REGRESSED_IOU = 0.4
BOX_WEIGHT = 5


def region_loss(
    outputs: dict[str, torch.Tensor], boxes: np.ndarray, truth: Objects, positive_iou: float
) -> torch.Tensor:
    """Cross-entropy with a target that rises with the region's IoU, and the misfit of the regressed box."""
    if len(truth.boxes) == 0:  # an ignored object that nothing overlaps
        truth = Objects(np.array([[2, 2, 3, 3]], np.float32), np.array([0]), np.array([True]))
    overlap, nearest = best_match(boxes, truth.boxes)
    soft = np.clip((overlap - positive_iou + LABEL_RAMP) / (2 * LABEL_RAMP), 0, 1) * (overlap > 0)
    ignored, near = truth.difficult[nearest] & (soft > 0), overlap >= REGRESSED_IOU
    offsets = encode(boxes, truth.boxes[nearest]) * near[:, None]
    columns = soft.astype(np.float32), truth.labels[nearest], ~ignored, near, offsets
    share, label, counted, regressed, target = (
        upload(column, outputs["logits"].device) for column in columns
    )
    log_p = outputs["logits"].log_softmax(1)
    entropy = -share * log_p.gather(1, label[:, None])[:, 0] - (1 - share) * log_p[:, 0]
    # Masks, since selecting rows would wait for a GPU.
    return (entropy * counted + BOX_WEIGHT * misfit(outputs["offsets"], target) * regressed).mean()


def misfit(offsets: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """-log IoU."""
    return -offset_iou(offsets, target).clamp(min=0.05).log()


def offset_iou(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """The IoU of the two boxes that two rows of offsets make from one region, with gradients."""
    centres = torch.stack([first[:, :2], second[:, :2]])
    sides = torch.stack([first[:, 2:], second[:, 2:]]).clamp(max=3).exp()
    shared = ((centres + sides / 2).amin(0) - (centres - sides / 2).amax(0)).clamp(min=0).prod(1)
    return shared / (sides.prod(2).sum(0) - shared)
