"""`rcnn info`"""

from argparse import Namespace
from typing import Any

from rcnn.cli.printing import print_json, printable
from rcnn.detector.detector import VOC_MODEL
from rcnn.detector.model import Model
from rcnn.shared.scale import Scale, describe_scale


def run(arguments: Namespace) -> None:
    model = Model.load(arguments.model or VOC_MODEL)
    facts = _facts(model)
    if arguments.json:
        print_json(facts)
        return
    features, proposals = model.settings.features, model.settings.proposals
    home = "inside this file" if facts["self_contained"] else f"downloaded from {facts['backbone']['source']}"
    rows = {
        "Model": arguments.model or "the built-in one",
        f"Classes ({len(model.classes)})": ", ".join(model.classes),
        "Threshold": f"{model.threshold:g}",
        "Backbone": f"{features.backbone}, {home}",
        "Regions": "learned"
        if proposals.learned
        else "from selective search, so it cannot be exported to ONNX",
        "Trained on": f"{facts['training_images']:,} images",
        "Trained with": f"rcnn {facts['rcnn_version'] or 'of an unknown version'}",
    }
    if proposals.learned and features.map_size != "auto":
        rows["Scale"] = describe_scale(
            Scale(map_size=features.map_size, map_scale=features.map_scale, map_views=1)
        )
    for name, value in rows.items():
        print(f"{name:<14} {printable(value)}")


def _facts(model: Model) -> dict[str, Any]:
    return {
        "classes": model.classes,
        "category_ids": model.category_ids,
        "threshold": model.threshold,
        "backbone": model.network.origin,
        "self_contained": bool(model.network.backbone),
        "exports_to_onnx": model.settings.proposals.learned,
        "training_images": len(model.trained_on),
        "rcnn_version": model.provenance.get("packages", {}).get("rcnn"),
        "settings": model.settings.model_dump(mode="json"),
        "provenance": model.provenance,
    }
