about: A short fine-tuning of ResNet-18 on 96 px regions, and what then scores them
set:
  features: {backbone: resnet18, weights: pretrained, size: 96, context: 7}
  finetune: {steps: 800, optimiser: adamw, learning_rate: 1e-4, weight_decay: 0.05, decay_steps: null, width: 1024}
variants:
  frozen pool5: {finetune.steps: 0, features.layer: pool5}
  fine-tuned pool5: {features.layer: pool5}
  fine-tuned fc6: {features.layer: fc6}
  fine-tuned fc7: {features.layer: fc7}
  fine-tuned softmax: {model.scores: softmax}
