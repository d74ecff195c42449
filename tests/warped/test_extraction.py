import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision
from networks.extracting import EXACT, PHOTO, extract, random_boxes, relative_error

from rcnn.data.images import load_image
from rcnn.errors import RcnnError
from rcnn.networks.hardware import Hardware
from rcnn.networks.weights import prepare_network
from rcnn.params.schema import FeatureParams
from rcnn.proposals.search import selective_search
from rcnn.warped.extraction import pool5
from rcnn.warped.method import open_extractor, runtime_for


def normalised(pixels):
    image = torchvision.transforms.functional.to_tensor(pixels.copy())
    return torchvision.transforms.functional.normalize(image, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))[
        None
    ]


@pytest.fixture(scope="module")
def alexnet(tmp_path_factory):
    torch.manual_seed(1)
    model, path = torchvision.models.alexnet().eval(), tmp_path_factory.mktemp("weights") / "alexnet.pth"
    torch.save(model.state_dict(), path)
    yield model, path
    path.unlink()


@pytest.mark.parametrize(("layer", "depth"), [("pool5", 0), ("fc6", 3), ("fc7", 6)])
def test_alexnets_layers_are_torchvisions(alexnet, layer, depth):
    model, path = alexnet
    [found] = extract([(PHOTO, np.array([[100, 50, 327, 277]]))], path, layer=layer, context=0, **EXACT)
    with torch.no_grad():
        expected = model.classifier[:depth](model.features(normalised(PHOTO[50:277, 100:327])).flatten(1))
    assert relative_error(found, expected.numpy()) < 1e-4


def test_a_timm_backbone_is_timms(tmp_path):
    model = timm.create_model("resnet10t").eval()
    for name, value in model.state_dict().items():
        if name.endswith(("running_mean", "running_var", "bn2.weight")):
            value.uniform_(*(-0.1, 0.1) if name.endswith("mean") else (0.5, 1.5))
    safetensors.torch.save_file(model.state_dict(), path := tmp_path / "own.safetensors")
    settings = {"backbone": "resnet10t", "size": 96, "context": 0, **EXACT}
    [found] = extract([(PHOTO, np.array([[0, 0, 96, 96]]))], path, **settings)
    with torch.no_grad():
        assert (
            relative_error(found, model.forward_features(normalised(PHOTO[:96, :96])).flatten(1).numpy())
            < 1e-4
        )


@pytest.mark.parametrize("side", [2, 4, 8])
def test_pool5_is_adaptive_average_pooling(side):
    maps = torch.rand(2, 5, side, side)
    torch.testing.assert_close(pool5(maps, 3), torch.nn.functional.adaptive_avg_pool2d(maps, 3).flatten(1))


def test_vgg16_has_the_papers_pool5():
    assert extract([(PHOTO, random_boxes(2))], backbone="vgg16", size=64, context=4)[0].shape == (
        2,
        512 * 7 * 7,
    )


@pytest.mark.parametrize("backbone", ["alexnet", "test_resnet"])
def test_features_depend_on_neither_workers_nor_neighbours(backbone):
    images = [(PHOTO, random_boxes(count, count)) for count in (0, 70, 3, 0, 40, 0)]
    settings = {"backbone": backbone, "size": 99, "device": "cpu"}
    together = extract(images, workers=3, **settings)
    backwards = extract(images[:1:-1], workers=1, **settings)[::-1]
    assert [len(rows) for rows in together] == [0, 70, 3, 0, 40, 0]
    for first, second in zip(together[2:], backwards, strict=True):
        np.testing.assert_array_equal(first, second)
    assert extract(images[:1], **settings)[0].shape == together[0].shape


@pytest.mark.parametrize(("precision", "tolerance"), [("bfloat16", 0.03), ("int8", 0.08)])
def test_reduced_precision_stays_close(real_data, precision, tolerance):
    if precision not in Hardware().precisions():
        pytest.skip(f"this CPU has no {precision}")
    weights = real_data / "weights/alexnet-conv.safetensors"
    images = [(load_image(min((real_data / "data/voc2007-subset/JPEGImages").iterdir())), random_boxes(16))]
    [expected], [found] = (
        extract(images, weights, **EXACT),
        extract(images, weights, device="cpu", precision=precision),
    )
    assert 0 < relative_error(found, expected) < tolerance


def test_two_thousand_regions_take_under_seven_megabytes(real_data):
    params = FeatureParams()
    network = prepare_network(params, real_data / "weights/alexnet-conv.safetensors", will_train=False)
    boxes = selective_search(PHOTO)[:2000:10]
    [packed] = open_extractor(network, params, runtime_for(params))([(PHOTO, boxes)], 2)
    assert len(packed.to_bytes()) * 2000 / len(boxes) < 7e6


def test_a_timm_transformer_is_refused_with_a_message():
    with pytest.raises(RcnnError, match="only CNNs"):
        extract([(PHOTO, random_boxes(1))], backbone="test_vit")
