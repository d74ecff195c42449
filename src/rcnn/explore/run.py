"""The finished experiment, opened for a notebook."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from rcnn.detector.model import Model
from rcnn.detector.scoring import Scorer
from rcnn.errors import RcnnError
from rcnn.evaluation.average_precision import Evaluation, evaluate
from rcnn.networks.regions import Regions
from rcnn.pipeline.handover import read_regions
from rcnn.pipeline.listings import ImageFile, read_images
from rcnn.pipeline.plan import Plan, plan_workflow
from rcnn.pipeline.stages.report import run_results
from rcnn.pipeline.workspace import Workspace
from rcnn.report.results import RunResults


@dataclass
class Run:
    plan: Plan

    @staticmethod
    def open() -> Run:
        """The experiment whose `params.yaml` is in this folder or above it."""
        root = next(
            (path for path in (Path.cwd(), *Path.cwd().parents) if (path / "params.yaml").is_file()),
            Path.cwd(),
        )
        plan = plan_workflow(Workspace(root, root))
        if plan.unfinished():
            raise RcnnError(
                "The experiment in params.yaml has not finished. Run `snakemake --cores 8` first."
            )
        return Run(plan)

    @cached_property
    def results(self) -> RunResults:
        return run_results(self.plan.context("report"))

    @cached_property
    def after(self) -> Evaluation:
        """With box regression."""
        return evaluate(self.results.samples, self.results.detections, self.results.classes, self.results.iou)

    @cached_property
    def before(self) -> Evaluation:
        results = self.results
        return evaluate(results.samples, results.detections_without_bbox, results.classes, results.iou)

    @cached_property
    def scorer(self) -> Scorer:
        context = self.plan.context("detect")
        return Scorer(Model.load(context.need("model")), context.runtime)

    def regions(self, image: int) -> Regions:
        """A test image's proposals and stored features."""
        return read_regions(self.plan.context("detect"), self._images[image], None)

    def summary(self) -> pd.DataFrame:
        """AP in points, for each class and their mean."""
        table = 100 * pd.DataFrame({"without regression": self.before.ap, "with regression": self.after.ap})
        table = pd.concat([table, table.mean().to_frame("mean").T])
        table["gain"] = table["with regression"] - table["without regression"]
        return table.round(1).rename_axis(columns="synthetic scenes" if self.results.synthetic else None)

    @cached_property
    def _images(self) -> list[ImageFile]:
        return read_images(self.plan.context("detect"), "test")
