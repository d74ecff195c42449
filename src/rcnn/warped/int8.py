"""AlexNet and VGG16 in 8-bit integers, which VNNI multiplies twice as fast as bfloat16.

Weights have a scale for each filter and activations one for each channel. The latter are measured on
scikit-image's photographs and not on the user's data, so a region's features depend on that region alone.
"""

import numpy as np
import skimage.data
import torch
from torch import nn

from rcnn.boxes import from_centres
from rcnn.networks.plain import PlainBackbone
from rcnn.params.schema import FeatureParams
from rcnn.warped.warping import plan_crops, warp

PHOTOGRAPHS = ("astronaut", "coffee", "chelsea", "rocket")
CROPS_PER_PHOTOGRAPH = 12
# Other pictures excite a channel more than these few did: leave room above its peak, and more in quiet channels.
HEADROOM = 1.5
QUIETEST_CHANNEL = 0.4  # of the layer's peak


class Int8Backbone:
    """Pixels (N, H, W, 3) uint8 -> the last map (N, C, h, w) float32."""

    def __init__(self, backbone: PlainBackbone, params: FeatureParams) -> None:
        self.fill = torch.tensor([round(255 * channel) for channel in backbone.mean], dtype=torch.uint8)
        self.layers: list[_Convolution | _MaxPool] = []
        # The first convolution reads raw pixels, so normalisation folds into its weights.
        std = torch.tensor(backbone.std)
        step, offset = 1 / (255 * std), -torch.tensor(backbone.mean) / std
        sample = backbone.normalise(_calibration_crops(params, backbone.mean), torch.float32)
        for layer in backbone.layers:
            typical = (sample.mean((0, 2, 3)) - offset) / step
            sample = layer(sample)
            if isinstance(layer, nn.MaxPool2d):
                self.layers.append(_MaxPool(layer))
            elif isinstance(layer, nn.Conv2d):
                peaks = sample.amax((0, 2, 3))
                output_step = (
                    HEADROOM / 255 * peaks.clamp(min=max(QUIETEST_CHANNEL * float(peaks.max()), 1e-6))
                )
                self.layers.append(
                    _Convolution(layer, step, offset, typical, output_step, pad=bool(self.layers))
                )
                step, offset = output_step, torch.zeros_like(output_step)
        self.step = step[:, None, None]
        self.margin = backbone.model["features"][0].padding[0]

    def __call__(self, pixels: torch.Tensor) -> torch.Tensor:
        # Zero padding means the mean colour, which raw pixels must be given explicitly.
        count, size, margin = len(pixels), pixels.shape[1], self.margin
        side = size + 2 * margin
        padded = self.fill.repeat(side).expand(count, side, -1).contiguous().view(count, side, side, 3)
        padded[:, margin : margin + size, margin : margin + size] = pixels
        maps = padded.permute(0, 3, 1, 2)
        for layer in self.layers:
            maps = layer(maps)
        return maps * self.step


class _Convolution:
    """A convolution and its ReLU, from and to bytes. An input byte stands for `byte * step + offset`."""

    def __init__(
        self,
        layer: nn.Conv2d,
        step: torch.Tensor,
        offset: torch.Tensor,
        typical: torch.Tensor,
        output_step: torch.Tensor,
        *,
        pad: bool,
    ) -> None:
        assert layer.bias is not None
        weights = layer.weight * step[:, None, None] / output_step[:, None, None, None]
        self.bias = (layer.bias + (layer.weight * offset[:, None, None]).sum((1, 2, 3))) / output_step
        self.scales = weights.abs().amax((1, 2, 3)).clamp(min=1e-12) / 127
        self.zeros = torch.zeros(len(weights), dtype=torch.int64)
        self.geometry = list(layer.stride), list(layer.padding) if pad else [0, 0], [1, 1], 1
        rounded = (weights / self.scales[:, None, None, None]).round().to(torch.int8).contiguous()
        # At typical input bytes the weights' rounding errors add up to a constant, which the bias takes back.
        self.bias += ((weights - rounded * self.scales[:, None, None, None]) * typical[:, None, None]).sum(
            (1, 2, 3)
        )
        self.weights = torch.ops.onednn.qconv_prepack(rounded, self.scales, 1.0, 0, *self.geometry, None)

    def __call__(self, maps: torch.Tensor) -> torch.Tensor:
        inputs = maps, 1.0, 0, self.weights, self.scales, self.zeros, self.bias
        return torch.ops.onednn.qconv2d_pointwise(*inputs, *self.geometry, 1.0, 0, None, "relu", [], "")


class _MaxPool:
    """Max pooling as maxima of strided views, which for bytes is five times faster than `max_pool2d`."""

    def __init__(self, layer: nn.MaxPool2d) -> None:
        assert isinstance(layer.kernel_size, int) and isinstance(layer.stride, int)
        self.kernel, self.stride = layer.kernel_size, layer.stride

    def __call__(self, maps: torch.Tensor) -> torch.Tensor:
        for axis in (2, 3):
            maps, *shifted = maps.unfold(axis, self.kernel, self.stride).unbind(-1)
            for other in shifted:
                maps = torch.maximum(maps, other)
        return maps


def _calibration_crops(params: FeatureParams, mean: tuple[float, ...]) -> torch.Tensor:
    random = np.random.default_rng(0)
    crops = []
    for name in PHOTOGRAPHS:
        pixels = getattr(skimage.data, name)()
        centre, size = random.uniform(0.15, 0.85, (2, CROPS_PER_PHOTOGRAPH, 2)) * pixels.shape[1::-1]
        crops.append(plan_crops(pixels, from_centres(centre, size), params))
    return warp(crops, params.size, mean)
