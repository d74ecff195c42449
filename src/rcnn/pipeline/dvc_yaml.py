"""`dvc.yaml`, which has each stage of either method. One that a run does not use writes only a note."""

import io
from typing import Any

from ruamel.yaml import YAML

from rcnn.graph import ABOUT, EXPORTS
from rcnn.methods import every_stage
from rcnn.pipeline.dvc import INPUTS, LINKED, LINKS
from rcnn.pipeline.inputs import USER_INPUTS
from rcnn.pipeline.results import KEYS

COMMAND = "sh workflow/pipeline.sh"
METRICS = ("metrics.json", "recall.json")
PLOTS = {
    "precision_recall": {
        "x": "recall",
        "y": "precision",
        "title": "Precision against recall, mean of the classes",
    },
    "recall": {"x": "boxes", "y": "recall", "title": "Recall against proposals an image"},
    "mining": {"x": "images", "y": "objective", "title": "SVM objective during mining, sum of the classes"},
    "loss": {"x": "step", "y": "loss", "title": "Fine-tuning loss"},
}
HEADER = """\
# Generated from src/rcnn/graph.py by `make dvc.yaml`. docs/design.md gives the reasons.
# `persist` turns DVC's run cache off: the store does that work, and checks for damage.
"""


def generate_dvc_yaml() -> str:
    inputs = {
        "desc": "Note each stage's code and device, and link to the dataset and the other files",
        "cmd": f"{COMMAND} inputs",
        "deps": ["src/rcnn"],
        "params": ["dataset", "proposals", "features", "finetune", "model"],
        "outs": [_uncached(INPUTS), _uncached(LINKED)],
    }
    document = {
        "stages": {"inputs": inputs} | {name: _stage(name) for name in ABOUT},
        "metrics": [f"results/{name}" for name in METRICS],
        "plots": [{f"results/plots/{name}.csv": plot} for name, plot in PLOTS.items()],
    }
    text, yaml = io.StringIO(), YAML()
    yaml.indent(sequence=4, offset=2)
    yaml.width, yaml.default_flow_style = 1000, None
    yaml.dump(document, text)
    return HEADER + text.getvalue()


def _stage(name: str) -> dict[str, Any]:
    forms = [stage for stage in every_stage() if stage.name.partition("/")[0] == name]
    needed = {
        need.partition("/")[0]
        for stage in forms
        for need in (*stage.needs, stage.network or name, stage.proposals or name)
    }
    deps = [f"results/{KEYS}/{other}" for other in ABOUT if other != name and other in {"dataset", *needed}]
    deps += [f"{LINKS}/{file}" for file in USER_INPUTS if any(file in stage.inputs for stage in forms)]
    # Whole blocks, so that a params.yaml may leave keys out.
    blocks = dict.fromkeys(key.partition(".")[0] for stage in forms for key in stage.params)
    return {
        "desc": ABOUT[name],
        "cmd": f"{COMMAND} stage {name}",
        "deps": [*deps, f"{INPUTS}/{name}"],
        **({"params": list(blocks)} if blocks else {}),
        "outs": [
            f"results/{name}",
            _uncached(f"results/{KEYS}/{name}"),
            *({f"results/{file}": {"cache": False}} for file in EXPORTS.get(name, ())),
        ],
    }


def _uncached(path: str) -> dict[str, Any]:
    return {path: {"cache": False, "persist": True}}
