"""How a stage is declared, and the stages that both methods have. Each method's `method.py` lists its own.

Keys and `dvc.yaml` follow from these declarations, and a stage can read only what it declares.
"""

from dataclasses import dataclass, replace

from rcnn.params.block import dotted_keys
from rcnn.params.schema import Params

SPLITS = ("train", "test")
FOLDS = 3  # of an audit

# Every stage of either method, in an order that can be run.
ABOUT = {
    "dataset": "Generate, download or read the images and their labels",
    "proposals": "Selective search, or boxes from a file",
    "weights": "Fetch the network's weights",
    "scale": "Choose the size of shared maps",
    "finetune": "Fine-tune the whole network on warped regions",
    "features": "Run the backbone on every region, or once on every image",
    "finetune_head": "Fine-tune the layers above shared maps",
    "learned_proposals": "Propose regions from the shared maps",
    "recall": "How well the proposals cover the test objects",
    "svm": "One SVM a class, with hard-negative mining",
    "bbox": "One ridge regressor a class",
    "model": "Gather what was learnt into one portable file",
    "detect": "Score, regress and suppress the test regions",
    "evaluate": "Average precision, and the model with its threshold",
    "report": "One HTML page about the run",
}
# Small files that are also copied to `results/`, for git.
EXPORTS = {
    "recall": ("recall.json", "plots/recall.csv"),
    "model": ("plots/mining.csv", "plots/loss.csv"),
    "evaluate": ("metrics.json", "plots/precision_recall.csv", "provenance.json"),
}


@dataclass(frozen=True)
class Stage:
    name: str  # `svm`; or with a split, `features/train`, for one that writes a file an image
    params: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()  # other stages, whose keys become part of this one's
    proposals: str | None = None  # the stage whose proposals it reads
    network: str | None = None  # the stage whose network it runs
    inputs: tuple[str, ...] = ()  # fingerprints of what lies outside: see `pipeline/inputs.py`
    gpu: bool = False  # whether it uses one, where the run has one
    sharded: bool = False  # whether several jobs share its images
    function: str = "run"  # in `pipeline/stages/<name>.py`


def keys(block: str, but: tuple[str, ...] = ()) -> tuple[str, ...]:
    every = dotted_keys(Params)
    leaves = [key for key in every if not any(other.startswith(f"{key}.") for other in every)]
    return tuple(key for key in leaves if key.startswith(f"{block}.") and key not in but)


CUTS = ("proposals.max_boxes", "proposals.max_train_boxes")
BACKBONE = ("features.backbone", "features.regions")
# The input `dataset` stands for the source.
DATASET = Stage("dataset", keys("dataset", but=("dataset.source", "dataset.mirrors")), inputs=("dataset",))


def cut(params: Params, split: str) -> tuple[str, ...]:
    """The parameters that say how many of a split's proposals are used."""
    if params.proposals.learned:
        return ()
    if split == "test":
        return ("proposals.max_boxes",)
    return ("proposals.max_train_boxes",) if params.proposals.max_train_boxes else CUTS


def proposer(params: Params, split: str) -> str:
    """The stage that makes a split's proposals."""
    return f"learned_proposals/{split}" if params.proposals.learned else f"proposals/{split}"


def proposals_from_images(params: Params, split: str) -> Stage:
    if params.proposals.file:  # its rows go by the images' names, which the labels have
        return Stage(f"proposals/{split}", inputs=(f"{split}_labels", "proposals"), function="from_file")
    search = keys("proposals", but=(*CUTS, "proposals.file"))
    return Stage(f"proposals/{split}", search, inputs=(f"{split}_images",), sharded=True)


def learner(name: str, own: tuple[str, ...], params: Params, *, network: str, gpu: bool) -> Stage:
    """A stage that learns from the training split's stored features. `own` are the parameters it reads."""
    return Stage(
        name,
        (*BACKBONE, *cut(params, "train"), *own),
        needs=("features/train",),
        proposals=proposer(params, "train"),
        network=network,
        inputs=("runtime", "train_labels"),
        gpu=gpu,
    )


def detecting(
    params: Params,
    network: str,
    reading: tuple[str, ...],
    *,
    gpu_for_pool5: bool,
    settled_by: tuple[str, ...] = (),
) -> list[Stage]:
    """From the stored features to the report. `reading` are the parameters by which the method reads them.

    The stages in `settled_by` choose values for some of the model's settings.
    """
    gpu = gpu_for_pool5 or params.features.layer != "pool5" or params.model.scores == "softmax"
    learners = []
    if params.model.scores == "svm":
        own = (*reading, "features.layer", "features.compact", *keys("svm"))
        learners.append(learner("svm", own, params, network=network, gpu=gpu))
    if params.model.boxes == "ridge":
        learners.append(
            learner("bbox", (*reading, *keys("bbox")), params, network=network, gpu=gpu_for_pool5)
        )
    settings = (
        *keys("proposals", but=("proposals.file",)),
        *keys("features", but=("features.weights", "features.device")),
        *keys("model"),
        *keys("detect"),
    )
    return [
        Stage("recall", cut(params, "test"), proposals=proposer(params, "test"), inputs=("test_labels",)),
        *learners,
        Stage(
            "model",
            settings,
            (*settled_by, *(stage.name for stage in learners)),
            network=network,
            inputs=("train_labels",),
        ),
        Stage(
            "detect",
            (*cut(params, "test"), "features.regions"),
            needs=("model", "features/test"),
            proposals=proposer(params, "test"),
            inputs=("runtime", "test_images"),
            gpu=gpu,
        ),
        Stage(
            "evaluate",
            keys("evaluate"),
            needs=("model", "detect", "recall", *settled_by),
            inputs=("test_labels", "train_labels"),
        ),
        Stage(
            "report",
            tuple(key for block in Params.model_fields if block != "run" for key in keys(block)),
            needs=("dataset", "recall", "model", "detect", "evaluate"),
            inputs=("test_labels",),
        ),
    ]


def auditing(training: list[Stage]) -> list[Stage]:
    """The stages of `rcnn audit`: a training's own up to the maps, and then one head for each fold."""
    stages = {stage.name: stage for stage in training}
    head, maps = stages["finetune_head"], tuple(f"features/{split}" for split in SPLITS)
    fold = replace(
        head,
        params=(*head.params, "proposals.max_boxes", *keys("detect")),
        needs=("scale", *maps),
        inputs=("runtime", "train_labels", "test_labels"),
        function="run",
    )
    return [
        replace(DATASET, function="for_audit"),
        *(stages[name] for name in ("weights", "scale", *maps)),
        *(replace(fold, name=f"fold/{index + 1}") for index in range(FOLDS)),
    ]
