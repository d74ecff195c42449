import dataclasses

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision

from rcnn.errors import RcnnError
from rcnn.features.catalogue import KNOWN
from rcnn.features.weights import load_backbone, prepare_network, to_arrays
from rcnn.params.schema import FeatureParams

ALEXNET = FeatureParams(backbone="alexnet")


def save_convolutions(path, without=None):
    with torch.device("meta"):
        shapes = torchvision.models.alexnet().features.state_dict()
    tensors = {
        f"features.{name}": torch.randn(value.shape) for name, value in shapes.items() if name != without
    }
    safetensors.torch.save_file(tensors, path)
    return path


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Stands in for the hub's cache, and records the revisions that are asked for."""
    file, asked = tmp_path / "abc123" / "model.safetensors", []
    file.parent.mkdir()
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda *_, revision: asked.append(revision) or file
    )
    return file, asked


def test_a_file_without_the_layer_is_an_error(tmp_path):
    network = prepare_network(ALEXNET, save_convolutions(tmp_path / "w.safetensors"), will_train=False)
    network.require_layer("pool5")
    with pytest.raises(RcnnError, match=r"no fc7.*finetune\.steps"):
        network.require_layer("fc7")


def test_a_missing_convolution_is_allowed_only_if_it_will_be_trained(tmp_path, capsys):
    path = save_convolutions(tmp_path / "w.safetensors", without="10.weight")
    with pytest.raises(RcnnError, match=r"lacks features\.10\.weight"):
        prepare_network(ALEXNET, path, will_train=False)
    assert "features.10.weight" in prepare_network(ALEXNET, path, will_train=True).backbone
    assert "initialised at random" in capsys.readouterr().err


@pytest.mark.parametrize("backbone", ["vgg16", "test_resnet"])
def test_another_networks_file_is_an_error_even_for_training(tmp_path, backbone):
    with pytest.raises(RcnnError, match="another network"):
        prepare_network(
            FeatureParams(backbone=backbone), save_convolutions(tmp_path / "w.safetensors"), will_train=True
        )


@pytest.mark.parametrize("name", ["w.safetensors", "w.pth"])
def test_a_damaged_file_is_an_error(tmp_path, name):
    (tmp_path / name).write_bytes(b"<html>Not found</html>")
    with pytest.raises(RcnnError, match=name):
        prepare_network(ALEXNET, tmp_path / name, will_train=False)


def test_an_unknown_backbone_names_the_nearest():
    with pytest.raises(RcnnError, match="nearest is resnet18"):
        prepare_network(FeatureParams(backbone="resnet_18"), "random", will_train=False)


def test_a_failed_download_names_the_alternatives(monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    with pytest.raises(RcnnError, match=r"Cannot download.*file on disk.*offline"):
        prepare_network(FeatureParams(backbone="test_resnet"), "pretrained", will_train=False)


def test_hub_weights_stay_at_the_revision_that_a_run_began_with(hub):
    file, asked = hub
    safetensors.torch.save_file(published := timm.create_model("test_resnet").state_dict(), file)
    network = prepare_network(FeatureParams(backbone="test_resnet"), "pretrained", will_train=False)
    assert not network.backbone
    np.testing.assert_array_equal(
        to_arrays(load_backbone(network).model)["conv1.0.weight"], published["conv1.0.weight"]
    )
    assert asked == [None, "abc123"]
    with pytest.raises(RcnnError, match="not the timm/test_resnet"):
        load_backbone(dataclasses.replace(network, origin=network.origin | {"sha256": "0"}))


def test_known_backbones_are_pinned(hub):
    file, asked = hub
    safetensors.torch.save_file(timm.create_model("resnet18").state_dict(), file)
    prepare_network(FeatureParams(backbone="resnet18"), "pretrained", will_train=False)
    assert asked == [KNOWN["resnet18"].revision]
    assert all(len(known.revision) == 40 for known in KNOWN.values() if known.repository)


def test_alexnet_comes_from_torchvisions_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    file = tmp_path / "hub/checkpoints" / torchvision.models.AlexNet_Weights.DEFAULT.url.rpartition("/")[2]
    file.parent.mkdir(parents=True)
    torch.save(published := safetensors.torch.load_file(save_convolutions(tmp_path / "w.safetensors")), file)
    backbone = load_backbone(prepare_network(ALEXNET, "pretrained", will_train=False))
    np.testing.assert_array_equal(to_arrays(backbone.model)["features.0.bias"], published["features.0.bias"])
