"""One backbone on each device, and the threads that keep them busy."""

from collections.abc import Collection
from copy import deepcopy

import torch

from rcnn.networks.backbone import Backbone
from rcnn.networks.devices import CPU, float_type, open_devices
from rcnn.networks.runtime import Runtime

IN_FLIGHT = 3  # for each GPU: enough to keep it busy while results are copied back


def copies_on_devices(backbone: Backbone, runtime: Runtime) -> dict[torch.device, Backbone]:
    """One on each device. They take batches or images in turn."""
    devices = open_devices(runtime)
    copies = [backbone, *(deepcopy(backbone) for _ in devices[1:])]
    return {
        device: copy.to(device, float_type(runtime), memory_format=torch.channels_last)  # type: ignore[call-overload]
        for device, copy in zip(devices, copies, strict=True)
    }


def feeding_threads(devices: Collection[torch.device], workers: int) -> int:
    return workers if CPU in devices else IN_FLIGHT * len(devices)
