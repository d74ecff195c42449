"""Regions warped to the network's input size (R-CNN, section 2.1 and appendix A)."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
lazy from torchvision.ops import roi_align

from rcnn.boxes import centres, from_centres, sizes
from rcnn.features.devices import working_on
from rcnn.params.schema import FeatureParams

# Larger photos are reduced first: bilinear sampling alone would alias their large regions.
LONGEST_SIDE = 1000


@dataclass(frozen=True)
class Crops:
    """Windows onto one image. Where a window shows something outside its limit, it shows the mean colour."""

    image: np.ndarray | torch.Tensor  # (H, W, 3) uint8; a tensor is warped on its own device
    windows: np.ndarray  # (N, 4)
    limits: np.ndarray | None = None  # (N, 4) within the output; None where only the image's edge limits

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, rows: slice) -> Crops:
        return Crops(self.image, self.windows[rows], None if self.limits is None else self.limits[rows])


def resize(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    shrinking = width * height < pixels.shape[0] * pixels.shape[1]
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)


def reduce(pixels: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The image at no more than `LONGEST_SIDE`, and the boxes on it."""
    height, width = pixels.shape[:2]
    if (shrink := LONGEST_SIDE / max(height, width)) < 1:
        pixels = resize(pixels, max(1, round(width * shrink)), max(1, round(height * shrink)))
    return pixels, boxes * np.tile([pixels.shape[1] / width, pixels.shape[0] / height], 2)


def plan_crops(pixels: np.ndarray, boxes: np.ndarray, params: FeatureParams, device: torch.device) -> Crops:
    pixels, boxes = reduce(pixels, boxes)
    # The context is measured in the output, so the box grows by a factor.
    padded = sizes(boxes) * params.size / (params.size - 2 * params.context)
    shown = padded if params.crop == "warp" else np.repeat(padded.max(axis=1, keepdims=True), 2, axis=1)
    limits = None
    if params.crop == "square":
        limits = from_centres(np.full_like(shown, params.size / 2), padded / shown * params.size)
    with working_on(device):
        image = pixels if device.type == "cpu" else torch.tensor(np.ascontiguousarray(pixels), device=device)
    return Crops(image, from_centres(centres(boxes), shown), limits)


def warp(crops: Crops, size: int, mean: tuple[float, ...]) -> torch.Tensor:
    """(N, size, size, 3) on a 0..255 scale. What is not shown has the colour that normalises to zero."""
    fill = tuple(round(255 * channel) for channel in mean)
    if isinstance(crops.image, torch.Tensor):
        warped = _warp_on_device(crops.image, crops.windows, size, fill)
    else:
        warped = _warp_with_opencv(crops.image, crops.windows, size, fill)
    if crops.limits is None:
        return warped
    pixel = np.arange(size) + 0.5
    inside = (pixel >= crops.limits[:, :2, None]) & (pixel <= crops.limits[:, 2:, None])  # (N, xy, size)
    columns, rows = torch.tensor(inside, device=warped.device).unbind(1)
    return torch.where((rows[:, :, None] & columns[:, None])[..., None], warped, warped.new_tensor(fill))


def _warp_with_opencv(
    image: np.ndarray, windows: np.ndarray, size: int, fill: tuple[int, ...]
) -> torch.Tensor:
    steps = sizes(windows) / size
    to_source = np.zeros((len(windows), 2, 3))
    to_source[:, [0, 1], [0, 1]] = steps
    to_source[:, :, 2] = windows[:, :2] + steps / 2 - 0.5  # OpenCV counts from pixel centres
    warped = np.empty((len(windows), size, size, 3), np.uint8)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for matrix, output in zip(to_source, warped, strict=True):
        cv2.warpAffine(image, matrix, (size, size), output, flags, cv2.BORDER_CONSTANT, fill)
    return torch.from_numpy(warped)


def _warp_on_device(
    image: torch.Tensor, windows: np.ndarray, size: int, fill: tuple[int, ...]
) -> torch.Tensor:
    mean = torch.tensor(fill, dtype=torch.float32, device=image.device)
    # roi_align repeats edge pixels for one pixel's width; a frame of zeros makes it fade as OpenCV does.
    framed = torch.nn.functional.pad((image - mean).permute(2, 0, 1), (1, 1, 1, 1))
    regions = torch.tensor(windows + 1, dtype=torch.float32, device=image.device)
    warped = roi_align(framed[None], [regions], size, sampling_ratio=1, aligned=True)
    return warped.permute(0, 2, 3, 1).contiguous().add_(mean)
