about: Pixels of context around a warped region
grid:
  features.context: [0, 16, 32]
baseline: "16"
