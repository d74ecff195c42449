about: AlexNet from random weights, with and without training
set: {preset: offline}
variants:
  untrained pool5: {finetune.steps: 0, features: {layer: pool5}}
  trained pool5: {features.layer: pool5}
  trained fc7: {}
