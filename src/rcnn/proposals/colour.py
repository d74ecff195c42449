"""The colour spaces of selective search (Uijlings et al., section 3.2), as planes on a 0..255 scale."""

import cv2
import numpy as np


def to_planes(pixels: np.ndarray, colour_space: str) -> np.ndarray:
    """(H, W, 3) uint8 RGB -> (C, H, W) uint8. `h` and `i` have one channel, the others three."""
    match colour_space:
        case "rgb":
            planes = cv2.split(pixels)
        case "hsv":
            planes = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV_FULL))
        case "lab":
            planes = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab))
        case "rgi":
            red, green, blue = to_planes(pixels, "rgb").astype(np.float32)
            scale = 255 / np.maximum(red + green + blue, 1)
            shares = [(plane * scale + 0.5).astype(np.uint8) for plane in (red, green)]
            planes = [*shares, *to_planes(pixels, "i")]
        case "h":
            return to_planes(pixels, "hsv")[:1]
        case "i":
            planes = [cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)]
        case _:
            raise ValueError(f"unknown colour space {colour_space!r}")
    return np.stack(planes)


def smooth(planes: np.ndarray, sigma: float) -> np.ndarray:
    """(C, H, W) -> float32, each plane blurred by a Gaussian that is cut off at about four sigmas."""
    taps = cv2.getGaussianKernel(2 * round(4 * sigma) + 1, sigma, cv2.CV_32F)
    smoothed = np.empty(planes.shape, np.float32)
    for plane, target in zip(planes, smoothed, strict=True):
        cv2.sepFilter2D(plane.astype(np.float32), -1, taps, taps, target, borderType=cv2.BORDER_REFLECT)
    return smoothed
