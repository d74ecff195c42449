about: How close a proposal must be to an object to train its regressor
grid:
  bbox.min_iou: [0.4, 0.5, 0.6, 0.7]
baseline: "0.6"
