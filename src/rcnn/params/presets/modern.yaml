# Faster R-CNN on the map of a frozen DINOv2: the best accuracy for the time, with or without a GPU.
proposals: {mode: learned, max_boxes: 2000, max_train_boxes: 1000}
features:
  backbone: dinov2-small
  regions: shared
  layer: fc7
  map_size: auto
  map_tile: 48
  map_views: 4
  map_detail: true
  map_quick: true
  map_context: 0.2
  bins: 7
finetune:
  steps: 40000
  max_epochs: 16
  positive_iou: 0.55
  positives: 64
  background: 96
  mirror_maps: true
  optimiser: muon
  learning_rate: 0.0008
  weight_decay: 0.05
  decay_steps: null
  width: 384
model: {scores: softmax, boxes: head}
detect: {nms_iou: 0.4, rescore: true, vote_iou: 0.6}
