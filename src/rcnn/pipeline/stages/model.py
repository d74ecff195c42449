"""Stage: the network, the SVMs and the regressors in one file, beside the record of their training."""

from itertools import groupby

import numpy as np

from rcnn.detector.model import FILE_NAME, Model, Settings, image_fingerprint
from rcnn.params.block import validate
from rcnn.params.loading import merge
from rcnn.pipeline.context import Context
from rcnn.pipeline.handover import read_network
from rcnn.pipeline.listings import read_category_ids, read_labelled, trained_classes
from rcnn.tensor_file import Arrays, load_tensors


def run(context: Context) -> None:
    def learnt(stage: str) -> Arrays:
        return (
            load_tensors(context.need(stage) / f"{stage}.safetensors")[0]
            if stage in context.job.needs
            else {}
        )

    chosen = {"features": context.read_json("scale", "features.json")} if "scale" in context.job.needs else {}
    classes, settings = (
        tuple(trained_classes(context)),
        validate(Settings, merge({}, context.job.values | chosen)),
    )
    images = np.array([image_fingerprint(image.digest) for _, image in read_labelled(context, "train")])
    model = Model(
        classes,
        settings,
        read_network(context).up_to(settings.features.layer),
        learnt("svm"),
        learnt("bbox"),
        images,
        context.provenance,
        read_category_ids(context),
    )
    model.save(context.output / FILE_NAME)

    mining = context.read_json("svm", "mining.json") if model.svm else []
    losses = context.read_json("network", "losses.json")
    context.write_json("training.json", {"mining": mining, "losses": losses})
    rounds = [list(rows) for _, rows in groupby(mining, lambda row: row["round"])]
    totals = [
        rows[0] | {name: sum(row[name] for row in rows) for name in ("objective", "cache_size")}
        for rows in rounds
    ]
    context.write_plot("mining", ("round", "images", "objective", "cache_size"), totals)
    context.write_plot("loss", ("step", "loss"), losses)
