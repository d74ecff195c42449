"""Features as they are stored: one byte a value with a scale for each row, compressed."""

from collections.abc import Sequence
from compression import zstd
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.numpy

from rcnn.errors import RcnnError

# Short matches in these bytes cost more than they save, so leave the work to entropy coding.
COMPRESSION: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.min_match: 7,
    zstd.CompressionParameter.checksum_flag: 1,
}


@dataclass(frozen=True, eq=False)
class Packed:
    """`values[i] * scales[i]` is row i: a warped region's pool5, or a channel of a shared map."""

    values: np.ndarray  # (N, ...) int8, or float32 where features.compact is off
    scales: np.ndarray  # (N,) float32

    def __len__(self) -> int:
        return len(self.scales)

    def __getitem__(self, rows: np.ndarray | slice) -> Packed:
        return Packed(self.values[rows], self.scales[rows])

    def unpack(self) -> np.ndarray:
        unpacked = self.values.astype(np.float32)
        unpacked *= self.scales.reshape(-1, *[1] * (unpacked.ndim - 1))
        return unpacked

    def to_bytes(self) -> bytes:
        arrays = {"values": np.ascontiguousarray(self.values), "scales": np.ascontiguousarray(self.scales)}
        return zstd.compress(safetensors.numpy.save(arrays), options=COMPRESSION)

    @staticmethod
    def from_bytes(data: bytes) -> Packed:
        return Packed(**safetensors.numpy.load(zstd.decompress(data)))


def pack(rows: np.ndarray, *, compact: bool) -> Packed:
    with np.errstate(invalid="ignore"):  # `checked` reports it
        return checked(*quantise(rows, np, compact=compact))


def quantise(rows: Any, library: Any, *, compact: bool) -> tuple[Any, Any]:
    """`Packed`'s two parts for float32 rows. `library` is NumPy, or torch for a tensor on its own device."""
    peaks = library.amax(library.abs(rows), tuple(range(1, rows.ndim)))
    if not compact:
        return rows, peaks * 0 + 1  # NaN where a row is not finite
    scales = library.where(peaks == 0, 1, peaks / 127)
    rounded = library.round(rows / scales.reshape(-1, *[1] * (rows.ndim - 1)))
    return library.asarray(rounded, dtype=library.int8), scales


def checked(values: np.ndarray, scales: np.ndarray) -> Packed:
    require_finite(scales)
    return Packed(values, scales)


def require_finite(output: np.ndarray) -> None:
    if not np.isfinite(output).all():
        raise RcnnError("The network's output is not finite. Try the precision float32, or other weights.")


def concatenate(parts: Sequence[Packed]) -> Packed:
    return Packed(
        np.concatenate([part.values for part in parts]), np.concatenate([part.scales for part in parts])
    )
