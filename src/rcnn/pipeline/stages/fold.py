"""Stage of an audit: a head learns from the other folds, and gives its opinion of this fold's images."""

from dataclasses import replace

import numpy as np

from rcnn.data.splits import deal_folds
from rcnn.detector.model import NO_IMAGES, Model, Settings
from rcnn.detector.scoring import Scorer
from rcnn.evaluation.opinions import Opinion, save_opinions
from rcnn.graph import SPLITS
from rcnn.parallel import ordered_map
from rcnn.params.block import validate
from rcnn.params.loading import merge
from rcnn.pipeline.context import Context
from rcnn.pipeline.handover import NO_BOXES, read_stored
from rcnn.pipeline.listings import read_labelled
from rcnn.pipeline.stages.finetune_head import View, count_cells, stored_views, train_head
from rcnn.progress import progress
from rcnn.shared.schedule import count_steps

STEP_SHARE = 0.55  # of a training's steps, so that all folds together take less than two trainings


def run(context: Context) -> None:
    params = context.params.finetune
    samples = [sample for split in SPLITS for sample, _ in read_labelled(context, split, with_paths=True)]
    folds = zip(samples, deal_folds(samples, params.seed), strict=True)
    own = {sample.id for sample, fold in folds if fold + 1 == int(context.job.split)}
    classes = sorted({name for sample in samples for name in sample.labels[~sample.difficult].tolist()})
    training, others = (stored_views(context, split) for split in SPLITS)
    steps = max(1, round(STEP_SHARE * count_steps(count_cells(context, training), params)))
    network, _ = train_head(
        context,
        [view for view in training + others if view[1].id not in own],
        classes,
        params.model_copy(update={"steps": steps, "max_epochs": None}),
        lambda image: NO_BOXES,
        proposes=True,
    )
    settings = _settings(context)
    scorer = Scorer(Model(tuple(classes), settings, network, {}, {}, NO_IMAGES), context.runtime)

    def judge(view: View) -> tuple[str, Opinion]:
        split, sample, image, _ = view
        labelled = read_stored(context, split, image, sample.boxes)
        regions = replace(labelled, boxes=scorer.read.propose(labelled, settings.proposals.max_boxes))
        scores = scorer.candidates(labelled).scores if len(sample.boxes) else np.zeros((0, len(classes)))
        return sample.id, Opinion(scorer.detect(regions, scorer.candidates(regions)), scores)

    judged = [view for view in training + others if view[1].id in own and view[3] == 0]
    with scorer.repeatable():
        opinions = dict(progress(ordered_map(judge, judged, context.workers), "Detecting", len(judged)))
    save_opinions(context.output, opinions, classes)


def _settings(context: Context) -> Settings:
    declared = {key: value for key, value in context.job.values.items() if not key.startswith("finetune.")}
    chosen = {"features": context.read_json("scale", "features.json"), "proposals.mode": "learned"}
    return validate(Settings, merge({}, declared | chosen))
