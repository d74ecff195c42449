"""Stage: the size of the shared maps, and how many views of each training image are stored."""

import numpy as np

from rcnn.pipeline.context import Context
from rcnn.pipeline.listings import read_labelled
from rcnn.progress import say
from rcnn.shared.scale import choose_scale, describe_scale, object_cells


def run(context: Context) -> None:
    samples, params = [sample for sample, _ in read_labelled(context, "train")], context.params.features
    scale = choose_scale(samples, params, context.job.values.get("features.map_views", 1))
    context.write_json("features.json", scale)
    spans = object_cells(samples, params.model_copy(update=scale))
    context.write_json("objects.json", {"too_small": round(float(np.mean(spans < 1)), 4)})
    say(
        f"Scale: {describe_scale(scale)}, so that the median object spans {np.median(spans):.1f} cells of the map."
    )
