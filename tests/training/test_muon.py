import pytest
import torch

from rcnn.training.muon import Muon


@pytest.mark.parametrize("shape", [(40, 90), (90, 40), (32, 16, 3, 3)])
def test_it_takes_the_steps_of_torchs_muon(shape):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = torch.nn.Parameter(start.clone()), torch.nn.Parameter(start.flatten(1).clone())
    muon = Muon([{"params": [ours], "lr": 0.1}], 0.05, torch.float32)
    reference = torch.optim.Muon([theirs], 0.1, 0.05, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.flatten(1).clone()
        muon.step()
        reference.step()
    assert (ours.flatten(1) - theirs).norm() < 0.05 * (ours - start).norm()
