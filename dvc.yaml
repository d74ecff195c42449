# Generated from src/rcnn/graph.py by `make dvc.yaml`. docs/design.md gives the reasons.
# `persist` turns DVC's run cache off: the store does that work, and checks for damage.
stages:
  inputs:
    desc: Note each stage's code and device, and link to the dataset and the other files
    cmd: sh workflow/pipeline.sh inputs
    deps: [src/rcnn]
    params: [dataset, proposals, features, finetune, model]
    outs:
      - results/inputs: {cache: false, persist: true}
      - .rcnn/linked: {cache: false, persist: true}
  dataset:
    desc: Generate, download or read the images and their labels
    cmd: sh workflow/pipeline.sh stage dataset
    deps: [workflow/links/dataset, results/inputs/dataset]
    params: [dataset]
    outs:
      - results/dataset
      - results/keys/dataset: {cache: false, persist: true}
  proposals:
    desc: Selective search, or boxes from a file
    cmd: sh workflow/pipeline.sh stage proposals
    deps: [results/keys/dataset, workflow/links/proposals, results/inputs/proposals]
    params: [proposals]
    outs:
      - results/proposals
      - results/keys/proposals: {cache: false, persist: true}
  weights:
    desc: Fetch the network's weights
    cmd: sh workflow/pipeline.sh stage weights
    deps: [results/keys/dataset, workflow/links/weights, results/inputs/weights]
    params: [features]
    outs:
      - results/weights
      - results/keys/weights: {cache: false, persist: true}
  scale:
    desc: Choose the size of shared maps
    cmd: sh workflow/pipeline.sh stage scale
    deps: [results/keys/dataset, results/inputs/scale]
    params: [features]
    outs:
      - results/scale
      - results/keys/scale: {cache: false, persist: true}
  finetune:
    desc: Fine-tune the whole network on warped regions
    cmd: sh workflow/pipeline.sh stage finetune
    deps: [results/keys/dataset, results/keys/proposals, results/keys/weights, results/inputs/finetune]
    params: [features, proposals, finetune]
    outs:
      - results/finetune
      - results/keys/finetune: {cache: false, persist: true}
  features:
    desc: Run the backbone on every region, or once on every image
    cmd: sh workflow/pipeline.sh stage features
    deps: [results/keys/dataset, results/keys/proposals, results/keys/weights, results/keys/scale, results/keys/finetune, results/inputs/features]
    params: [features, proposals]
    outs:
      - results/features
      - results/keys/features: {cache: false, persist: true}
  finetune_head:
    desc: Fine-tune the layers above shared maps
    cmd: sh workflow/pipeline.sh stage finetune_head
    deps: [results/keys/dataset, results/keys/proposals, results/keys/weights, results/keys/scale, results/keys/features, results/inputs/finetune_head]
    params: [features, proposals, finetune]
    outs:
      - results/finetune_head
      - results/keys/finetune_head: {cache: false, persist: true}
  learned_proposals:
    desc: Propose regions from the shared maps
    cmd: sh workflow/pipeline.sh stage learned_proposals
    deps: [results/keys/dataset, results/keys/features, results/keys/finetune_head, results/inputs/learned_proposals]
    params: [features, proposals]
    outs:
      - results/learned_proposals
      - results/keys/learned_proposals: {cache: false, persist: true}
  recall:
    desc: How well the proposals cover the test objects
    cmd: sh workflow/pipeline.sh stage recall
    deps: [results/keys/dataset, results/keys/proposals, results/keys/learned_proposals, results/inputs/recall]
    params: [proposals]
    outs:
      - results/recall
      - results/keys/recall: {cache: false, persist: true}
      - results/recall.json: {cache: false}
      - results/plots/recall.csv: {cache: false}
  svm:
    desc: One SVM a class, with hard-negative mining
    cmd: sh workflow/pipeline.sh stage svm
    deps: [results/keys/dataset, results/keys/proposals, results/keys/weights, results/keys/finetune, results/keys/features, results/keys/finetune_head, results/keys/learned_proposals, results/inputs/svm]
    params: [features, proposals, svm]
    outs:
      - results/svm
      - results/keys/svm: {cache: false, persist: true}
  bbox:
    desc: One ridge regressor a class
    cmd: sh workflow/pipeline.sh stage bbox
    deps: [results/keys/dataset, results/keys/proposals, results/keys/weights, results/keys/finetune, results/keys/features, results/keys/finetune_head, results/keys/learned_proposals, results/inputs/bbox]
    params: [features, proposals, bbox]
    outs:
      - results/bbox
      - results/keys/bbox: {cache: false, persist: true}
  model:
    desc: Gather what was learnt into one portable file
    cmd: sh workflow/pipeline.sh stage model
    deps: [results/keys/dataset, results/keys/weights, results/keys/scale, results/keys/finetune, results/keys/finetune_head, results/keys/svm, results/keys/bbox, results/inputs/model]
    params: [proposals, features, model, detect]
    outs:
      - results/model
      - results/keys/model: {cache: false, persist: true}
      - results/plots/mining.csv: {cache: false}
      - results/plots/loss.csv: {cache: false}
  detect:
    desc: Score, regress and suppress the test regions
    cmd: sh workflow/pipeline.sh stage detect
    deps: [results/keys/dataset, results/keys/proposals, results/keys/features, results/keys/learned_proposals, results/keys/model, results/inputs/detect]
    params: [proposals, features]
    outs:
      - results/detect
      - results/keys/detect: {cache: false, persist: true}
  evaluate:
    desc: Average precision, and the model with its threshold
    cmd: sh workflow/pipeline.sh stage evaluate
    deps: [results/keys/dataset, results/keys/scale, results/keys/recall, results/keys/model, results/keys/detect, results/inputs/evaluate]
    params: [evaluate]
    outs:
      - results/evaluate
      - results/keys/evaluate: {cache: false, persist: true}
      - results/metrics.json: {cache: false}
      - results/plots/precision_recall.csv: {cache: false}
      - results/provenance.json: {cache: false}
  report:
    desc: One HTML page about the run
    cmd: sh workflow/pipeline.sh stage report
    deps: [results/keys/dataset, results/keys/recall, results/keys/model, results/keys/detect, results/keys/evaluate, results/inputs/report]
    params: [dataset, proposals, features, finetune, svm, bbox, model, detect, evaluate]
    outs:
      - results/report
      - results/keys/report: {cache: false, persist: true}
metrics: [results/metrics.json, results/recall.json]
plots:
  - results/plots/precision_recall.csv: {x: recall, y: precision, title: 'Precision against recall, mean of the classes'}
  - results/plots/recall.csv: {x: boxes, y: recall, title: Recall against proposals an image}
  - results/plots/mining.csv: {x: images, y: objective, title: 'SVM objective during mining, sum of the classes'}
  - results/plots/loss.csv: {x: step, y: loss, title: Fine-tuning loss}
