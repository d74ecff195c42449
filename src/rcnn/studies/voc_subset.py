"""Rebuilds what `workflow/configs/voc-subset.yaml` needs: a part of VOC2007, and AlexNet's convolutions."""

import hashlib
import shutil
import tempfile
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy
from platformdirs import user_cache_path

from rcnn.data.downloads import content_digest, fetch_dataset
from rcnn.errors import RcnnError, exit_on_error
from rcnn.files import write_atomically
from rcnn.params.schema import FeatureParams
from rcnn.progress import say
lazy from rcnn.networks.weights import load_backbone, prepare_network, to_arrays

SIZES = {"train": 1000, "val": 600}
SUBSET, WEIGHTS = Path("data/voc2007-subset"), Path("data/alexnet-conv.safetensors")
# Of the files and the tensors behind the figures in docs/results.md.
SUBSET_SHA256 = "4eb40aa66b719010920268113118fbdfbf9841507a7c5fe7d11ac8f8122057a2"
WEIGHTS_SHA256 = "276812cc7430109e87ad2847e4409809bf867956c8a5e9621ae88a1bfcb08e76"


def choose(ids: Sequence[str], count: int) -> list[str]:
    """The ids with the lowest SHA-256: a random draw that needs no seed and no library's generator."""
    return sorted(sorted(set(ids), key=lambda name: hashlib.sha256(name.encode()).digest())[:count])


def build_subset(source: Path, target: Path) -> str:
    """Copy the chosen images and annotations from a VOC2007 folder. Returns the result's digest."""
    folders = source, source / "VOC2007", source / "VOCdevkit/VOC2007"
    root = next((folder for folder in folders if (folder / "ImageSets/Main").is_dir()), None)
    if root is None:
        raise RcnnError(f"{source} is not VOC2007: it has no folder ImageSets/Main")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        for split, count in SIZES.items():
            _copy_split(root, draft, f"ImageSets/Main/{split}.txt", count)
        digest = content_digest(draft)
        if not target.exists(follow_symlinks=False):
            draft.rename(target)
        elif not target.is_dir() or content_digest(target) != digest:
            raise _in_the_way(target)
    return digest


def _copy_split(root: Path, draft: Path, listing: str, count: int) -> None:
    listed = (root / listing).read_text("utf-8-sig", "replace").split() if (root / listing).is_file() else []
    ids = choose([name for name in listed if name.isdecimal()], count)
    if len(ids) < count:
        raise RcnnError(
            f"{root / listing} lists {len(ids):,} of VOC2007's images, and {count:,} are needed. "
            "Unpack VOCtrainval_06-Nov-2007.tar, and name its folder."
        )
    write_atomically(draft / listing, "".join(f"{name}\n" for name in ids))
    for folder, suffix in (("Annotations", ".xml"), ("JPEGImages", ".jpg")):
        (draft / folder).mkdir(exist_ok=True)
        for name in ids:
            shutil.copyfile(root / folder / f"{name}{suffix}", draft / folder / f"{name}{suffix}")


def write_convolutions(weights: Path | None, target: Path) -> str:
    """AlexNet without fc6 and fc7, from a file or else from torchvision. Returns the tensors' digest."""
    network = prepare_network(FeatureParams(backbone="alexnet"), weights or "pretrained", will_train=False)
    arrays = to_arrays(load_backbone(network).model)
    content = safetensors.numpy.save(arrays)
    if not target.exists(follow_symlinks=False):
        write_atomically(target, content)
    elif not target.is_file() or target.read_bytes() != content:
        raise _in_the_way(target)
    return _digest(arrays)


def _digest(arrays: dict[str, np.ndarray]) -> str:
    return hashlib.sha256(b"".join(arrays[name].tobytes() for name in sorted(arrays))).hexdigest()


def _in_the_way(target: Path) -> RcnnError:
    return RcnnError(f"Will not overwrite {target}: it holds something else. Move it, or delete it.")


def _report(path: Path, same: bool) -> None:
    verdict = "the same as" if same else "NOT the same as"
    say(f"{path} is ready. It is {verdict} the one behind docs/results.md.")


def main(argv: Sequence[str] | None = None) -> None:
    parser = ArgumentParser(prog="python -m rcnn.studies.voc_subset", description=__doc__)
    parser.add_argument(
        "voc", nargs="?", type=Path, metavar="VOC2007", help="its folder; default: download it"
    )
    parser.add_argument(
        "--weights", type=Path, metavar="FILE", help="AlexNet's; default: download torchvision's"
    )
    arguments = parser.parse_args(argv)
    with exit_on_error():
        source = arguments.voc or fetch_dataset("voc2007", user_cache_path("rcnn"))
        _report(SUBSET, build_subset(source, SUBSET) == SUBSET_SHA256)
        try:
            _report(WEIGHTS, write_convolutions(arguments.weights, WEIGHTS) == WEIGHTS_SHA256)
        except RcnnError as error:
            raise RcnnError(
                f"{error}\nThis command takes a file of AlexNet's weights as --weights."
            ) from None


if __name__ == "__main__":
    main()
