"""Named arrays and a JSON description in one safetensors file, with a checksum over both."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import xxhash

from rcnn.errors import RcnnError
from rcnn.files import write_atomically

Arrays = dict[str, np.ndarray]


def save_tensors(path: Path, arrays: Arrays, description: Any = None) -> None:
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    # One metadata entry: safetensors writes several in random order, and equal files should be equal bytes.
    header = json.dumps({"description": description, "checksum": _checksum(arrays, description)})
    write_atomically(path, safetensors.numpy.save(arrays, {"rcnn": header}))


def load_tensors(path: Path) -> tuple[Arrays, Any]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["rcnn"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["checksum"] == _checksum(arrays, header["description"]):
            return arrays, header["description"]
    except OSError as error:
        raise RcnnError(f"Cannot read {path}: {error}") from None
    except safetensors.SafetensorError, KeyError, ValueError, TypeError:
        pass
    raise RcnnError(f"{path} is damaged, or was not written by rcnn")


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """Undoes `prefixed`, and leaves out all other arrays."""
    start = f"{prefix}."
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}


def _checksum(arrays: Arrays, description: Any) -> str:
    digest = xxhash.xxh3_128(json.dumps(description).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
