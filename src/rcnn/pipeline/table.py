"""The stages, each declared once. Keys, `dvc.yaml` and the Snakefile's inputs all follow from this table.

A stage's code is `stages/<name>.py` and all that it imports. It can read only what it declares here.
"""

from collections.abc import Callable
from dataclasses import dataclass

from rcnn.params.block import dotted_keys
from rcnn.params.schema import Params

SPLITS = ("train", "test")


@dataclass(frozen=True)
class Stage:
    name: str
    about: str
    params: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()  # results of other stages, whose keys become part of this one's
    inputs: tuple[str, ...] = ()  # fingerprints of what lies outside: see `inputs.py`
    per_image: bool = False  # runs for each split, in shards; `{split}` stands for the one in hand
    active: Callable[[Params], bool] = lambda params: True  # an inactive stage has an empty result
    switched_by: tuple[str, ...] = ()  # blocks that only `active` reads
    unused: Callable[[Params, str], tuple[str, ...]] = lambda params, split: ()  # of the three lists above
    exports: tuple[str, ...] = ()  # small files that are also copied to `results/`, for git

    def results(self) -> list[str]:
        return [f"{self.name}/{split}" for split in SPLITS] if self.per_image else [self.name]


def keys(block: str, but: tuple[str, ...] = ()) -> tuple[str, ...]:
    every = dotted_keys(Params)
    leaves = [key for key in every if not any(other.startswith(f"{key}.") for other in every)]
    return tuple(key for key in leaves if key.startswith(f"{block}.") and key not in but)


CUTS = ("proposals.max_boxes", "proposals.max_train_boxes")
SEARCH = keys("proposals", but=CUTS)
WARP = ("features.size", "features.context", "features.crop")
MAP = ("features.map_size",)
POOL5 = ("features.backbone", "features.regions", "features.bins")
POOLING = (*POOL5, "features.map_context")
# The input `dataset` stands for the source.
DATASET = keys("dataset", but=("dataset.source", "dataset.mirrors"))
TRAINING_SET = ("proposals/train", "features/train")


def _warped(params: Params) -> bool:
    return params.features.regions == "warp"


def _other_cut(params: Params, split: str) -> tuple[str, ...]:
    own = "proposals.max_train_boxes" if split == "train" and params.proposals.max_train_boxes else CUTS[0]
    return tuple(cut for cut in CUTS if cut != own)


def _unused_by_finetune(params: Params, split: str) -> tuple[str, ...]:
    if params.finetune.steps and _warped(params):
        return (*_other_cut(params, "train"), "finetune.max_epochs")
    bins = () if _warped(params) else ("features.bins",)
    return (*keys("finetune"), *WARP, *CUTS, *bins, "proposals/train", "train_labels", "runtime")


def _unused_by_features(params: Params, split: str) -> tuple[str, ...]:
    if not _warped(params):  # a shared map depends on no box
        return (*WARP, *CUTS, "features.bins", "proposals/{split}", "train_labels")
    return (*MAP, *_other_cut(params, split), *(("train_labels",) if split == "test" else ()))


def _unused_in_training(params: Params, split: str) -> tuple[str, ...]:
    return (*_other_cut(params, "train"), *(("features.map_context",) if _warped(params) else ()))


STAGES = {
    stage.name: stage
    for stage in (
        Stage(
            "dataset", "Generate, download or read the images and their labels", DATASET, inputs=("dataset",)
        ),
        Stage("proposals", "Selective search", SEARCH, inputs=("{split}_images",), per_image=True),
        Stage(
            "recall",
            "How well the proposals cover the test objects",
            params=("proposals.max_boxes",),
            needs=("proposals/test",),
            inputs=("test_labels",),
            exports=("recall.json", "plots/recall.csv"),
        ),
        Stage(
            "finetune",
            "Fetch the network, and fine-tune it on warped regions",
            params=(*POOL5, *WARP, *CUTS, *keys("finetune")),
            needs=("proposals/train",),
            inputs=("weights", "runtime", "train_labels"),
            unused=_unused_by_finetune,
        ),
        Stage(
            "features",
            "Run the backbone on every region, or once on every image",
            params=(*POOL5, *WARP, *MAP, *CUTS, "features.compact"),
            needs=("finetune", "proposals/{split}"),
            inputs=("runtime", "{split}_images", "train_labels"),
            per_image=True,
            unused=_unused_by_features,
        ),
        Stage(
            "head",
            "Fine-tune the layers above shared maps",
            params=(*POOLING, *CUTS, *keys("finetune")),
            needs=("finetune", *TRAINING_SET),
            inputs=("runtime", "train_labels"),
            active=lambda params: params.finetune.steps > 0 and not _warped(params),
            unused=_unused_in_training,
        ),
        Stage(
            "svm",
            "One SVM a class, with hard-negative mining",
            params=(*POOLING, *CUTS, "features.layer", "features.compact", *keys("svm")),
            needs=("finetune", "head", *TRAINING_SET),
            inputs=("runtime", "train_labels"),
            active=lambda params: params.model.scores == "svm",
            switched_by=("model",),
            unused=_unused_in_training,
        ),
        Stage(
            "bbox",
            "One ridge regressor a class",
            params=(*POOLING, *CUTS, *keys("bbox")),
            needs=("finetune", "head", *TRAINING_SET),
            inputs=("runtime", "train_labels"),
            active=lambda params: params.model.boxes == "ridge",
            switched_by=("model",),
            unused=_unused_in_training,
        ),
        Stage(
            "model",
            "Gather what was learnt into one portable file",
            params=(
                *keys("proposals"),
                *keys("features", but=("features.weights", "features.device")),
                *keys("model"),
                *keys("detect"),
            ),
            needs=("finetune", "head", "svm", "bbox"),
            inputs=("train_labels",),
            exports=("plots/mining.csv", "plots/loss.csv"),
        ),
        Stage(
            "detect",
            "Score, regress and suppress the test regions",
            params=("proposals.max_boxes",),
            needs=("model", "proposals/test", "features/test"),
            inputs=("runtime", "test_images"),
        ),
        Stage(
            "evaluate",
            "Average precision, with and without box regression",
            params=keys("evaluate"),
            needs=("detect", "recall"),
            inputs=("test_labels",),
            exports=("metrics.json", "plots/precision_recall.csv", "provenance.json"),
        ),
        Stage(
            "report",
            "One HTML page about the run",
            params=tuple(key for block in Params.model_fields if block != "run" for key in keys(block)),
            needs=("dataset", "recall", "model", "detect", "evaluate"),
            inputs=("test_labels",),
        ),
    )
}
