"""What only the pretend GPUs can show. `test_pretend.py` runs this."""

import pytest
import torch
from gpu.pretend import CONVOLUTIONS
from gpu.test_gpu import IMAGES, SMALL
from networks.extracting import extract

from rcnn.networks import backbone
from rcnn.warped import extraction


@pytest.mark.parametrize("regions", ["warp", "shared"])
@pytest.mark.parametrize(("device", "used"), [("auto", {"cuda:0", "cuda:1"}), ("cuda:1", {"cuda:1"})])
def test_the_work_is_spread_over_the_gpus_that_are_asked_for(device, used, regions, monkeypatch):
    monkeypatch.setattr(extraction.WarpExtractor, "_fit_batch", lambda *_: 32)
    CONVOLUTIONS.clear()
    extract(IMAGES, device=device, regions=regions, precision="float32", **SMALL)
    assert set(map(str, +CONVOLUTIONS)) == used


@pytest.mark.parametrize("left_on", ["cpu", "cuda:0"])
def test_a_tensor_that_is_left_behind_fails(left_on, monkeypatch):
    monkeypatch.setattr(backbone, "upload", lambda array, _: torch.tensor(array, device=left_on))
    with pytest.raises(RuntimeError, match="mixes the devices"):
        extract(IMAGES, device="cuda:1", **SMALL)


def test_numpy_and_float64_fail():
    with pytest.raises(TypeError, match="NumPy"):
        torch.ones(2, device="cuda").numpy()
    with pytest.raises(TypeError, match="float64"):
        torch.ones(2, dtype=torch.float64).to("cuda")
