"""An untrained model with learned proposals, which loads and runs in a moment."""

import numpy as np
import torch

from rcnn.detector.model import Model, Settings
from rcnn.networks.network import Network
from rcnn.networks.weights import load_backbone, prepare_network, to_arrays
from rcnn.params.loading import merge, preset_values
from rcnn.shared.head import MapHead
from rcnn.shared.map_regions import DETAIL_CHANNELS

CLASSES = ("cat", "../a, b", "=1+1\x1b")


def tiny_model(changes=()):
    small = {"backbone": "test_resnet", "map_size": 128, "bins": 2, "precision": "float32", "compact": False}
    values = merge(merge(merge({}, preset_values("modern")), {"features": small}), dict(changes))
    settings = Settings(**{name: values[name] for name in Settings.model_fields})
    network = prepare_network(settings.features, "random", will_train=True)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        cells = load_backbone(network).shared_map(torch.randn(1, 3, 224, 224))
        head = MapHead(cells.shape[1] + DETAIL_CHANNELS, 16, len(CLASSES), settings.features, proposes=True)
        head.std[: cells.shape[1]] = cells.std()
        # Far enough from their start that scores differ and boxes move.
        head.softmax.bias.zero_()
        for layer in (head.softmax, head.offsets, head.evidence, *head.proposer.outputs):
            layer.weight.normal_(std=layer.in_features**-0.5)
    network = Network(network.origin, network.backbone, to_arrays(head))
    return Model(CLASSES, settings, network, {}, {}, np.zeros(0, np.uint64), threshold=0.3)
