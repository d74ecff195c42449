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


@dataclass(frozen=True)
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


def pack(rows: Any, *, compact: bool, library: Any = np) -> Packed:
    """Pack float32 rows of a NumPy array or, with `library=torch`, of a tensor on its own device."""
    peaks = library.amax(library.abs(rows), tuple(range(1, rows.ndim)))
    if not library.isfinite(peaks).all():
        raise RcnnError(
            "The network's output is not finite. Try features.precision: float32, or other weights."
        )
    scales = library.ones_like(peaks)
    if compact:
        scales = library.where(peaks > 0, peaks / 127, scales)
        rows = library.asarray(
            library.round(rows / scales.reshape(-1, *[1] * (rows.ndim - 1))), dtype=library.int8
        )
    return Packed(*(np.asarray(library.asarray(part, device="cpu")) for part in (rows, scales)))


def concatenate(parts: Sequence[Packed]) -> Packed:
    return Packed(
        np.concatenate([part.values for part in parts]), np.concatenate([part.scales for part in parts])
    )
