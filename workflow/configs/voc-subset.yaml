# The paper's method, sized for two cores: frozen AlexNet on a part of VOC2007.
# `python -m rcnn.studies.voc_subset` writes the data and the weights: see docs/results.md.
dataset: {source: data/voc2007-subset, train: train, test: val}
proposals: {mode: turbo, max_boxes: 100}
features: {backbone: alexnet, weights: data/alexnet-conv.safetensors, layer: pool5, size: 227, context: 16}
