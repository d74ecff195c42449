# Generated from src/rcnn/pipeline/table.py by `make dvc.yaml`. docs/experiments.md explains the design.
# `persist` turns DVC's run cache off: the store does that work, and checks for damage.
stages:
  inputs:
    desc: Point DVC at the dataset and the weights, and find the device
    cmd: sh workflow/pipeline.sh inputs
    params:
      - dataset
      - features
    outs:
      - .rcnn/inputs/dataset.json:
          cache: false
          persist: true
      - .rcnn/inputs/network.json:
          cache: false
          persist: true
  dataset:
    desc: Generate, download or read the images and their labels
    cmd: sh workflow/pipeline.sh stage dataset
    deps:
      - .rcnn/inputs/dataset.json
      - .rcnn/inputs/dataset
      - src/rcnn/boxes.py
      - src/rcnn/data/coco.py
      - src/rcnn/data/cutouts.py
      - src/rcnn/data/dataset.py
      - src/rcnn/data/entries.py
      - src/rcnn/data/files.py
      - src/rcnn/data/images.py
      - src/rcnn/data/layout.py
      - src/rcnn/data/reading.py
      - src/rcnn/data/samples.py
      - src/rcnn/data/scenes.py
      - src/rcnn/data/splits.py
      - src/rcnn/data/voc.py
      - src/rcnn/data/yolo.py
      - src/rcnn/parallel.py
      - src/rcnn/params/dataset.py
      - src/rcnn/pipeline/stages/dataset.py
      - src/rcnn/pipeline/stages/listings.py
    params:
      - dataset
    outs:
      - results/dataset
      - results/keys/dataset:
          cache: false
          persist: true
  proposals:
    desc: Selective search
    cmd: sh workflow/pipeline.sh stage proposals
    deps:
      - results/keys/dataset
      - src/rcnn/boxes.py
      - src/rcnn/data/dataset.py
      - src/rcnn/data/files.py
      - src/rcnn/data/images.py
      - src/rcnn/parallel.py
      - src/rcnn/params/proposals.py
      - src/rcnn/pipeline/stages/listings.py
      - src/rcnn/pipeline/stages/proposals.py
      - src/rcnn/proposals/colour.py
      - src/rcnn/proposals/compiled.py
      - src/rcnn/proposals/descriptors.py
      - src/rcnn/proposals/grouping.py
      - src/rcnn/proposals/objectness.py
      - src/rcnn/proposals/ranking.py
      - src/rcnn/proposals/search.py
      - src/rcnn/proposals/segmentation.py
    params:
      - proposals
    outs:
      - results/proposals
      - results/keys/proposals:
          cache: false
          persist: true
  recall:
    desc: How well the proposals cover the test objects
    cmd: sh workflow/pipeline.sh stage recall
    deps:
      - results/keys/dataset
      - results/keys/proposals
      - src/rcnn/boxes.py
      - src/rcnn/data/dataset.py
      - src/rcnn/evaluation/proposals.py
      - src/rcnn/pipeline/stages/listings.py
      - src/rcnn/pipeline/stages/recall.py
    params:
      - proposals
    outs:
      - results/recall
      - results/keys/recall:
          cache: false
          persist: true
      - results/recall.json:
          cache: false
      - results/plots/recall.csv:
          cache: false
  finetune:
    desc: Fetch the network, and fine-tune it on warped regions
    cmd: sh workflow/pipeline.sh stage finetune
    deps:
      - results/keys/dataset
      - results/keys/proposals
      - .rcnn/inputs/network.json
      - .rcnn/inputs/network
      - src/rcnn/boxes.py
      - src/rcnn/data/dataset.py
      - src/rcnn/data/files.py
      - src/rcnn/data/images.py
      - src/rcnn/features/backbones.py
      - src/rcnn/features/catalogue.py
      - src/rcnn/features/devices.py
      - src/rcnn/features/dinov2.py
      - src/rcnn/features/extraction.py
      - src/rcnn/features/head.py
      - src/rcnn/features/int8.py
      - src/rcnn/features/layers.py
      - src/rcnn/features/map_head.py
      - src/rcnn/features/network.py
      - src/rcnn/features/pooling.py
      - src/rcnn/features/runtime.py
      - src/rcnn/features/storage.py
      - src/rcnn/features/upper_layers.py
      - src/rcnn/features/warping.py
      - src/rcnn/features/weights.py
      - src/rcnn/features/winograd.py
      - src/rcnn/parallel.py
      - src/rcnn/pipeline/stages/checkpoints.py
      - src/rcnn/pipeline/stages/finetune.py
      - src/rcnn/pipeline/stages/listings.py
      - src/rcnn/pipeline/stages/stored.py
      - src/rcnn/tensor_file.py
      - src/rcnn/training/descent.py
      - src/rcnn/training/examples.py
      - src/rcnn/training/finetuning.py
    params:
      - features
      - proposals
      - finetune
    outs:
      - results/finetune
      - results/keys/finetune:
          cache: false
          persist: true
  features:
    desc: Run the backbone on every region, or once on every image
    cmd: sh workflow/pipeline.sh stage features
    deps:
      - results/keys/dataset
      - results/keys/finetune
      - results/keys/proposals
      - .rcnn/inputs/network.json
      - src/rcnn/boxes.py
      - src/rcnn/data/dataset.py
      - src/rcnn/data/files.py
      - src/rcnn/data/images.py
      - src/rcnn/features/backbones.py
      - src/rcnn/features/catalogue.py
      - src/rcnn/features/devices.py
      - src/rcnn/features/dinov2.py
      - src/rcnn/features/extraction.py
      - src/rcnn/features/head.py
      - src/rcnn/features/int8.py
      - src/rcnn/features/layers.py
      - src/rcnn/features/map_head.py
      - src/rcnn/features/network.py
      - src/rcnn/features/pooling.py
      - src/rcnn/features/runtime.py
      - src/rcnn/features/storage.py
      - src/rcnn/features/upper_layers.py
      - src/rcnn/features/warping.py
      - src/rcnn/features/weights.py
      - src/rcnn/features/winograd.py
      - src/rcnn/parallel.py
      - src/rcnn/pipeline/stages/features.py
      - src/rcnn/pipeline/stages/listings.py
      - src/rcnn/pipeline/stages/stored.py
      - src/rcnn/tensor_file.py
      - src/rcnn/training/examples.py
    params:
      - features
      - proposals
    outs:
      - results/features
      - results/keys/features:
          cache: false
          persist: true
  head:
    desc: Fine-tune the layers above shared maps
    cmd: sh workflow/pipeline.sh stage head
    deps:
      - results/keys/dataset
      - results/keys/finetune
      - results/keys/proposals
      - results/keys/features
      - .rcnn/inputs/network.json
      - src/rcnn/boxes.py
      - src/rcnn/data/dataset.py
      - src/rcnn/features/backbones.py
      - src/rcnn/features/catalogue.py
      - src/rcnn/features/devices.py
      - src/rcnn/features/dinov2.py
      - src/rcnn/features/head.py
      - src/rcnn/features/layers.py
      - src/rcnn/features/map_head.py
      - src/rcnn/features/network.py
      - src/rcnn/features/pooling.py
      - src/rcnn/features/runtime.py
      - src/rcnn/features/storage.py
      - src/rcnn/features/upper_layers.py
      - src/rcnn/features/weights.py
      - src/rcnn/parallel.py
      - src/rcnn/pipeline/stages/checkpoints.py
      - src/rcnn/pipeline/stages/head.py
      - src/rcnn/pipeline/stages/listings.py
      - src/rcnn/pipeline/stages/stored.py
      - src/rcnn/tensor_file.py
      - src/rcnn/training/descent.py
      - src/rcnn/training/examples.py
      - src/rcnn/training/map_finetuning.py
    params:
      - features
      - proposals
      - finetune
    outs:
      - results/head
      - results/keys/head:
          cache: false
          persist: true
  svm:
    desc: One SVM a class, with hard-negative mining
    cmd: sh workflow/pipeline.sh stage svm
    deps:
      - results/keys/dataset
      - results/keys/finetune
      - results/keys/head
      - results/keys/proposals
      - results/keys/features
      - .rcnn/inputs/network.json
      - src/rcnn/boxes.py
      - src/rcnn/data/dataset.py
      - src/rcnn/features/backbones.py
      - src/rcnn/features/catalogue.py
      - src/rcnn/features/devices.py
      - src/rcnn/features/dinov2.py
      - src/rcnn/features/head.py
      - src/rcnn/features/layers.py
      - src/rcnn/features/map_head.py
      - src/rcnn/features/network.py
      - src/rcnn/features/pooling.py
      - src/rcnn/features/runtime.py
      - src/rcnn/features/storage.py
      - src/rcnn/features/upper_layers.py
      - src/rcnn/features/weights.py
      - src/rcnn/parallel.py
      - src/rcnn/pipeline/stages/listings.py
      - src/rcnn/pipeline/stages/stored.py
      - src/rcnn/pipeline/stages/svm.py
      - src/rcnn/tensor_file.py
      - src/rcnn/training/examples.py
      - src/rcnn/training/svm.py
      - src/rcnn/training/svm_solver.py
    params:
      - features
      - proposals
      - svm
      - model
    outs:
      - results/svm
      - results/keys/svm:
          cache: false
          persist: true
  bbox:
    desc: One ridge regressor a class
    cmd: sh workflow/pipeline.sh stage bbox
    deps:
      - results/keys/dataset
      - results/keys/finetune
      - results/keys/head
      - results/keys/proposals
      - results/keys/features
      - .rcnn/inputs/network.json
      - src/rcnn/boxes.py
      - src/rcnn/data/dataset.py
      - src/rcnn/features/backbones.py
      - src/rcnn/features/catalogue.py
      - src/rcnn/features/devices.py
      - src/rcnn/features/dinov2.py
      - src/rcnn/features/head.py
      - src/rcnn/features/layers.py
      - src/rcnn/features/map_head.py
      - src/rcnn/features/network.py
      - src/rcnn/features/pooling.py
      - src/rcnn/features/runtime.py
      - src/rcnn/features/storage.py
      - src/rcnn/features/upper_layers.py
      - src/rcnn/features/weights.py
      - src/rcnn/parallel.py
      - src/rcnn/pipeline/stages/bbox.py
      - src/rcnn/pipeline/stages/listings.py
      - src/rcnn/pipeline/stages/stored.py
      - src/rcnn/tensor_file.py
      - src/rcnn/training/examples.py
      - src/rcnn/training/regression.py
    params:
      - features
      - proposals
      - bbox
      - model
    outs:
      - results/bbox
      - results/keys/bbox:
          cache: false
          persist: true
  model:
    desc: Gather what was learnt into one portable file
    cmd: sh workflow/pipeline.sh stage model
    deps:
      - results/keys/dataset
      - results/keys/finetune
      - results/keys/head
      - results/keys/svm
      - results/keys/bbox
      - src/rcnn/boxes.py
      - src/rcnn/data/dataset.py
      - src/rcnn/detector/model.py
      - src/rcnn/features/backbones.py
      - src/rcnn/features/catalogue.py
      - src/rcnn/features/devices.py
      - src/rcnn/features/dinov2.py
      - src/rcnn/features/head.py
      - src/rcnn/features/layers.py
      - src/rcnn/features/map_head.py
      - src/rcnn/features/network.py
      - src/rcnn/features/pooling.py
      - src/rcnn/features/runtime.py
      - src/rcnn/features/storage.py
      - src/rcnn/features/upper_layers.py
      - src/rcnn/features/weights.py
      - src/rcnn/parallel.py
      - src/rcnn/params/proposals.py
      - src/rcnn/pipeline/stages/listings.py
      - src/rcnn/pipeline/stages/model.py
      - src/rcnn/pipeline/stages/stored.py
      - src/rcnn/tensor_file.py
      - src/rcnn/training/examples.py
    params:
      - proposals
      - features
      - model
      - detect
    outs:
      - results/model
      - results/keys/model:
          cache: false
          persist: true
      - results/plots/mining.csv:
          cache: false
      - results/plots/loss.csv:
          cache: false
  detect:
    desc: Score, regress and suppress the test regions
    cmd: sh workflow/pipeline.sh stage detect
    deps:
      - results/keys/dataset
      - results/keys/model
      - results/keys/proposals
      - results/keys/features
      - .rcnn/inputs/network.json
      - src/rcnn/boxes.py
      - src/rcnn/data/dataset.py
      - src/rcnn/detector/model.py
      - src/rcnn/detector/scoring.py
      - src/rcnn/features/backbones.py
      - src/rcnn/features/catalogue.py
      - src/rcnn/features/devices.py
      - src/rcnn/features/dinov2.py
      - src/rcnn/features/head.py
      - src/rcnn/features/layers.py
      - src/rcnn/features/map_head.py
      - src/rcnn/features/network.py
      - src/rcnn/features/pooling.py
      - src/rcnn/features/runtime.py
      - src/rcnn/features/storage.py
      - src/rcnn/features/upper_layers.py
      - src/rcnn/features/weights.py
      - src/rcnn/parallel.py
      - src/rcnn/params/proposals.py
      - src/rcnn/pipeline/stages/detect.py
      - src/rcnn/pipeline/stages/detections.py
      - src/rcnn/pipeline/stages/listings.py
      - src/rcnn/pipeline/stages/stored.py
      - src/rcnn/tensor_file.py
      - src/rcnn/training/examples.py
    params:
      - proposals
    outs:
      - results/detect
      - results/keys/detect:
          cache: false
          persist: true
  evaluate:
    desc: Average precision, with and without box regression
    cmd: sh workflow/pipeline.sh stage evaluate
    deps:
      - results/keys/dataset
      - results/keys/detect
      - results/keys/recall
      - src/rcnn/boxes.py
      - src/rcnn/data/dataset.py
      - src/rcnn/evaluation/average_precision.py
      - src/rcnn/evaluation/coco.py
      - src/rcnn/evaluation/overlaps.py
      - src/rcnn/evaluation/tables.py
      - src/rcnn/pipeline/stages/detections.py
      - src/rcnn/pipeline/stages/evaluate.py
      - src/rcnn/pipeline/stages/listings.py
      - src/rcnn/tensor_file.py
    params:
      - evaluate
    outs:
      - results/evaluate
      - results/keys/evaluate:
          cache: false
          persist: true
      - results/metrics.json:
          cache: false
      - results/plots/precision_recall.csv:
          cache: false
      - results/provenance.json:
          cache: false
  report:
    desc: One HTML page about the run
    cmd: sh workflow/pipeline.sh stage report
    deps:
      - results/keys/dataset
      - results/keys/recall
      - results/keys/model
      - results/keys/detect
      - results/keys/evaluate
      - src/rcnn/boxes.py
      - src/rcnn/data/dataset.py
      - src/rcnn/data/files.py
      - src/rcnn/data/images.py
      - src/rcnn/evaluation/average_precision.py
      - src/rcnn/evaluation/bootstrap.py
      - src/rcnn/evaluation/error_types.py
      - src/rcnn/evaluation/object_sizes.py
      - src/rcnn/evaluation/overlaps.py
      - src/rcnn/evaluation/tables.py
      - src/rcnn/pipeline/stages/detections.py
      - src/rcnn/pipeline/stages/listings.py
      - src/rcnn/pipeline/stages/report.py
      - src/rcnn/report/drawing.py
      - src/rcnn/report/figures.py
      - src/rcnn/report/gallery.py
      - src/rcnn/report/page.py
      - src/rcnn/report/results.py
      - src/rcnn/report/style.py
      - src/rcnn/report/templates/page.css
      - src/rcnn/report/templates/page.html
      - src/rcnn/tensor_file.py
    params:
      - dataset
      - proposals
      - features
      - finetune
      - svm
      - bbox
      - model
      - detect
      - evaluate
    outs:
      - results/report
      - results/keys/report:
          cache: false
          persist: true
metrics:
  - results/metrics.json
  - results/recall.json
plots:
  - results/plots/precision_recall.csv:
      x: recall
      y: precision
      title: Precision against recall, mean of the classes
  - results/plots/recall.csv:
      x: boxes
      y: recall
      title: Recall against proposals an image
  - results/plots/mining.csv:
      x: images
      y: objective
      title: SVM objective during mining, sum of the classes
  - results/plots/loss.csv:
      x: step
      y: loss
      title: Fine-tuning loss
