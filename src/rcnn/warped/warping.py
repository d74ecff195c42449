"""Regions warped to the network's input size (R-CNN, section 2.1 and appendix A)."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch.nn.functional import grid_sample

from rcnn.boxes import centres, from_centres, sizes
from rcnn.data.resizing import resize
from rcnn.networks.devices import CPU, upload
from rcnn.params.schema import FeatureParams

# Larger photos are reduced first: bilinear sampling alone would alias their large regions.
LONGEST_SIDE = 1000


@dataclass(frozen=True)
class Crops:
    """Windows onto one image. Where a window shows something outside its limit, it shows the mean colour."""

    image: np.ndarray | torch.Tensor  # (H, W, 3) uint8; a tensor where it is kept on a GPU
    windows: np.ndarray  # (N, 4); one that runs from right to left is mirrored
    limits: np.ndarray | None = None  # (N, 4) within the output; None where only the image's edge limits

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, rows: slice | list[int]) -> Crops:
        return Crops(self.image, self.windows[rows], None if self.limits is None else self.limits[rows])


def reduce(pixels: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The image at no more than `LONGEST_SIDE`, and the boxes on it."""
    height, width = pixels.shape[:2]
    if (shrink := LONGEST_SIDE / max(height, width)) < 1:
        pixels = resize(pixels, max(1, round(width * shrink)), max(1, round(height * shrink)))
    return pixels, boxes * np.tile([pixels.shape[1] / width, pixels.shape[0] / height], 2)


def plan_crops(pixels: np.ndarray, boxes: np.ndarray, params: FeatureParams) -> Crops:
    pixels, boxes = reduce(pixels, boxes)
    # The context is measured in the output, so the box grows by a factor.
    padded = sizes(boxes) * params.size / (params.size - 2 * params.context)
    shown = padded if params.crop == "warp" else np.repeat(padded.max(axis=1, keepdims=True), 2, axis=1)
    limits = None
    if params.crop == "square":
        limits = from_centres(np.full_like(shown, params.size / 2), padded / shown * params.size)
    return Crops(pixels, from_centres(centres(boxes), shown), limits)


def warp(
    batch: Sequence[Crops], size: int, mean: tuple[float, ...], device: torch.device = CPU
) -> torch.Tensor:
    """(N, size, size, 3) on a 0..255 scale. What is not shown has the colour that normalises to zero."""
    fill = tuple(round(255 * channel) for channel in mean)
    warped = (
        _warp_with_opencv(batch, size, fill) if device == CPU else warp_with_torch(batch, size, fill, device)
    )
    limits = [crops.limits for crops in batch if crops.limits is not None]
    if not limits:
        return warped
    pixel, edges = np.arange(size) + 0.5, np.concatenate(limits)[..., None]
    # Both are (N, size).
    columns, rows = upload((pixel >= edges[:, :2]) & (pixel <= edges[:, 2:]), device).unbind(1)
    return torch.where((rows[:, :, None] & columns[:, None])[..., None], warped, warped.new_tensor(fill))


def _warp_with_opencv(batch: Sequence[Crops], size: int, fill: tuple[int, ...]) -> torch.Tensor:
    windows = np.concatenate([crops.windows for crops in batch])
    steps = sizes(windows) / size
    to_source = np.zeros((len(windows), 2, 3))
    to_source[:, [0, 1], [0, 1]] = steps
    to_source[:, :, 2] = windows[:, :2] + steps / 2 - 0.5  # OpenCV counts from pixel centres
    images = [np.asarray(crops.image) for crops in batch for _ in range(len(crops))]
    warped = np.empty((len(windows), size, size, 3), np.uint8)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for image, matrix, output in zip(images, to_source, warped, strict=True):
        cv2.warpAffine(image, matrix, (size, size), output, flags, cv2.BORDER_CONSTANT, fill)
    return torch.from_numpy(warped)


def warp_with_torch(
    batch: Sequence[Crops], size: int, fill: tuple[int, ...], device: torch.device
) -> torch.Tensor:
    """The same in floats, for a GPU. All windows of an image are sampled as one tall picture."""
    counts = [len(crops) for crops in batch]
    sides = np.repeat([crops.image.shape[1::-1] for crops in batch], counts, axis=0)
    # torch counts from -1 to 1.
    windows = np.concatenate([crops.windows for crops in batch]) * 2 / np.tile(sides, 2) - 1
    start, end = upload(windows.astype(np.float32), device)[:, None, None].chunk(2, dim=3)
    steps = (torch.arange(size, device=device) + 0.5) / size
    grid = torch.addcmul(start, end - start, torch.stack(torch.meshgrid(steps, steps, indexing="xy"), 2))
    # Sampling pads with zeros, so the fill is taken out before it and put back after.
    mean = upload(np.array(fill, np.float32), device)
    warped = torch.empty(len(windows), size, size, 3, device=device)
    for crops, points, output in zip(batch, grid.split(counts), warped.split(counts), strict=True):
        if len(crops):
            image = (upload(crops.image, device) - mean).permute(2, 0, 1)[None]
            sampled = grid_sample(image, points.view(1, -1, size, 2), align_corners=False)
            torch.add(sampled[0].permute(1, 2, 0), mean, out=output.view(-1, size, 3))
    return warped
