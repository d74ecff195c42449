"""The figures of a run. Each function returns a matplotlib Figure, and leaves pyplot's state alone.

`synthetic=True` prints on the figure that it comes from generated scenes.
"""

import io
import math
import warnings
from collections.abc import Mapping

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from rcnn.evaluation.average_precision import Evaluation
from rcnn.evaluation.error_types import ERROR_TYPES, count_errors
from rcnn.evaluation.object_sizes import SIZE_LIMITS, SIZE_NAMES, SizeScore
from rcnn.report.results import Rows
from rcnn.report.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    MATPLOTLIB_STYLE,
    MUTED,
    ORANGE,
    PALETTE,
    PANEL,
    PURPLE,
    shorten,
)

HALF, FULL = 5.2, 10.8  # widths in inches: half and all of the report's column
MAX_CURVE_POINTS = 200

styled = rc_context(MATPLOTLIB_STYLE)  # type: ignore[arg-type]


@styled
def ap_by_class(
    ap: Mapping[str, float], ap_without_bbox: Mapping[str, float], *, synthetic: bool = False
) -> Figure:
    """Best class first, with a mark where it stood before box regression."""
    names = best_first(ap)
    figure, axes = _class_chart(names, synthetic)
    rows, values = np.arange(len(names)), [100 * ap[name] for name in names]
    bars = axes.barh(rows, values, height=0.62, color=BLUE)
    before = [100 * ap_without_bbox[name] for name in names]
    (marks,) = axes.plot(before, rows, "D", color=ORANGE, mec="white", ms=6, clip_on=False)
    _value_column(axes, [f"{value:.1f}" for value in values])
    axes.set(xlim=(0, 100), xlabel="Average precision (%)")
    _regression_legend(figure, bars[0], marks)
    return figure


@styled
def error_types(evaluation: Evaluation, *, synthetic: bool = False) -> Figure:
    """What share of each class's top detections is false, and why; their number stands at the right."""
    names, counts = best_first(evaluation.ap), count_errors(evaluation)
    figure, axes = _class_chart(names, synthetic)
    totals = np.zeros(len(names))
    for kind, colour in zip(ERROR_TYPES, (ORANGE, GREEN, PURPLE, GREY), strict=True):
        shares = np.array([100 * counts[name][kind] / evaluation.curves[name].objects for name in names])
        if rows := np.flatnonzero(shares).tolist():
            axes.barh(rows, shares[rows], height=0.62, left=totals[rows], color=colour, label=kind)
        totals += shares
    _value_column(axes, [f"{sum(counts[name].values()):,}" for name in names])
    axes.set(
        xlim=(0, max(10, 10 * math.ceil(totals.max() / 10 - 1e-9))),
        xlabel="False among the top detections (%)",
    )
    if totals.any():
        figure.legend(loc="outside upper center", ncols=4, columnspacing=1, handletextpad=0.4, handlelength=1)
    return figure


