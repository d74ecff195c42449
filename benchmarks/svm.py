"""The SVM stage against the released code's schedule, on the features of a finished run.

    python benchmarks/svm.py PARAMS_FILE

The peer refits a class after every 2,000 new negatives, with LIBLINEAR through SciPy's conversion, one class at a time.
Both are scored by the pipeline's own detection, without box regression.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse
from liblinear import liblinearutil

from rcnn.detector.model import Model
from rcnn.detector.scoring import Scorer
from rcnn.evaluation.average_precision import evaluate
from rcnn.networks.regions import LayerReader
from rcnn.parallel import available_cores, ordered_map
from rcnn.params.loading import load_params
from rcnn.params.schema import SvmParams
from rcnn.pipeline.context import Context
from rcnn.pipeline.execution import ensure
from rcnn.pipeline.handover import open_reader, read_examples, read_regions
from rcnn.pipeline.listings import read_labelled, trained_classes
from rcnn.pipeline.plan import make_plan
from rcnn.pipeline.workspace import Workspace
from rcnn.progress import progress
from rcnn.training.examples import Example, feature_scale, object_labels
from rcnn.training.svm import EASY_BELOW, HARD_ABOVE, negative_rows, train_svms

REFIT_AFTER = 2000
WORKERS = available_cores()


def original(
    examples: list[Example], classes: list[str], read: LayerReader, params: SvmParams
) -> dict[str, np.ndarray]:
    scale = feature_scale(examples, read, 1)
    objects = (
        np.concatenate([read(each.load()[: len(object_labels(each.sample))]) for each in examples]) * scale
    )
    labels = np.concatenate([object_labels(each.sample) for each in examples])
    weights, bias = np.zeros((len(classes), objects.shape[1]), np.float32), np.zeros(len(classes), np.float32)
    caches: list[list[np.ndarray]] = [[] for _ in classes]
    added = np.zeros(len(classes), int)
    for number, example in enumerate(progress(examples, "Original schedule", len(examples)), start=1):
        regions = example.load()
        features = read(regions) * scale
        hard = features @ weights.T + bias > HARD_ABOVE
        for column, name in enumerate(classes):
            negative = negative_rows(example.sample, regions.boxes, name, params.negative_iou)
            caches[column].append(features[hard[:, column] & negative])
            added[column] += len(caches[column][-1])
            if added[column] > REFIT_AFTER or number in (1, len(examples)):
                positives, negatives = objects[labels == name], np.concatenate(caches[column])
                signs = np.repeat([1.0, -1.0], [len(positives), len(negatives)])
                rows = scipy.sparse.csr_matrix(np.concatenate([positives, negatives]))
                fitted = liblinearutil.train(
                    signs, rows, f"-q -s 3 -c {params.c} -w1 {params.positive_weight} -B 10"
                )
                solution = np.ctypeslib.as_array(fitted.w, (rows.shape[1] + 1,)) * fitted.label[0]
                weights[column], bias[column] = solution[:-1], 10 * solution[-1]
                caches[column] = [negatives[negatives @ weights[column] + bias[column] >= EASY_BELOW]]
                added[column] = 0
    return {"weights": weights * scale, "bias": bias}


def mean_ap(model: Model, detect: Context, labelled: list) -> float:
    scorer = Scorer(model, detect.runtime)

    def run(pair: tuple) -> object:
        regions = read_regions(detect, pair[1], None)
        return scorer.detect_without_regression(regions, scorer.candidates(regions))

    with scorer.repeatable():
        return evaluate(
            [sample for sample, _ in labelled], list(ordered_map(run, labelled, WORKERS)), model.classes
        ).map


def main() -> None:
    workspace = Workspace.here()
    plan = make_plan(load_params(Path(sys.argv[1])), workspace)
    ensure(plan.results["evaluate"].id, workspace, WORKERS)
    svm, detect, scoring = map(plan.context, ("svm", "detect", "evaluate"))
    model, features = Model.load(detect.need("model")), plan.params.features
    read = open_reader(svm, features.layer)
    problem = read_examples(svm), trained_classes(svm), read, plan.params.svm
    seconds = {}
    for name, train in {
        "ours": lambda: train_svms(*problem, compact=features.compact, workers=WORKERS)[0],
        "original": lambda: original(*problem),
    }.items():
        start = time.perf_counter()
        arrays = train()
        seconds[name] = time.perf_counter() - start
        score = mean_ap(replace(model, svm=model.svm | arrays), detect, read_labelled(scoring, "test"))
        print(f"{name:<10}{seconds[name]:8.1f} s   mAP {100 * score:.1f}", flush=True)
    print(f"{seconds['original'] / seconds['ours']:.1f} times faster on {WORKERS} cores")


if __name__ == "__main__":
    main()
