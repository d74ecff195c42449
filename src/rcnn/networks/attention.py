"""A vision transformer's attention: exact, or with far cells thinned out. Token 0 is the class token."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention

HEAD_CHANNELS = 64
WINDOW_SIDE, WINDOW_MARGIN = 11, 2  # in cells
FAR_STEP = 2  # beyond a window's margin, one cell in this many each way stands for the others


class Part(NamedTuple):
    """Some tokens, and those that they attend to."""

    queries: torch.Tensor
    keys: torch.Tensor | None = None  # None for all
    log_weights: torch.Tensor | None = None  # (1, keys)


def halves(rows: int, columns: int) -> Sequence[Part]:
    return [Part(half) for half in torch.arange(1 + rows * columns).chunk(2)]


@lru_cache(16)
def windows(rows: int, columns: int) -> Sequence[Part]:
    numbers, parts = 1 + np.arange(rows * columns).reshape(rows, columns), []
    spans = (np.array_split(np.arange(side), max(1, round(side / WINDOW_SIDE))) for side in (rows, columns))
    for down, across in product(*spans):
        weights: np.ndarray = np.zeros((rows, columns), np.float32)
        weights[::FAR_STEP, ::FAR_STEP] = FAR_STEP**2
        weights[
            *(slice(max(0, span[0] - WINDOW_MARGIN), span[-1] + 1 + WINDOW_MARGIN) for span in (down, across))
        ] = 1
        weights = np.insert(weights.ravel(), 0, 1)
        parts.append(
            [
                numbers[np.ix_(down, across)].ravel(),
                seen := np.flatnonzero(weights),
                np.log(weights[None, seen]),
            ]
        )
    middle = parts[len(parts) // 2]
    middle[0] = np.insert(middle[0], 0, 0)
    return [Part(*map(torch.from_numpy, part)) for part in parts]


def attend_part(projected: torch.Tensor, part: Part) -> torch.Tensor:
    queries, rest = projected.tensor_split([projected.shape[2] // 3], 2)
    seen = rest if part.keys is None else rest[0].index_select(0, part.keys)[None]
    return attend(
        queries[0].index_select(0, part.queries)[None], *seen.chunk(2, 2), log_weights=part.log_weights
    )


def attend(*projected: torch.Tensor, log_weights: torch.Tensor | None = None) -> torch.Tensor:
    """Takes queries, keys and values, each (images, tokens, channels)."""
    queries, keys, values = (each.unflatten(2, (-1, HEAD_CHANNELS)).transpose(1, 2) for each in projected)
    if queries.is_cpu and queries.dtype == torch.bfloat16 and len(queries) == 1:
        # Here plain products are over twice as fast as torch's fused attention.
        bias = keys.new_zeros(keys.shape[2]) if log_weights is None else log_weights[0].to(keys.dtype)
        heads = zip(queries[0] / math.sqrt(HEAD_CHANNELS), keys[0], values[0], strict=True)
        return torch.cat([torch.addmm(bias, q, k.T).softmax(-1) @ v for q, k, v in heads], 1)[None]
    return scaled_dot_product_attention(queries, keys, values, log_weights).transpose(1, 2).flatten(2)
