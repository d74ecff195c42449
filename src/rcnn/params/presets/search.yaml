# Fast R-CNN: selective search, and a plain head on a frozen DINOv2. For everyday photos; it misses small objects.
proposals: {mode: turbo, max_boxes: 2000, max_train_boxes: 1000}
features: {backbone: dinov2-small, regions: shared, layer: fc7, map_size: 485, map_context: 0.2, bins: 7}
finetune:
  steps: 40000
  max_epochs: 24
  positive_iou: 0.55
  positives: 64
  background: 96
  optimiser: adamw
  learning_rate: 0.001
  weight_decay: 0.05
  decay_steps: null
  width: 512
model: {scores: softmax, boxes: head}
detect: {nms_iou: 0.4, rescore: true, vote_iou: 0.6}
