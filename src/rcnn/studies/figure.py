"""A study's figure."""

import textwrap

import pandas as pd
from matplotlib.figure import Figure

from rcnn.report.figures import styled
from rcnn.report.style import BLUE, GREY, INK, MUTED, ORANGE, shorten
from rcnn.studies.definition import StudyFile


@styled
def study_figure(table: pd.DataFrame, file: StudyFile) -> Figure:
    """Each variant's score and, for mAP, its paired difference from the baseline, with 95% intervals."""
    paired, rows = "gain" in table, range(len(table))
    figure = Figure((9 if paired else 6.5, 1.9 + 0.26 * len(table)), layout="constrained")
    scores, *others = figure.subplots(1, 1 + paired, sharey=True, squeeze=False)[0]
    scale = 100 if file.measure == "map" else 1
    scores.plot(scale * table[file.measure], rows, "o", color=BLUE, markersize=6, label="this repository")
    if file.measure == "map":
        scores.hlines(rows, 100 * table.map_low, 100 * table.map_high, BLUE)
        scores.plot(
            100 * table.map_without_bbox, rows, "|", color=INK, markersize=9, label="without box regression"
        )
    if "published" in table:
        scores.plot(scale * table.published.astype(float), rows, "D", color=ORANGE, label=file.source)
    scores.set_xlabel("mAP, with its 95% interval" if file.measure == "map" else "MABO")
    scores.set_yticks(rows, [shorten(label, 36) for label in table.variant], color=INK)
    scores.set_ylim(len(table) - 0.4, -0.6)
    scores.set_ylabel(textwrap.fill(", ".join(file.grid), 24))
    for gains in others:
        gains.axvline(0, color=GREY)
        gains.hlines(rows, 100 * table.gain_low, 100 * table.gain_high, BLUE)
        gains.plot(100 * table.gain, rows, "o", color=BLUE, markersize=6)
        gains.set_xlabel(f"Difference from {shorten(file.baseline or table.variant[0], 24)}, paired by image")
    first = table.iloc[0]
    tested = f"{first.dataset}, {first.test_images} images of {first.test}"
    title = f"{textwrap.fill(file.about, 100 if paired else 70)}\n{tested}"
    figure.suptitle(title, size=10)
    figure.legend(loc="outside lower center", ncols=3, labelcolor=MUTED)
    return figure
