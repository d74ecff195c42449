about: What reduced precision and one-byte storage cost
variants:
  float32, exact storage: {features: {precision: float32, compact: false}}
  the defaults: {features: {precision: auto, compact: true}}
