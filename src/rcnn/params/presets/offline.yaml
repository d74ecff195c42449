# AlexNet from random weights, trained on the synthetic scenes. It downloads nothing.
dataset:
  source: scenes
  scenes: {train_images: 200, test_images: 60, classes: 5}
proposals: {mode: turbo, max_boxes: 200}
features: {backbone: alexnet, weights: random, layer: fc7, size: 99, context: 7, bins: 2}
finetune: {steps: 800, optimiser: adamw, learning_rate: 0.0003, weight_decay: 0.05, decay_steps: null, width: 256}