@styled
def pr_curves(evaluation: Evaluation, without_bbox: Evaluation, *, synthetic: bool = False) -> Figure:
    """A panel for each class, with the interpolated precision that AP averages.

    The panels are cells of one Axes: a grid of 80 real ones would take seconds to lay out.
    """
    names = best_first(evaluation.ap)
    columns = min(len(names), 5 if len(names) <= 25 else 7)
    rows = math.ceil(len(names) / columns)
    pitch_x, pitch_y = 1.2, 1.36
    panel = FULL / max(columns, 3)
    figure = _figure(max(HALF, panel * columns), 0.95 + 0.7 * panel * rows, synthetic)
    axes = figure.subplots()
    corners = np.array([(i % columns * pitch_x, -(i // columns) * pitch_y) for i in range(len(names))])
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    axes.add_collection(PolyCollection(list(corners[:, None] + square), facecolors=PANEL))

    def outlines(result: Evaluation) -> list[np.ndarray]:
        return [corner + _steps(result, name) for name, corner in zip(names, corners, strict=True)]

    def trace(result: Evaluation, colour: str, width: float) -> Line2D:
        points = np.vstack([np.vstack([line, [np.nan, np.nan]]) for line in outlines(result)])
        return axes.plot(*points.T, color=colour, lw=width)[0]

    areas = [np.vstack([line, corner]) for line, corner in zip(outlines(evaluation), corners, strict=True)]
    axes.add_collection(PolyCollection(areas, facecolors=BLUE, alpha=0.13))
    before = trace(without_bbox, ORANGE, 1.2)
    _regression_legend(figure, trace(evaluation, BLUE, 1.7), before)
    for name, (x, y) in zip(names, corners, strict=True):
        axes.text(x, y + 1.07, shorten(name, round(8 * panel) - 3), in_layout=False)
        axes.text(
            x + 1, y + 1.07, f"{100 * evaluation.ap[name]:.1f}", ha="right", color=MUTED, in_layout=False
        )

    marks, texts = np.array([0, 0.5, 1]), ["0", "50", "100"]
    axes.set_xticks((np.arange(columns)[:, None] * pitch_x + marks).ravel(), texts * columns, size=8)
    axes.set_yticks((np.arange(rows)[:, None] * -pitch_y + marks).ravel(), texts * rows, size=8)
    axes.set(xlim=(-0.01, corners[:, 0].max() + 1.06), ylim=(corners[-1, 1] - 0.02, 1.22))
    axes.set(xlabel="Recall (%)", ylabel="Precision (%)", frame_on=False, axisbelow="line")
    axes.grid(color="white")
    return figure


@styled
def ap_by_size(scores: Mapping[str, SizeScore], *, synthetic: bool = False) -> Figure:
    figure = _figure(HALF, 3, synthetic)
    axes = figure.subplots()
    low, high = SIZE_LIMITS
    ranges = (f"under {low:.0%}", f"{low:.0%} to {high:.0%}", f"from {high:.0%}")
    for x, name in enumerate(SIZE_NAMES):
        score = scores.get(name)
        bar = axes.bar(x, 100 * score.map if score else 0, width=0.55, color=BLUE)
        axes.bar_label(
            bar, [f"{100 * score.map:.1f} (n = {score.objects:,})" if score else "no objects"], padding=3
        )
    axes.set_xticks(range(3), [f"{name}\n{text}" for name, text in zip(SIZE_NAMES, ranges, strict=True)])
    axes.set(ylim=(0, 110), yticks=range(0, 101, 25), ylabel="mAP (%)", xlabel="Object's share of the image")
    axes.set_xlim(-0.55, 2.55)
    axes.grid(False)
    return figure


@styled
def proposal_curve(rows: Rows, *, synthetic: bool = False) -> Figure:
    """Rows with `boxes`, `mabo` and `recall`."""
    figure = _figure(HALF, 3, synthetic)
    axes = figure.subplots()
    boxes, recall, mabo = _columns(rows, "boxes", "recall", "mabo")
    axes.plot(boxes, 100 * recall, "o-", color=BLUE, label="recall", clip_on=False)
    axes.plot(boxes, 100 * mabo, "s-", color=ORANGE, label="mean average best overlap (MABO)", clip_on=False)
    axes.set(xscale="log", ylim=(0, 100), xlabel="Proposals per image", ylabel="Recall and MABO (%)")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if boxes[-1] <= 100 * boxes[0] else (1,)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("{x:,g}")
    figure.legend(loc="outside upper center", ncols=2)
    return figure


@styled
def mining_progress(rows: Rows, *, synthetic: bool = False) -> Figure:
    """Rows with `class`, `images`, `objective` and `cache_size`; a line for each class."""
    figure = _figure(FULL, 3, synthetic)
    left, right = figure.subplots(1, 2, gridspec_kw={"wspace": 0.06})
    names = list(dict.fromkeys(row["class"] for row in rows))
    few = len(names) <= 5
    for i, name in enumerate(names):
        images, objective, cached = _columns(
            [row for row in rows if row["class"] == name], "images", "objective", "cache_size"
        )
        for axes, values in ((left, objective), (right, cached)):
            axes.plot(images, values, "o-", color=PALETTE[i * few], alpha=1 if few else 0.4, lw=1.3, ms=2.5)
    for axes, label in ((left, "SVM objective"), (right, "Negatives in the cache")):
        axes.set(xlabel="Training images mined", ylabel=label, xlim=(0, None), ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    right.yaxis.set_major_formatter("{x:,.0f}")
    labels = [shorten(name, 20) for name in names] if few else [f"one line for each of {len(names)} classes"]
    figure.legend(left.lines[: len(labels)], labels, loc="outside upper center", ncols=5)
    return figure


@styled
def finetune_loss(rows: Rows, *, synthetic: bool = False) -> Figure:
    """Rows with `step` and `loss`. A long log is shown as means over runs of steps, within their range."""
    figure = _figure(FULL, 2.6, synthetic)
    axes = figure.subplots()
    steps, losses = _columns(rows, "step", "loss")
    parts = np.array_split(np.arange(len(steps)), min(len(steps), MAX_CURVE_POINTS // 2))
    centres = [steps[part].mean() for part in parts]
    low, mean, high = ([reduce(losses[part]) for part in parts] for reduce in (np.min, np.mean, np.max))
    axes.fill_between(centres, low, high, color=BLUE, alpha=0.15, lw=0)
    axes.plot(centres, mean, color=BLUE, marker="o" if len(parts) < 20 else "")
    axes.set(xlabel="Fine-tuning step", ylabel="Training loss", xlim=(0, None), ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    return figure


@styled
def to_svg(figure: Figure) -> bytes:
    """The same bytes for the same figure."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the viewer's own fonts draw the text
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def best_first(ap: Mapping[str, float]) -> list[str]:
    return sorted(ap, key=lambda name: -ap[name])


def _figure(width: float, height: float, synthetic: bool) -> Figure:
    figure = Figure((width, height), layout="constrained")
    if synthetic:
        figure.supxlabel("Synthetic scenes", x=0.99, ha="right", size=7.5, color=MUTED, style="italic")
    return figure


def _class_chart(names: list[str], synthetic: bool) -> tuple[Figure, Axes]:
    figure = _figure(HALF, max(2.2, 1 + 0.225 * len(names)), synthetic)
    axes = figure.subplots()
    axes.set_yticks(range(len(names)), [shorten(name, 22) for name in names], color=INK)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.yaxis.grid(False)
    axes.spines["bottom"].set_visible(False)
    return figure, axes


def _regression_legend(figure: Figure, after: Artist, before: Artist) -> None:
    figure.legend([after, before], ["with box regression", "without"], loc="outside upper center", ncols=2)


def _value_column(axes: Axes, texts: list[str]) -> None:
    """A figure for each row, right-aligned beside the chart."""
    for row, text in enumerate(texts):
        axes.text(1.12, row, text, transform=axes.get_yaxis_transform(), ha="right", va="center_baseline")


def _steps(evaluation: Evaluation, name: str) -> np.ndarray:
    """(N, 2) corners of a class's interpolated curve, from recall 0 to where it falls to the axis."""
    curve = evaluation.curves[name]
    count = len(curve.precision)
    shown = np.linspace(0, count - 1, min(count, MAX_CURVE_POINTS)).round().astype(int)
    recall, precision = np.append(0, curve.recall[shown]), np.append(curve.envelope[shown], 0)
    return np.column_stack([recall.repeat(2)[1:], precision.repeat(2)[:-1]])


def _columns(rows: Rows, *keys: str) -> np.ndarray:
    """(keys, rows), in the order of the first key."""
    return np.array(sorted(([row[key] for key in keys] for row in rows), key=lambda row: row[0]), float).T
