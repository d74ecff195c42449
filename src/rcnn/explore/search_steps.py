"""Selective search's steps on any picture."""

import numpy as np
from PIL import Image, ImageDraw
from skimage.color import label2rgb

from rcnn.explore.panels import Picture
from rcnn.proposals.grouping import Hierarchy
from rcnn.report.style import YELLOW

# Once a region covers more of the image than this, the picture shows little else.
LARGEST_SHOWN = 0.5


def segments(pixels: np.ndarray, tree: Hierarchy) -> Picture:
    return f"{tree.labels.max() + 1} segments", _bordered(pixels, tree.labels, (240, 228, 66))


def merging(pixels: np.ndarray, tree: Hierarchy, count: int) -> list[Picture]:
    """Up to `count` stages, each region in its mean colour, from the segments until one region takes over."""
    most = tree.labels.max() + 1
    fewest = next(
        (
            regions
            for regions in range(min(4, most), most // 4)
            if np.bincount(tree.cut(regions).ravel()).max() <= LARGEST_SHOWN * tree.labels.size
        ),
        max(most // 4, 1),
    )
    pictures: list[Picture] = []
    for regions in np.unique(np.geomspace(fewest, most, count).round().astype(int))[::-1]:
        cut = tree.cut(regions)
        colours = label2rgb(cut, pixels, kind="avg", bg_label=-1).astype(np.uint8)
        pictures.append((f"{regions} regions", _bordered(colours, cut, (0, 0, 0))))
    return pictures


def outlined(
    pixels: np.ndarray | Image.Image, boxes: np.ndarray, colour: str = YELLOW, width: int = 1
) -> Image.Image:
    image = Image.fromarray(np.array(pixels))
    for x1, y1, x2, y2 in boxes.tolist():
        corners = x1, y1, max(x1, x2 - 1), max(y1, y2 - 1)
        ImageDraw.Draw(image).rectangle(corners, outline=colour, width=width * (1 + image.width // 500))
    return image


def _bordered(pixels: np.ndarray, labels: np.ndarray, colour: tuple[int, int, int]) -> np.ndarray:
    # One pixel wide, where scikit-image's borders take one from each side and hide small segments.
    borders = (np.diff(labels, axis=0, prepend=labels[:1]) != 0) | (
        np.diff(labels, prepend=labels[:, :1]) != 0
    )
    return np.where(borders[..., None], (pixels + 2 * np.array(colour)) // 3, pixels).astype(np.uint8)
