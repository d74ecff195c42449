"""The typed schema of `params.yaml`. Defaults are the paper's settings, except that fine-tuning is off."""

import re
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from rcnn.params.block import Block, Fraction, Name
from rcnn.params.dataset import DatasetParams
from rcnn.params.proposals import RunProposalParams

Layer = Literal["pool5", "fc6", "fc7"]
Overlap = Annotated[float, Field(gt=0, le=1)]

# The paper's two networks: plain stacks of convolutions, followed by fc6 and fc7.
PLAIN_BACKBONES = ("alexnet", "vgg16")


def _check_device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9][0-9]?))?", name):
        raise ValueError(f"should be auto, cpu, mps, cuda, or one GPU such as cuda:1, not {name!r}")
    return name


class FeatureParams(Block):
    backbone: Name = "alexnet"
    weights: Name = "pretrained"
    layer: Layer = "fc7"
    regions: Literal["warp", "shared"] = "warp"
    size: Annotated[int, Field(ge=32, le=1024)] = 227
    context: NonNegativeInt = 16
    crop: Literal["warp", "square", "square_with_context"] = "warp"
    map_size: Annotated[int, Field(ge=64, le=14_000)] | Literal["auto"] = 448
    map_scale: Annotated[float, Field(ge=0.001, le=16)] | None = None
    map_budget: Annotated[float, Field(ge=0.05, le=4)] = 1
    map_tile: Annotated[int, Field(ge=16, le=128)] | None = None
    map_views: Annotated[int, Field(ge=1, le=4)] = 1
    map_detail: bool = False
    map_quick: bool = False
    map_context: Fraction = 0.08
    bins: Annotated[int, Field(ge=1, le=14)] | None = None
    device: Annotated[str, AfterValidator(_check_device)] = "auto"
    precision: Literal["auto", "float32", "bfloat16", "float16", "int8"] = "auto"
    compact: bool = True

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if 2 * self.context >= self.size:
            raise ValueError(f"a context of {self.context} leaves no room in a size of {self.size}")
        if self.backbone in PLAIN_BACKBONES and self.size < 64:
            raise ValueError(f"{self.backbone} needs a size of at least 64")
        return self


class FinetuneParams(Block):
    steps: NonNegativeInt = 0
    mirror_maps: bool = False
    max_epochs: PositiveInt | None = None
    positive_iou: Overlap = 0.5
    positives: PositiveInt = 32
    background: PositiveInt = 96
    optimiser: Literal["sgd", "adamw", "muon"] = "sgd"
    learning_rate: PositiveFloat = 0.001
    weight_decay: NonNegativeFloat = 0.0005
    decay_steps: PositiveInt | None = 20_000
    width: Annotated[int, Field(ge=8, le=8192)] | None = None
    seed: NonNegativeInt = 0


class SvmParams(Block):
    c: PositiveFloat = 0.001
    negative_iou: Fraction = 0.3
    positive_weight: PositiveFloat = 2
    negatives: Literal["hard", "random"] = "hard"
    passes: PositiveInt = 1
    cache_size: Annotated[int, Field(ge=10)] = 10_000
    seed: NonNegativeInt = 0


class BboxParams(Block):
    ridge: PositiveFloat = Field(1000, alias="lambda")
    min_iou: Annotated[float, Field(gt=0, lt=1)] = 0.6


class ModelParams(Block):
    scores: Literal["svm", "softmax"] = "svm"
    boxes: Literal["ridge", "head"] = "ridge"


class DetectParams(Block):
    nms_iou: Fraction = 0.3
    rescore: bool = False
    vote_iou: Annotated[float, Field(gt=0, lt=1)] | None = None
    max_detections: PositiveInt | None = None


class EvaluateParams(Block):
    iou: Overlap = 0.5


class RunParams(Block):
    shards: Annotated[int, Field(ge=1, le=1000)] | None = None


class Params(Block):
    dataset: DatasetParams = DatasetParams()
    proposals: RunProposalParams = RunProposalParams()
    features: FeatureParams = FeatureParams()
    finetune: FinetuneParams = FinetuneParams()
    svm: SvmParams = SvmParams()
    bbox: BboxParams = BboxParams()
    model: ModelParams = ModelParams()
    detect: DetectParams = DetectParams()
    evaluate: EvaluateParams = EvaluateParams()
    run: RunParams = RunParams()

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        features, finetuned = self.features, self.finetune.steps > 0
        if self.model.scores == "softmax" and not finetuned:
            raise ValueError("model.scores: the softmax comes from fine-tuning; set finetune.steps above 0")
        if self.model.boxes == "head" and not finetuned:
            raise ValueError("model.boxes: the head comes from fine-tuning; set finetune.steps above 0")
        if (
            features.layer != "pool5"
            and features.backbone in PLAIN_BACKBONES
            and features.bins
            and not finetuned
        ):
            raise ValueError(
                f"features.bins: the published {features.layer} needs its own bins; leave them unset"
            )
        if features.layer != "pool5" and features.backbone not in PLAIN_BACKBONES and not finetuned:
            raise ValueError(
                f"features.layer: {features.backbone} has no {features.layer}; "
                "use pool5, or set finetune.steps above 0 to train that layer"
            )
        return self
