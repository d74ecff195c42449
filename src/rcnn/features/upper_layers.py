"""The part of the network that runs on stored features."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from rcnn.features.catalogue import pool5_bins
from rcnn.features.devices import float_type, infer, open_device, upload
from rcnn.features.head import Head
from rcnn.features.layers import Regions
from rcnn.features.map_head import MapHead
from rcnn.features.network import Network
from rcnn.features.pooling import pool
from rcnn.features.runtime import Runtime
from rcnn.features.storage import require_finite
from rcnn.features.torch_settings import repeatable_torch
from rcnn.features.weights import to_tensors
from rcnn.params.schema import FeatureParams

CPU_POOLED_AT_ONCE = 100  # keeps pooling's strips in the cache


class UpperLayers:
    repeatable = repeatable_torch

    def __init__(self, network: Network, params: FeatureParams, runtime: Runtime) -> None:
        self.params, self.device, self.dtype = params, open_device(runtime), float_type(runtime)
        self.head: Head | MapHead
        if "project.weight" in network.head:
            outputs, width = network.head["softmax.weight"].shape
            self.head = MapHead(len(network.head["mean"]), width, outputs - 1, params)
            self.head.load_state_dict(to_tensors(network.head))
        else:
            self.head = Head.from_arrays(network.head)
        self.head.to(self.device, self.dtype)

    def read(self, regions: Regions, names: Sequence[str]) -> list[np.ndarray]:
        def work() -> list[torch.Tensor]:
            pieces = []
            for layers in self._layers(regions, top=set(names) != {"pool5"}):
                if "softmax" in names:
                    layers["softmax"] = layers["logits"].float().softmax(1)[:, 1:]
                pieces.append([layers[name] for name in names])
            return [torch.cat(column).float() for column in zip(*pieces, strict=True)]

        outputs = infer(self.device, work)
        if self.dtype == torch.float16:  # the one type that overflows
            for output in outputs:
                require_finite(output)
        return outputs

    def _layers(self, regions: Regions, *, top: bool) -> Iterator[dict[str, torch.Tensor]]:
        if isinstance(self.head, MapHead):
            maps = self.head.prepare(regions.stored)
            yield from (self.head([(maps, boxes)]) for boxes in self._box_pieces(regions))
            return
        values, scales = (
            upload(part, self.device) for part in (regions.stored.values, regions.stored.scales)
        )
        if regions.shared:
            cells = (values.permute(1, 2, 0) * scales).contiguous().to(self.dtype)
            bins, context = pool5_bins(self.params), self.params.map_context
            pooled = [pool(cells, boxes, bins, context) for boxes in self._box_pieces(regions)]
            pool5 = torch.cat(pooled).permute(0, 3, 1, 2).flatten(1)
        else:
            pool5 = values * scales[:, None]
        yield {"pool5": pool5, **(self.head(pool5.to(self.dtype)) if top else {})}

    def _box_pieces(self, regions: Regions) -> Sequence[torch.Tensor]:
        boxes = upload(regions.fractions(), self.device)
        return boxes.split(CPU_POOLED_AT_ONCE if self.device.type == "cpu" else 2000)
