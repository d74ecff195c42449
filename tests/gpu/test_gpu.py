"""A GPU gives the CPU's results. These run on real ones, and `test_pretend.py` runs them on two pretend ones."""

import numpy as np
import pytest
import torch
from networks.extracting import EXACT, PHOTO, extract, random_boxes, relative_error
from PIL import Image
from training.toy_examples import Killed, Memory, sample

from rcnn.detector.detector import Detector
from rcnn.detector.model import Model, Settings
from rcnn.networks.hardware import Hardware
from rcnn.networks.regions import Regions
from rcnn.networks.runtime import choose_runtime
from rcnn.networks.weights import prepare_network
from rcnn.params.schema import FeatureParams, FinetuneParams
from rcnn.shared.head_training import finetune_head
from rcnn.shared.maps import MapExtractor
from rcnn.training import descent
from rcnn.training.examples import Example, training_boxes
from rcnn.warped import extraction, finetuning
from rcnn.warped.windows import WindowSampler

CUDA = [gpu["device"] for gpu in Hardware().gpus() if not gpu["problem"]]
IMAGES = [(PHOTO[: 512 - count], random_boxes(count, count)) for count in (20, 0, 45)]
SMALL = {"size": 67, "context": 4, "map_size": 112, "bins": 2}
LABELLED = [[150, 20, 300, 190], [280, 345, 505, 511]], ["face", "helmet"]


@pytest.fixture(params=["cuda", "mps"])
def device(request, monkeypatch):
    """The last GPU, which on a machine with several is not torch's default."""
    if not (CUDA if request.param == "cuda" else torch.backends.mps.is_available()):
        pytest.skip(f"needs a {request.param} device")
    monkeypatch.setattr(extraction, "LARGEST_CUDA_BATCH", 16)  # so that batches span images
    return CUDA[-1] if request.param == "cuda" else "mps"


@pytest.mark.parametrize(
    "settings",
    [
        {"backbone": "alexnet"},
        {"backbone": "alexnet", "regions": "shared"},
        {"backbone": "test_resnet", "crop": "square"},
        {"backbone": "dinov2-small", "regions": "shared"},
    ],
    ids=str,
)
def test_features(device, settings):
    expected = np.concatenate(extract(IMAGES, **SMALL | settings | EXACT))
    for precision, tolerance in (("float32", 0.005), ("auto", 0.04)):
        found = extract(IMAGES, **SMALL | settings | EXACT | {"device": device, "precision": precision})
        assert [len(rows) for rows in found] == [20, 0, 45]
        assert relative_error(np.concatenate(found), expected) < tolerance


@pytest.mark.parametrize("regions", ["warp", "shared"])
def test_features_depend_on_neither_the_gpus_nor_neighbours(device, regions):
    settings = {"regions": regions, **SMALL}
    on_all = extract(IMAGES, workers=3, device=device.partition(":")[0], **settings)
    np.testing.assert_equal(on_all[::-1], extract(IMAGES[::-1], workers=1, device=device, **settings))


def detections(network, features, device, **options):
    settings = Settings(
        proposals={"mode": "learned" if features.map_detail else "single", "max_boxes": 30},
        features=features,
        model={"scores": "softmax", "boxes": "head" if features.regions == "shared" else "ridge"},
    )
    width = network.head["fc6.weight"].shape[1]
    still = {"weights": np.zeros((2, 4, width), np.float32), "bias": np.zeros((2, 4), np.float32)}
    model = Model(
        tuple(LABELLED[1]), settings, network, {}, still if features.regions == "warp" else {}, np.empty(0)
    )
    return Detector(model, device=device, **options).detect(PHOTO, threshold=0)


def train_warped(features, params, checkpoints, tmp_path):
    Image.fromarray(PHOTO).save(path := tmp_path / "photo.bmp")
    samples = [sample(*LABELLED, path=path, size=512)] * 3
    sampler = WindowSampler(samples, lambda _: random_boxes(50), LABELLED[1], features, params)
    network = prepare_network(features, "random", will_train=True)
    return finetuning.finetune(network, sampler, choose_runtime(features), checkpoints, 2)


def train_shared(features, params, checkpoints, tmp_path):
    network, runtime = prepare_network(features, "random", will_train=False), choose_runtime(features)
    labelled = sample(*LABELLED, size=512)
    [stored] = MapExtractor(network, features, runtime)([(PHOTO, labelled.boxes)], 1)
    examples = [
        Example(labelled, lambda: Regions(training_boxes(labelled, random_boxes(50)), 512, 512, stored))
    ]
    return finetune_head(
        network,
        examples,
        LABELLED[1],
        features,
        params,
        runtime,
        checkpoints,
        2,
        cells=[49],
        proposes=features.map_detail,
    )


@pytest.mark.parametrize(
    ("settings", "train"),
    [
        ({"regions": "warp"}, train_warped),
        ({"regions": "shared"}, train_shared),
        ({"regions": "shared", "map_detail": True}, train_shared),
    ],
    ids=["warped", "shared", "learned"],
)
def test_training_and_detection(device, settings, train, tmp_path, monkeypatch):
    params = FinetuneParams(
        steps=4, positives=8, background=8, width=32, optimiser="muon", learning_rate=1e-4
    )

    def run(device, precision, checkpoints):
        features = FeatureParams(device=device, precision=precision, **SMALL | settings)
        network, losses = train(features, params, checkpoints, tmp_path)
        curve = [row["loss"] for row in losses]
        # Rounding reorders learned proposals, so others are drawn, and single steps differ.
        return features, network, np.mean(curve) if features.map_detail else curve

    monkeypatch.setattr(finetuning, "DROPOUT", 0)  # a GPU draws other random numbers
    monkeypatch.setattr(descent, "CHECKPOINT_SECONDS", 0)
    expected = run("cpu", "float32", Memory())[2]
    redrawn = 0.2 * ("map_detail" in settings)
    assert run(device, "auto", Memory())[2] == pytest.approx(expected, rel=0.1 + redrawn)
    with pytest.raises(Killed):
        run(device, "float32", checkpoints := Memory(die_after=2))
    features, network, resumed = run(device, "float32", checkpoints)
    assert resumed == pytest.approx(expected, rel=0.02 + redrawn)

    on_cpu, on_gpu = (detections(network, features, each) for each in ("cpu", device))
    assert len(on_cpu) > 0
    assert on_gpu.scores[0] == pytest.approx(on_cpu.scores[0], rel=0.01)
    halved = detections(network, features, device, precision="float16")
    assert halved.scores[0] == pytest.approx(on_cpu.scores[0], rel=0.05)
