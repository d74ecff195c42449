"""Where networks run and in which precision."""

from dataclasses import dataclass

from rcnn.errors import RcnnError
from rcnn.networks.hardware import Gpu, Hardware
from rcnn.params.schema import FeatureParams
from rcnn.progress import say_once


@dataclass(frozen=True)
class Runtime:
    device: str
    precision: str  # of the backbone
    float_precision: str  # of what is never quantised: training, fc6 and fc7


def choose_runtime(
    params: FeatureParams, hardware: Hardware | None = None, *, int8: str | None = None
) -> Runtime:
    """Resolve `auto`. If the network has an 8-bit form, `int8` names what it needs of `Hardware.precisions`.

    A GPU that is named need not be here, so a cluster's login node can plan for one.
    """
    hardware, device, precision = hardware or Hardware(), params.device, params.precision
    if precision == "int8" and not int8:
        raise RcnnError(
            "features.precision: int8 is for alexnet and vgg16 on warped regions, and DINOv2 on shared ones; use auto"
        )
    if device == "auto":
        # Apple's mps must be asked for by name: torch's support for it is the least mature.
        device = "cuda" if precision != "int8" and usable(hardware.gpus()) else "cpu"
    if precision == "int8" and (device != "cpu" or int8 not in hardware.precisions()):
        raise RcnnError(
            "features.precision: int8 needs an x86 CPU with AVX2, or for alexnet and vgg16 with VNNI; use auto"
        )
    if precision not in ("auto", "int8"):
        return Runtime(device, precision, precision)
    if device != "cpu":
        # bfloat16 is as fast as float16, and cannot overflow.
        native = device != "mps" and all(gpu["bfloat16"] for gpu in usable(hardware.gpus(device)))
        return Runtime(device, *["bfloat16" if native else "float16"] * 2)
    floats = "bfloat16" if "bfloat16" in hardware.precisions() else "float32"
    return Runtime(device, "int8" if int8 in hardware.precisions() else floats, floats)


def usable(gpus: list[Gpu]) -> list[Gpu]:
    """Those that work. The others are named, with the reason."""
    for gpu in gpus:
        if gpu["problem"]:
            say_once(f"The GPU {gpu['device']} is not used, because torch fails on it: {gpu['problem']}")
    return [gpu for gpu in gpus if not gpu["problem"]]
