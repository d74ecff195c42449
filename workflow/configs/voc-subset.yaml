# The paper's method, sized for two cores: frozen AlexNet on a part of VOC2007. docs/results.md describes the data.
dataset: {source: data/voc2007-subset, train: train, test: val}
proposals: {mode: turbo, max_boxes: 100}
features: {backbone: alexnet, weights: pretrained, layer: pool5, size: 227, context: 16}
