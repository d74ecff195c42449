about: Frozen backbones under SVMs, run on each warped region or once for a shared map
set: {features.layer: pool5}
variants:
  AlexNet, warped: {features: {backbone: alexnet, regions: warp}}
  AlexNet, shared: {features: {backbone: alexnet, regions: shared, map_size: 640}}
  ResNet-18, warped to 96 px: {features: {backbone: resnet18, weights: pretrained, regions: warp, size: 96, context: 7}}
  ResNet-18, shared: {features: {backbone: resnet18, weights: pretrained, regions: shared, map_size: 640}}
  DINOv2-small, shared: {features: {backbone: dinov2-small, weights: pretrained, regions: shared, map_size: 485}}
timed: true
source: Girshick et al., full VOC2007, no regression
published: {"AlexNet, warped": 0.442}
