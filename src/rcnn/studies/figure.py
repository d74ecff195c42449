"""A study's figure."""

import textwrap

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from rcnn.report.figures import styled
from rcnn.report.style import BLUE, GREY, INK, MUTED, ORANGE, shorten
from rcnn.studies.definition import StudyFile

TIME_HEIGHT = 2.8  # inches
SCALE = {"map": 100, "mabo": 1}  # as each is usually printed


@styled
def study_figure(table: pd.DataFrame, file: StudyFile) -> Figure:
    """Each variant's score and its paired difference from the baseline, with 95% intervals."""
    paired, timed, height = "gain" in table, "seconds" in table, 0.26 * len(table) + 0.3
    figure = Figure((9 if paired else 6.5, 1.6 + height + timed * (TIME_HEIGHT + 0.6)), layout="constrained")
    top = ["scores", "gains"] if paired else ["scores"]
    axes = figure.subplot_mosaic(
        [top, ["time"] * len(top)][: 1 + timed],  # type: ignore[arg-type]
        height_ratios=[height, TIME_HEIGHT][: 1 + timed],
    )
    _scores(axes["scores"], table, file)
    if paired:
        axes["gains"].sharey(axes["scores"])
        _gains(axes["gains"], table, file)
    if timed:
        _against_time(axes["time"], table)
    first = table.iloc[0]
    tested = f"{first.dataset}, {first.test_images} images of {first.test}"
    if "seeds" in table:
        tested += f"; means of {first.seeds} seeds, with intervals over images and seeds"
    figure.suptitle(f"{textwrap.fill(file.about, 100 if paired else 70)}\n{tested}", size=10)
    figure.legend(loc="outside lower center", ncols=3, labelcolor=MUTED)
    return figure


def _scores(axes: Axes, table: pd.DataFrame, file: StudyFile) -> None:
    rows, scale = range(len(table)), SCALE[file.measure]
    name = "mAP" if file.measure == "map" else "MABO"
    axes.plot(scale * table[file.measure], rows, "o", color=BLUE, markersize=6, label="this repository")
    if f"{file.measure}_low" in table:  # tables of MABO from version 0.1.0 have no intervals
        axes.hlines(rows, scale * table[f"{file.measure}_low"], scale * table[f"{file.measure}_high"], BLUE)
        name += ", with its 95% interval"
    if file.measure == "map":
        axes.plot(100 * table.map_without_bbox, rows, "|", color=INK, ms=9, label="without box regression")
    if "published" in table:
        axes.plot(scale * table.published.astype(float), rows, "D", color=ORANGE, label=file.source)
    labels = [shorten(label, 36) for label in table.variant]
    if "seconds" in table:
        labels = [f"{label} ({row + 1})" for row, label in enumerate(labels)]
    axes.set_xlabel(name)
    axes.set_yticks(rows, labels, color=INK)
    axes.set_ylim(len(table) - 0.4, -0.6)
    axes.set_ylabel("\n".join(key.replace(".", ".\n") for key in file.grid))


def _gains(axes: Axes, table: pd.DataFrame, file: StudyFile) -> None:
    rows, scale = range(len(table)), SCALE[file.measure]
    axes.axvline(0, color=GREY)
    axes.hlines(rows, scale * table.gain_low, scale * table.gain_high, BLUE)
    axes.plot(scale * table.gain, rows, "o", color=BLUE, markersize=6)
    if "published_gain" in table:
        label = None if "published" in table else file.source
        axes.plot(100 * table.published_gain.astype(float), rows, "D", color=ORANGE, label=label)
    axes.tick_params(labelleft=False)
    axes.set_xlabel(f"Difference from {shorten(file.baseline or table.variant[0], 24)}, paired by image")


def _against_time(axes: Axes, table: pd.DataFrame) -> None:
    axes.vlines(table.seconds, 100 * table.map_low, 100 * table.map_high, BLUE)
    axes.plot(table.seconds, 100 * table["map"], "o", color=BLUE, markersize=13)
    for row, place in enumerate(zip(table.seconds, 100 * table["map"], strict=True)):
        axes.annotate(str(row + 1), place, ha="center", va="center_baseline", color="white", size=8)
    axes.set(xscale="log", xlabel="Seconds an image, from the file to the boxes", ylabel="mAP")
    axes.set_xlim(table.seconds.min() / 1.5, table.seconds.max() * 1.5)
    axes.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_locator=NullLocator()
    )
