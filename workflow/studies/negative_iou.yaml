about: The overlap below which a region is an SVM's negative
grid:
  svm.negative_iou: [0, 0.3, 0.5]
baseline: "0.3"
source: Girshick et al.
published_gain: {"0": -0.04, "0.5": -0.05}
