"""The pages' photos: errors and doubtful labels close up, and whole images against their ground truth."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageDraw

from rcnn.boxes import Detections, centres, clip, from_centres, intersection, sizes
from rcnn.data.dataset import Sample
from rcnn.data.images import load_image
from rcnn.evaluation.average_precision import Evaluation, match
from rcnn.evaluation.doubts import Suspect
from rcnn.evaluation.error_types import FalsePositive, Miss
from rcnn.report.drawing import draw_detections
from rcnn.report.style import GREY, ORANGE, SKY

TRUE_COLOUR, FALSE_COLOUR, IGNORED_COLOUR = SKY, ORANGE, GREY
WHOLE, CLOSE_UP = (520, 390, 15), (320, 320, 19)  # largest width and height, and font size, in pixels
CONTEXT = 1.5  # a close-up is this many times as wide as its subject
MOST_NAMED = 20  # boxes in a picture; with more, their names would hide the photo
THIN_LINES = 7  # the font size that goes with lines of one pixel
SUSPECT_PIXELS = 160  # in a huge image, a wider view would leave a small object too small to judge

NOTHING = Detections(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros(0, str))


@dataclass(frozen=True)
class Picture:
    image: Image.Image
    image_id: str
    title: str
    detail: str


def whole_images(
    samples: Sequence[Sample], evaluation: Evaluation, threshold: float, count: int
) -> list[Picture]:
    """Evenly spaced through the test set, so that the choice flatters nothing."""
    tables, names = evaluation.tables, np.array(evaluation.tables.names)
    pictures = []
    for index in np.linspace(0, len(samples) - 1, min(count, len(samples))).round().astype(int):
        sample, found = samples[index], tables.found(index, index + 1)
        matches, rows = match(tables, found, evaluation.iou), np.flatnonzero(found.scores >= threshold)
        rows = rows[np.argsort(-found.scores[rows], kind="stable")]
        true, false = matches.true[rows], matches.false[rows]
        image = _render(
            sample,
            Detections(found.boxes[rows], found.scores[rows], names[found.label[rows]]),
            np.select([true, false], [TRUE_COLOUR, FALSE_COLOUR], IGNORED_COLOUR).tolist(),
            np.array([0, 0, sample.width, sample.height]),
            WHOLE,
        )
        objects = (~sample.difficult).sum()
        outcome = f"{true.sum()} of {objects} found" if objects else "Nothing to find"
        pictures.append(Picture(image, sample.id, f"{outcome}, {false.sum()} false", ""))
    return pictures


def false_positive(sample: Sample, error: FalsePositive) -> Picture:
    """With the object that explains the error, if there is one."""
    detection = Detections(error.box[None], np.array([error.score]), np.array([error.label]))
    truth = _with_only(sample, error.object_label, error.object_box)
    window = _window(sample, np.vstack([error.box, truth.boxes]))
    detail = (
        f"IoU {error.overlap:.2f} with {error.object_label}" if len(truth.boxes) else "no labelled object"
    )
    title = "duplicate" if error.duplicate else error.kind
    return Picture(_render(truth, detection, [FALSE_COLOUR], window, CLOSE_UP), sample.id, title, detail)


def miss(sample: Sample, missed: Miss) -> Picture:
    truth = _with_only(sample, missed.label, missed.box)
    image = _render(truth, NOTHING, [], _window(sample, truth.boxes), CLOSE_UP)
    return Picture(image, sample.id, missed.label, f"{missed.share:.1%} of the image")


def suspect(doubted: Suspect) -> Picture:
    """Among the labels near it, since a neighbour often explains it."""
    sample, suggestion, subject = doubted.sample, NOTHING, doubted.box[None]
    if doubted.suggested_box is not None:
        suggestion = Detections(
            doubted.suggested_box[None], np.array([doubted.doubt]), np.array([doubted.suggested_label])
        )
        subject = np.vstack([subject, suggestion.boxes])
    window = _window(sample, subject, SUSPECT_PIXELS)
    near = intersection(sample.boxes, window) > 0
    others = (sample.boxes[near] != doubted.box).any(axis=1)
    # Difficult objects are drawn in grey, and nameless ones without a label.
    names = np.where(others, "", sample.labels[near])
    truth = replace(sample, boxes=sample.boxes[near], labels=names, difficult=others, crowd=others)
    image = _render(truth, suggestion, [FALSE_COLOUR] * len(suggestion), window, CLOSE_UP)
    place = ", ".join(f"{edge:.0f}" for edge in doubted.box)
    return Picture(image, sample.id, doubted.summary, f"doubt {doubted.doubt:.2f}, at {place}")


def labelled(sample: Sample) -> Picture:
    image = _render(sample, NOTHING, [], np.array([0, 0, sample.width, sample.height]), WHOLE)
    counts = Counter(sample.labels.tolist())
    return Picture(
        image, sample.id, ", ".join(f"{name} ({counts[name]})" for name in sorted(counts)) or "No labels", ""
    )


def _with_only(sample: Sample, label: str | None, box: np.ndarray | None) -> Sample:
    boxes = NOTHING.boxes if box is None else box[None]
    neither = np.zeros(len(boxes), bool)
    return replace(sample, boxes=boxes, labels=np.full(len(boxes), label), difficult=neither, crowd=neither)


def _window(sample: Sample, boxes: np.ndarray, enough: float = np.inf) -> np.ndarray:
    """A square around the boxes, slid and then cut to lie within the image. Small ones get `enough` pixels at most."""
    limits = np.array([sample.width, sample.height])
    subject = clip(np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)]), *limits)
    size = np.minimum(max(CONTEXT * sizes(subject).max(), min(limits.max() / 5, enough)), limits)
    window = from_centres(np.clip(centres(subject), size / 2, limits - size / 2), size)
    return clip(window, *limits)


def _render(
    truth: Sample, detections: Detections, colours: list[str], window: np.ndarray, frame: tuple[int, int, int]
) -> Image.Image:
    """Scaled before it is drawn on, so that lines and labels are alike in all pictures."""
    assert truth.path is not None
    *limits, font_size = frame
    scale, origin = (limits / sizes(window)).min(), np.tile(window[:2], 2)
    size = np.maximum(sizes(window) * scale, 1).round().astype(int).tolist()
    photo = Image.fromarray(load_image(truth.path)).resize(size, box=window.tolist(), reducing_gap=2)
    detections = replace(detections, boxes=(detections.boxes - origin) * scale)
    truth = replace(truth, boxes=(truth.boxes - origin) * scale)
    if max(len(detections), sum(map(bool, truth.labels))) <= MOST_NAMED:
        return draw_detections(photo, detections, truth, colours=colours, font_size=font_size)
    nameless = replace(truth, labels=np.full(len(truth.boxes), ""))
    picture = draw_detections(photo, NOTHING, nameless, font_size=THIN_LINES)
    for box, colour in zip(detections.boxes.tolist(), colours, strict=True):
        ImageDraw.Draw(picture).rectangle(box, outline=colour, width=2)
    return picture
