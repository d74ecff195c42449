import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from rcnn.errors import RcnnError
from rcnn.networks.packing import Packed, pack, quantise

VALUES = st.floats(-1e6, 1e6, width=32).map(lambda value: value if abs(value) > 1e-20 else 0)
ROWS = arrays(np.float32, array_shapes(min_dims=2, max_dims=3), elements=VALUES)


@given(ROWS)
def test_a_value_moves_by_at_most_half_a_step_of_its_row(rows):
    restored = Packed.from_bytes(pack(rows, compact=True).to_bytes()).unpack()
    step = np.abs(rows).reshape(len(rows), -1).max(axis=1) / 127
    assert (np.abs(restored - rows).reshape(len(rows), -1).max(axis=1) <= 0.501 * step).all()


@given(ROWS)
def test_exact_storage_is_exact(rows):
    np.testing.assert_array_equal(Packed.from_bytes(pack(rows, compact=False).to_bytes()).unpack(), rows)


@given(ROWS)
def test_torch_packs_as_numpy_does(rows):
    ours, theirs = (
        pack(rows, compact=True),
        Packed(*map(np.asarray, quantise(torch.tensor(rows), torch, compact=True))),
    )
    np.testing.assert_allclose(ours.values, theirs.values, atol=1)
    np.testing.assert_allclose(ours.scales, theirs.scales, rtol=1e-6)


def test_an_overflow_is_not_stored():
    with pytest.raises(RcnnError, match="not finite"):
        pack(np.array([[1, np.inf]], np.float32), compact=True)
