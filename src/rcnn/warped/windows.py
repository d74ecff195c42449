"""The windows that each step of fine-tuning learns from (R-CNN, section 2.3)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from rcnn.data.dataset import Sample
from rcnn.data.images import load_image
from rcnn.networks.devices import upload
from rcnn.parallel import ordered_map
from rcnn.params.schema import FeatureParams, FinetuneParams
from rcnn.training.examples import BACKGROUND, IGNORED, softmax_labels, training_boxes
from rcnn.warped.warping import Crops, plan_crops

BACKGROUND_PER_IMAGE = 3  # shares a decoded image, while a batch still spans dozens of them
# Decoded images are kept until they fill this much. Draws are random, so no other choice would be hit more often.
HOST_CACHE_BYTES, GPU_CACHE_SHARE = 600e6, 0.25


@dataclass(frozen=True)
class Batch:
    step: int
    crops: list[Crops]  # one for each image
    labels: np.ndarray  # one for each window


@dataclass(frozen=True)
class _Image:
    crops: Crops
    labels: np.ndarray
    positives: np.ndarray  # rows to draw from
    background: np.ndarray


class WindowSampler:
    """Draws each step's positive and background windows. A step's draw depends on the seed and the step alone."""

    def __init__(
        self,
        samples: Sequence[Sample],
        proposals: Callable[[int], np.ndarray],
        classes: Sequence[str],
        features: FeatureParams,
        params: FinetuneParams,
    ) -> None:
        self.samples, self.proposals, self.classes = samples, proposals, classes
        self.features, self.params = features, params
        objects = np.array([np.count_nonzero(~sample.difficult) for sample in samples])
        self.object_share = objects / objects.sum()
        self.cache: dict[int, _Image] = {}
        self.cached_bytes = 0

    def __call__(self, step: int, device: torch.device, workers: int) -> Batch:
        """For one thread at a time."""
        random, params = np.random.default_rng([self.params.seed, step]), self.params
        positive_images = random.choice(len(self.samples), params.positives, p=self.object_share)
        others = random.integers(len(self.samples), size=params.background).repeat(BACKGROUND_PER_IMAGE)
        drawn = [*positive_images.tolist(), *others[: params.background].tolist()]
        images = self._fetch(list(dict.fromkeys(drawn)), device, workers)
        chosen: dict[int, list[int]] = {}
        for place, (index, luck) in enumerate(zip(drawn, random.random(len(drawn)), strict=True)):
            rows = images[index].positives if place < params.positives else images[index].background
            if len(rows):
                chosen.setdefault(index, []).append(rows[int(luck * len(rows))])
        crops = [images[index].crops[rows] for index, rows in chosen.items()]
        for window in (window for each in crops for window in each.windows):
            if random.random() < 0.5:
                window[0], window[2] = window[2], window[0]
        return Batch(
            step, crops, np.concatenate([images[index].labels[rows] for index, rows in chosen.items()])
        )

    def _fetch(self, indices: list[int], device: torch.device, workers: int) -> dict[int, _Image]:
        cuda = device.type == "cuda"
        room = (
            GPU_CACHE_SHARE * torch.cuda.get_device_properties(device).total_memory
            if cuda
            else HOST_CACHE_BYTES
        )
        images = {index: self.cache[index] for index in indices if index in self.cache}
        missing = [index for index in indices if index not in images]
        for index, image in zip(missing, ordered_map(self._load, missing, workers), strict=True):
            if cuda:
                image = replace(image, crops=replace(image.crops, image=upload(image.crops.image, device)))
            images[index] = image
            if self.cached_bytes < room:
                self.cache[index] = image
                self.cached_bytes += image.crops.image.nbytes + image.crops.windows.nbytes
        return images

    def _load(self, index: int) -> _Image:
        sample = self.samples[index]
        assert sample.path is not None
        boxes = training_boxes(sample, self.proposals(index))
        labels, _ = softmax_labels(sample, boxes, self.classes, self.params.positive_iou)
        background = np.flatnonzero(labels == BACKGROUND)
        return _Image(
            plan_crops(load_image(sample.path), boxes, self.features),
            labels,
            np.flatnonzero(labels > BACKGROUND),
            background if len(background) else np.flatnonzero(labels != IGNORED),  # then an object stands in
        )
