"""Weights from the hub, from torchvision, from a file or from a seed."""

import hashlib
import sys
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import nn
lazy import huggingface_hub
lazy import pooch

from rcnn.errors import RcnnError
from rcnn.networks.backbone import Backbone
from rcnn.networks.catalogue import describe
from rcnn.networks.families import build_backbone
from rcnn.networks.network import Network
from rcnn.params.schema import FeatureParams
from rcnn.progress import say

Tensors = dict[str, torch.Tensor]

# What torchvision and timm call fc6 and fc7.
FC_NAMES = {
    "alexnet": {"fc6": ["classifier.1"], "fc7": ["classifier.4"]},
    "vgg16": {"fc6": ["classifier.0", "pre_logits.fc1"], "fc7": ["classifier.3", "pre_logits.fc2"]},
}

# torchvision's own downloader prints to standard output, and waits for ever.
ALEXNET_URL = "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth"
ALEXNET_SHA256 = "7be5be791159472b1fbf3c69796f7cb30dca7ad8466c2df70058c37116cdee02"
TIMEOUT_SECONDS = 30

# What to do when a download fails, before training and after it.
OTHER_WEIGHTS = (
    "Set features.weights to a file on disk or to random, choose another features.backbone, "
    "or use the preset offline."
)
SAME_WEIGHTS = (
    "This model needs them. Try again with a network, or copy ~/.cache/huggingface (for AlexNet, ~/.cache/torch) "
    "from a machine that has run it."
)


def prepare_network(params: FeatureParams, weights: str | Path, *, will_train: bool) -> Network:
    """`weights` is "pretrained", "random" or a file. With `will_train`, missing layers start at random."""
    backbone = _seeded_backbone(params.backbone)
    if weights == "random":
        return Network({"backbone": params.backbone, "source": "random"}, to_arrays(backbone.model))
    if isinstance(weights, Path):
        file, origin = weights, {"source": "file"}
    else:
        file, origin = _download(params.backbone, backbone, describe(params.backbone).revision, OTHER_WEIGHTS)
    tensors = _read(file)
    missing = _fill(backbone, tensors, file)
    if missing and not will_train:
        raise RcnnError(f"features.weights: {file.name} lacks {', '.join(missing[:5])} of {params.backbone}")
    if missing:
        say(f"{file.name} lacks {', '.join(missing)}: initialised at random, and trained by fine-tuning.")
    origin = {"backbone": params.backbone, **origin, "sha256": _sha256(file)}
    own = to_arrays(backbone.model) if isinstance(weights, Path) else {}
    return Network(origin, own, _fully_connected(params.backbone, tensors))


def load_backbone(network: Network) -> Backbone:
    name = network.origin["backbone"]
    backbone = _seeded_backbone(name)
    if network.backbone:
        backbone.model.load_state_dict(to_tensors(network.backbone))
        return backbone
    file, origin = _download(name, backbone, network.origin.get("revision"), SAME_WEIGHTS)
    if _sha256(file) != network.origin["sha256"]:
        raise RcnnError(
            f"{file.resolve()} is not the {origin['source']} that was trained on. Delete it and try again."
        )
    _fill(backbone, _read(file), file)
    return backbone


def to_arrays(module: nn.Module) -> dict[str, np.ndarray]:
    return {name: value.cpu().contiguous().numpy() for name, value in module.state_dict().items()}


def to_tensors(arrays: dict[str, np.ndarray]) -> Tensors:
    return {name: torch.tensor(value) for name, value in arrays.items()}


def _seeded_backbone(name: str) -> Backbone:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return build_backbone(name)


def _download(
    name: str, backbone: Backbone, revision: str | None, remedy: str
) -> tuple[Path, dict[str, str]]:
    try:
        return _download_alexnet() if name == "alexnet" else _download_from_hub(name, backbone, revision)
    except Exception as error:  # the two clients share no base class for network failures
        # The hub's client blames the connection for everything, and keeps the real reason as the cause.
        reason = _reason(error.__cause__ or error)
        raise RcnnError(f"Cannot download the weights of {name} ({reason}). {remedy}") from None


def _download_alexnet() -> tuple[Path, dict[str, str]]:
    """Into torchvision's cache, under its name for the file."""
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT_SECONDS)
    name, folder = ALEXNET_URL.rpartition("/")[2], Path(torch.hub.get_dir(), "checkpoints")
    file = pooch.retrieve(ALEXNET_URL, ALEXNET_SHA256, name, folder, downloader=downloader)
    return Path(file), {"source": "torchvision/AlexNet_Weights.IMAGENET1K_V1"}


def _download_from_hub(name: str, backbone: Backbone, revision: str | None) -> tuple[Path, dict[str, str]]:
    from_timm = getattr(backbone.model, "pretrained_cfg", {})
    repository = describe(name).repository or from_timm.get("hf_hub_id")
    if not repository:
        raise LookupError("no repository on the hub is known for it")
    file = Path(huggingface_hub.hf_hub_download(repository, "model.safetensors", revision=revision))
    commit = file.parent.name  # the hub's cache names folders so
    return file, {"source": repository, "revision": commit}


def _read(file: Path) -> Tensors:
    try:
        if file.suffix.lower() == ".safetensors":
            tensors = safetensors.torch.load_file(file)
        else:
            tensors = torch.load(file, map_location="cpu", weights_only=True)
        return {name: value.float() for name, value in tensors.items()}
    except Exception as error:  # a damaged pickle can raise almost anything
        raise RcnnError(
            f"features.weights: {file} is not a safetensors file or a torch state dict ({_reason(error)})"
        ) from None


def _fill(backbone: Backbone, tensors: Tensors, file: Path) -> list[str]:
    """Load what fits, and return the names of the parameters that got no value."""
    tensors = backbone.rename(tensors)
    wanted = backbone.model.state_dict()
    misfits = [name for name in wanted if name in tensors and tensors[name].shape != wanted[name].shape]
    if misfits or not wanted.keys() & tensors.keys():
        raise RcnnError(
            f"features.weights: {file.name} is for another network than features.backbone; "
            f"it has no fitting {(misfits or list(wanted))[0]}"
        )
    return list(backbone.model.load_state_dict(tensors, strict=False).missing_keys)


def _fully_connected(backbone: str, tensors: Tensors) -> dict[str, np.ndarray]:
    """The published fc6 and fc7, if the file has them. They fit pool5 at the backbone's own number of bins."""
    layers: dict[str, np.ndarray] = {}
    inputs = describe(backbone).channels * describe(backbone).bins ** 2
    for layer, names in FC_NAMES.get(backbone, {}).items():
        name = next((name for name in names if {f"{name}.weight", f"{name}.bias"} <= tensors.keys()), None)
        if name is None or tensors[f"{name}.weight"][0].numel() != inputs:
            break
        layers[f"{layer}.weight"] = tensors[f"{name}.weight"].flatten(1).numpy()
        layers[f"{layer}.bias"] = tensors[f"{name}.bias"].numpy()
        inputs = len(layers[f"{layer}.bias"])
    return layers


def _reason(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
