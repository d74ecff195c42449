"""Results as the terminal shows them."""

import json
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

lazy from rcnn.evaluation.threshold import commonest_confusions

MEANS = {
    "mAP (11-point)": "map",
    "mAP (all points)": "map_all_points",
    "COCO AP (IoU 0.5 to 0.95)": "coco_ap",
}
MOST_IN_MATRIX, MOST_CONFUSIONS = 10, 5  # a wider matrix would not fit a terminal


def print_json(value: Any) -> None:
    print(json.dumps(value))


def printable(name: object) -> str:
    """Users' text, with nothing left in it that a terminal would obey."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(name))


def print_notes(notes: Iterable[str]) -> None:
    """And a blank line."""
    print("".join(f"Note: {printable(note)}\n" for note in notes))


def print_table(rows: Sequence[Sequence[object]]) -> None:
    """Names at the left, and figures aligned to the right. A row may be short, or empty."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(_width(row[column]) for row in cells if row[column:]) for column in range(len(cells[0]))]

    def padded(column: int, cell: str) -> str:
        gap = " " * (widths[column] - _width(cell))
        return gap + cell if column else cell + gap

    for row in cells:
        print("  ".join(padded(column, cell) for column, cell in enumerate(row)).rstrip())
    print()


def points(fraction: float | None, sign: str = "") -> str:
    return "-" if fraction is None else f"{100 * fraction:{sign}z.1f}"


def print_scores(metrics: Mapping[str, Any], figures: Mapping[str, Any]) -> None:
    """`figures` come from `at_threshold`."""

    def row(name: str, ap: float | None, own: Mapping[str, Any]) -> list[object]:
        rates = map(points, (own["precision"], own["recall"]))
        return [name, points(ap), own["objects"], own["detections"], *rates, f"{own['count_error']:.2f}"]

    print_table(
        [
            ["class", "AP", "objects", "detections", "precision", "recall", "count error"],
            *(row(name, metrics["ap"].get(name), own) for name, own in figures["classes"].items()),
            row("all classes", metrics["map"], figures["all"]),
            [],
            *([label, points(metrics[key])] for label, key in MEANS.items()),
        ]
    )
    _print_confusion(dict(figures))
    print(
        f"Detections are counted from a score of {figures['threshold']:g}, where F1 is "
        f"{points(figures['all']['f1'])}. The count error is in objects an image."
    )


def _print_confusion(figures: dict[str, Any]) -> None:
    names = list(figures["classes"])
    if len(names) <= MOST_IN_MATRIX:
        labels = [*(f"{number} {name}" for number, name in enumerate(names, 1)), "no object"]
        rows = [[label, *row] for label, row in zip(labels, figures["confusion"], strict=True)]
        print_table([["labelled \\ detected", *range(1, len(labels)), "missed"], *rows[:-1], rows[-1][:-1]])
    elif pairs := commonest_confusions(figures, MOST_CONFUSIONS):
        print_table([["labelled", "most often taken for", "times"], *pairs])


def _width(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
