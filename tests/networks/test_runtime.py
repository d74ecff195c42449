import os
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import torch
from networks.extracting import PHOTO, extract, random_boxes

from rcnn.errors import RcnnError
from rcnn.methods import method_of
from rcnn.networks.hardware import Gpu, Hardware
from rcnn.networks.runtime import Runtime, choose_runtime
from rcnn.networks.torch_settings import repeatable_gpu, repeatable_torch
from rcnn.params.schema import FeatureParams

NEW, OLD = (Gpu(device="cuda:0", problem=None, bfloat16=native) for native in (True, False))
BROKEN = Gpu(device="cuda:7", problem="no kernel image is available", bfloat16=False)


def machine(*parts):
    return SimpleNamespace(
        precisions=lambda: [part for part in parts if isinstance(part, str)],
        gpus=lambda device="cuda": [part for part in parts if isinstance(part, dict)],
    )


@pytest.mark.parametrize(
    ("hardware", "settings", "expected"),
    [
        ([], {}, ("cpu", "float32", "float32")),
        (["bfloat16"], {}, ("cpu", "bfloat16", "bfloat16")),
        (["int8"], {"regions": "shared"}, ("cpu", "float32", "float32")),
        (["int8"], {}, ("cpu", "int8", "float32")),
        (["bfloat16", "int8"], {"backbone": "resnet18"}, ("cpu", "bfloat16", "bfloat16")),
        (["bfloat16", "int8"], {"precision": "float32"}, ("cpu", "float32", "float32")),
        ([NEW, "int8"], {}, ("cuda", "bfloat16", "bfloat16")),
        ([NEW, OLD], {}, ("cuda", "float16", "float16")),
        ([], {"device": "mps"}, ("mps", "float16", "float16")),
        ([], {"device": "cuda:1"}, ("cuda:1", "bfloat16", "bfloat16")),
    ],
)
def test_auto_follows_the_hardware(hardware, settings, expected):
    params = FeatureParams(**settings)
    assert method_of(params).runtime_for(params, machine(*hardware)) == Runtime(*expected)


def test_a_gpu_that_fails_is_passed_over_with_the_reason(capsys):
    assert choose_runtime(FeatureParams(), machine(BROKEN)).device == "cpu"
    assert "cuda:7 is not used, because torch fails on it: no kernel image" in capsys.readouterr().err


def test_a_gpu_that_the_driver_lists_is_tried(monkeypatch):
    present = torch.cuda.device_count()
    monkeypatch.setattr(torch.cuda, "device_count", lambda: present + 1)
    [gpu] = Hardware().gpus(f"cuda:{present}")
    assert gpu["problem"]


def test_hardware_that_is_missing_is_an_error():
    with pytest.raises(RcnnError, match="VNNI"):
        choose_runtime(FeatureParams(precision="int8"), machine("bfloat16"), int8="int8")
    for settings in ({"backbone": "resnet18"}, {"regions": "shared"}):
        params = FeatureParams(precision="int8", **settings)
        with pytest.raises(RcnnError, match="int8 is for alexnet and vgg16 on warped regions"):
            method_of(params).runtime_for(params, machine("int8"))
    with pytest.raises(RcnnError, match="no cuda:99 device"):
        extract([], device="cuda:99")


@pytest.mark.skipif("int8" not in Hardware().precisions(), reason="needs VNNI")
def test_instructions_that_onednn_may_not_use_do_not_count():
    code = "from rcnn.networks.hardware import Hardware; print(Hardware().precisions())"
    capped = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert subprocess.check_output([sys.executable, "-c", code], env=capped, text=True) == "[]\n"


def test_the_host_programs_float32_setting_is_overruled_and_given_back():
    operations = torch.backends.cudnn.conv, torch.backends.cuda.matmul, torch.backends.mkldnn.conv
    with ExitStack() as undo:
        for operation in (*operations, torch.backends):
            undo.callback(setattr, operation, "fp32_precision", operation.fp32_precision)
        torch.backends.fp32_precision = "tf32"
        assert len(extract([(PHOTO, random_boxes(1))], device="cpu", size=67)[0]) == 1
        with repeatable_torch(), repeatable_gpu():
            assert {operation.fp32_precision for operation in operations} == {"ieee"}
        assert {operation.fp32_precision for operation in operations} == {"tf32"}


def test_overlapping_users_keep_one_thread_until_the_last_leaves():
    before, first, second = torch.get_num_threads(), repeatable_torch(), repeatable_torch()
    torch.set_num_threads(2)
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    during = torch.get_num_threads()
    second.__exit__(None, None, None)
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert (during, after) == (1, 2)
