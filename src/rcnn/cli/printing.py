"""Results as the terminal shows them."""

import json
from collections.abc import Mapping
from typing import Any


def print_json(value: Any) -> None:
    print(json.dumps(value))


def printable(name: object) -> str:
    """Users' text, with nothing left in it that a terminal would obey."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(name))


def print_ap(metrics: Mapping[str, Any]) -> None:
    means = {
        "mAP (11-point)": "map",
        "mAP (all points)": "map_all_points",
        "COCO AP (IoU 0.5 to 0.95)": "coco_ap",
    }
    classes = [(printable(name), value) for name, value in metrics["ap"].items()]
    summary = [(label, metrics[key]) for label, key in means.items()]
    width = max(len(label) for label, _ in classes + summary)
    print(f"{'class':<{width}}     AP")
    for rows in (classes, summary):
        print("".join(f"{label:<{width}}  {100 * value:5.1f}\n" for label, value in rows))
