"""The precision that a loaded model runs in."""

from dataclasses import replace
from pathlib import Path

import pytest

from rcnn.detector.detector import _runtime_for
from rcnn.detector.model import Model, Settings
from rcnn.networks.hardware import Gpu, Hardware

MODEL = Path(__file__).parent / "format_1/modern.safetensors"


@pytest.mark.parametrize(("device", "bfloat16"), [("mps", False), ("auto", False), ("auto", True)])
@pytest.mark.parametrize("trained_in", ["float32", "bfloat16", "float16", None])
def test_float16_is_for_models_trained_in_it_or_on_request(monkeypatch, device, bfloat16, trained_in):
    gpus = [Gpu(device="cuda:0", problem=None, bfloat16=bfloat16)]
    monkeypatch.setattr(Hardware, "gpus", lambda self, device="cuda": gpus)
    provenance = {"inputs": {"runtime": {"precision": trained_in}}} if trained_in else {}
    model = replace(Model.load(MODEL), settings=Settings(), provenance=provenance)
    expected = "bfloat16" if bfloat16 else "float16" if trained_in == "float16" else "float32"
    assert _runtime_for(model, device, "auto").precision == expected
    assert _runtime_for(model, device, "float16").precision == "float16"
