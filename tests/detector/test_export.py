"""Exported models against the detector that they came from. ONNX files run in OpenVINO."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import skimage.data
import torch
from detector.tiny_model import CLASSES, tiny_model
from PIL import Image

import rcnn
from rcnn.cli import main
from rcnn.data import resizing
from rcnn.detector import onnx_resizing
from rcnn.detector.export import export_onnx
from rcnn.outputs import ONNX, check_output

PHOTO = skimage.data.astronaut()
REPOSITORY = Path(__file__).parents[2]
WITH_SEARCH = Path(__file__).parent / "format_1/svm.safetensors"


@pytest.fixture(scope="module")
def model():
    return tiny_model({"features": {"map_size": 600, "map_tile": 16}})


@pytest.fixture(scope="module")
def file(model, tmp_path_factory):
    export_onnx(model, path := tmp_path_factory.mktemp("export") / "my.onnx")
    return path


@pytest.fixture(scope="module")
def openvino():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "openvino.tools.ovc", None)  # its converter reports each import to Intel
        import openvino

        yield openvino


def compiled(openvino, data):
    return openvino.compile_model(
        openvino.Core().read_model(data), "CPU", {"INFERENCE_PRECISION_HINT": "f32"}
    )


# One test, so that parallel workers do not each pay for the export.
def test_the_onnx_file(model, file, openvino, monkeypatch, capsys):
    detector = rcnn.Detector(model, device="cpu")
    onnx.checker.check_model(file)
    assert str(REPOSITORY).encode() not in file.read_bytes()
    check_output(file, ONNX)

    # The example in the docs.
    monkeypatch.chdir(file.parent)
    Image.fromarray(PHOTO[:200, :300]).save("photo.jpg")
    exec(
        re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/export.md").read_text(), re.S)[1],
        example := {},
    )
    assert (json.loads(example["classes"]), float(example["threshold"])) == (list(CLASSES), 0.3)
    assert 0 < len(capsys.readouterr().out.splitlines()) == len(detector("photo.jpg"))

    # Two tiles, four, and a strip of five.
    for image in (PHOTO[:200, :300], np.tile(PHOTO, (2, 2, 1))[:900, :800], PHOTO[:60]):
        boxes, scores, class_ids = example["detect"](image.copy()).to_tuple()
        expected = detector(image, threshold=0)
        np.testing.assert_allclose(scores, expected.scores, atol=0.002)
        np.testing.assert_allclose(boxes[:10], expected.boxes[:10], atol=0.1)
        np.testing.assert_array_equal(class_ids[:10], expected.class_ids[:10])

    # A model that takes everything for background.
    blind = onnx.load(file)
    [weights] = [each for each in blind.graph.initializer if each.name == "head.softmax.weight"]
    weights.raw_data = np.repeat(np.float32([1000, 0, 0, 0]), weights.dims[1]).tobytes()
    nothing = compiled(openvino, blind.SerializeToString())(PHOTO[:64, :64].copy()).to_tuple()
    assert [each.shape for each in nothing] == [(0, 4), (0,), (0,)]


@pytest.mark.parametrize("size", [(100, 70), (299, 199), (300, 200), (301, 203), (700, 420), (298, 201)])
def test_resizing_is_opencvs(size):
    ours = onnx_resizing.resize(torch.tensor(PHOTO[:200, :300]), *size).numpy()
    assert np.abs(ours - resizing.resize(PHOTO[:200, :300], *size)).max() <= 2


@pytest.mark.parametrize("size", [(9, 30), (48, 37)])
def test_antialiasing_is_torchs(size):
    maps = torch.rand(1, 2, 37, 37, generator=torch.Generator().manual_seed(0))
    expected = torch.nn.functional.interpolate(maps, size, mode="bicubic", antialias=True)
    with onnx_resizing.PortableResizing():
        ours = torch.nn.functional.interpolate(maps, size, mode="bicubic", antialias=True)
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=0)


def test_a_complete_model_needs_no_download(tmp_path, monkeypatch, capsys):
    """Downloads DINOv2 on first use."""
    main(["export", "--out", path := str(tmp_path / "complete")])
    expected = rcnn.Detector.load(device="cpu")(PHOTO, threshold=0)
    monkeypatch.delattr("rcnn.networks.weights._download")
    np.testing.assert_equal(vars(rcnn.Detector.load(path, device="cpu")(PHOTO, threshold=0)), vars(expected))
    capsys.readouterr()
    for arguments, inside in (([path], True), ([], False)):
        main(["info", *arguments, "--json"])
        facts = json.loads(capsys.readouterr().out)
        assert (facts["self_contained"], facts["classes"][-1], facts["training_images"]) == (
            inside,
            "tvmonitor",
            1000,
        )


def test_info_shows_class_names_as_plain_text(model, tmp_path, capsys):
    model.save(tmp_path / "a")
    main(["info", str(tmp_path / "a")])
    assert "cat, ../a, b, =1+1\\x1b\n" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--model", str(WITH_SEARCH), "--out", "a.onnx"], "selective search"),
        (["--out", "a.onnx", "--size", "640"], "like 640x480"),
        (["--out", "a.onnx", "--size", "0x480"], "like 640x480"),
        (["--out", "a.model", "--size", "640x480"], "for ONNX"),
        (["--out", "mine.onnx"], "Will not overwrite"),
        (["--out", "mine.txt"], "Will not overwrite"),
    ],
)
def test_refusals(tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    theirs = {Path("mine.onnx"): "mine", Path("mine.txt"): "mine"}
    for path, text in theirs.items():
        path.write_text(text)
    with pytest.raises(SystemExit, match=words):
        main(["export", *arguments])
    assert {path: path.read_text() for path in Path().iterdir()} == theirs
