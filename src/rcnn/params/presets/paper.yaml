# Girshick et al.: VOC2007 trainval to test, with AlexNet fine-tuned. docs/results.md estimates its cost.
dataset: {source: voc2007, train: trainval, test: test}
proposals: {mode: fast, max_boxes: 2000}
features: {backbone: alexnet, weights: pretrained, layer: fc7, regions: warp, size: 227, context: 16, crop: warp}
finetune:
  steps: 70000
  positive_iou: 0.5
  positives: 32
  background: 96
  optimiser: sgd
  learning_rate: 0.001
  weight_decay: 0.0005
  decay_steps: 20000
svm: {c: 0.001, negative_iou: 0.3, positive_weight: 2}
bbox: {lambda: 1000, min_iou: 0.6}
detect: {nms_iou: 0.3}
evaluate: {iou: 0.5}
