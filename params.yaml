# The paper's method at demo size, on synthetic scenes. docs/parameters.md lists every key.

dataset:
  source: scenes        # scenes (synthetic), voc2007, bccd, or a folder of labelled images
  train: auto           # a split's name; auto takes trainval or train
  test: auto            # a split's name; holdout sets a part of the training split aside
  scenes:
    train_images: 60
    test_images: 40
    classes: 5

proposals:
  mode: fast            # single, fast, quality or turbo
  a1: 1                 # weight of colour similarity
  a2: 1                 # texture
  a3: 1                 # size
  a4: 1                 # fill
  max_boxes: 200        # the best-ranked are used; the paper uses 2000

features:
  backbone: resnet18    # alexnet, vgg16, dinov2-small, or any timm CNN
  weights: pretrained   # pretrained, random, or a file
  layer: pool5          # pool5, fc6 or fc7
  regions: warp         # warp: the backbone runs on each region; shared: once on each image
  size: 128             # side of a warped region; the paper uses 227
  context: 9            # pixels of that side which show the surroundings; the paper uses 16
  device: auto          # auto, cpu, cuda or mps
  precision: auto       # auto, float32, bfloat16, float16 or int8

finetune:
  steps: 0              # 0 turns fine-tuning off
  positive_iou: 0.5

svm:
  c: 0.001
  negative_iou: 0.3     # a region below this IoU with every object of a class is its negative

bbox:
  lambda: 1000          # ridge penalty
  min_iou: 0.6          # regions above this IoU with an object train its class's regressor

model:
  scores: svm           # svm, or fine-tuning's softmax
  boxes: ridge          # ridge, or the fine-tuned head of shared regions

detect:
  nms_iou: 0.3

evaluate:
  iou: 0.5

run:
  shards: null          # jobs that each split is cut into; null gives about 256 images a job
