about: The ridge penalty of box regression
grid:
  bbox.lambda: [10, 100, 1000, 10000]
baseline: "1000"
