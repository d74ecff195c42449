"""Features of chosen boxes, read back at any layer."""

import numpy as np
import skimage.data

from rcnn.methods import method_of
from rcnn.networks.weights import prepare_network
from rcnn.params.schema import FeatureParams

PHOTO = skimage.data.astronaut()
EXACT = {"device": "cpu", "precision": "float32", "compact": False}


def random_boxes(count, seed=0):
    corner, size = np.random.default_rng(seed).uniform(20, 250, (2, count, 2))
    return np.hstack([corner, corner + size]).astype(np.float32)


def extract(images, weights="random", workers=2, layer="pool5", **settings):
    params = FeatureParams(**settings)
    method = method_of(params)
    network, runtime = prepare_network(params, weights, will_train=False), method.runtime_for(params)
    read = method.open_reader(network, params, runtime, layer)
    stored = method.open_extractor(network, params, runtime)(images, workers)
    return [
        read(method.make_regions(boxes, *pixels.shape[1::-1], packed))
        for (pixels, boxes), packed in zip(images, stored, strict=True)
    ]


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)
