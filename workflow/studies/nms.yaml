about: The overlap above which a weaker detection is suppressed
grid:
  detect.nms_iou: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]
baseline: "0.3"
