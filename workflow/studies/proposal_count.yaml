about: Proposals in a test image, for a model that was trained with 100
set: {proposals.max_train_boxes: 100}
grid:
  proposals.max_boxes: [25, 50, 100, 300]
baseline: "100"
timed: true
