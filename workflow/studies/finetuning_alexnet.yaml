about: A short fine-tuning of AlexNet, and what then scores the regions
set:
  features.backbone: alexnet
  finetune: {steps: 600, optimiser: adamw, learning_rate: 5e-5, weight_decay: 0.05, decay_steps: null, width: 1024}
variants:
  frozen pool5: {finetune.steps: 0, features.layer: pool5}
  fine-tuned pool5: {features.layer: pool5}
  fine-tuned fc6: {features.layer: fc6}
  fine-tuned fc7: {features.layer: fc7}
  fine-tuned softmax: {model.scores: softmax}
source: Girshick et al., full VOC2007, no regression
published:
  frozen pool5: 0.442
  fine-tuned pool5: 0.473
  fine-tuned fc6: 0.531
  fine-tuned fc7: 0.542
  fine-tuned softmax: 0.509
