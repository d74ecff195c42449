import dataclasses
import hashlib
import http.server
import threading
from functools import partial

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision

from rcnn.errors import RcnnError
from rcnn.networks import weights
from rcnn.networks.catalogue import KNOWN
from rcnn.networks.network import Network
from rcnn.networks.weights import load_backbone, prepare_network, to_arrays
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


def test_a_family_without_published_weights_says_so(monkeypatch):
    monkeypatch.setitem(KNOWN, "vgg11", dataclasses.replace(KNOWN["vgg16"], repository=None))
    with pytest.raises(RcnnError, match=r"no repository on the hub.*a file on disk or to random"):
        prepare_network(FeatureParams(backbone="vgg11"), "pretrained", will_train=False)


def test_alexnet_comes_from_torchvisions_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    file = tmp_path / "hub/checkpoints" / torchvision.models.AlexNet_Weights.DEFAULT.url.rpartition("/")[2]
    file.parent.mkdir(parents=True)
    torch.save(published := safetensors.torch.load_file(save_convolutions(tmp_path / "w.safetensors")), file)
    monkeypatch.setattr(weights, "ALEXNET_SHA256", hashlib.sha256(file.read_bytes()).hexdigest())
    backbone = load_backbone(prepare_network(ALEXNET, "pretrained", will_train=False))
    np.testing.assert_array_equal(to_arrays(backbone.model)["features.0.bias"], published["features.0.bias"])


@pytest.fixture
def server():
    """Answers every request with its `status` and `body`, or stays silent without a status."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.server.status is None:
                self.rfile.read()  # until the client gives up
                return
            self.send_response(self.server.status)
            self.send_header("Content-Length", str(len(self.server.body)))
            self.end_headers()
            self.wfile.write(self.server.body)

        do_HEAD = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as started:
        started.address, started.body = f"http://127.0.0.1:{started.server_port}", b""
        threading.Thread(target=started.serve_forever, args=[0.01]).start()
        yield started
        started.shutdown()


@pytest.mark.parametrize(("offline", "reason"), [(True, "offline mode"), (False, "403")])
def test_a_model_whose_backbone_cannot_be_fetched_gives_the_real_reason(
    server, tmp_path, monkeypatch, offline, reason
):
    server.status, constants = 403, huggingface_hub.constants
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    download = partial(huggingface_hub.hf_hub_download, endpoint=server.address)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(RcnnError, match=reason) as caught:
        load_backbone(Network({"backbone": "test_resnet"}))
    assert "features." not in str(caught.value)
    assert "check your connection" not in str(caught.value)


def test_alexnets_download_is_quiet_checked_and_timed_out(server, tmp_path, monkeypatch, capsys):
    assert torchvision.models.AlexNet_Weights.IMAGENET1K_V1.url == weights.ALEXNET_URL
    torch.save(safetensors.torch.load_file(save_convolutions(tmp_path / "w.safetensors")), tmp_path / "w.pth")
    server.body = (tmp_path / "w.pth").read_bytes()
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(weights, "ALEXNET_URL", f"{server.address}/alexnet.pth")
    with monkeypatch.context() as impatient:
        impatient.setattr(weights, "TIMEOUT_SECONDS", 0.1)
        server.status = None
        with pytest.raises(RcnnError, match="timed out"):
            prepare_network(ALEXNET, "pretrained", will_train=False)
    server.status = 200
    with pytest.raises(RcnnError, match="does not match"):
        prepare_network(ALEXNET, "pretrained", will_train=False)
    monkeypatch.setattr(weights, "ALEXNET_SHA256", digest := hashlib.sha256(server.body).hexdigest())
    assert prepare_network(ALEXNET, "pretrained", will_train=False).origin["sha256"] == digest
    assert capsys.readouterr().out == ""
