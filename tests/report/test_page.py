import base64
import io
from dataclasses import replace
from html.parser import HTMLParser
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from evaluation.cases import found, random_case, sample
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from PIL import Image

from rcnn.evaluation.average_precision import evaluate
from rcnn.evaluation.error_types import worst_false_positives, worst_misses
from rcnn.evaluation.object_sizes import ap_by_size
from rcnn.report import figures, gallery
from rcnn.report.page import render_report
from rcnn.report.results import RunResults

HOSTILE = "<script>$x$"
CLASSES = (HOSTILE, "_каша", "血小板")
PROPOSALS = [{"boxes": n, "mabo": n / (n + 50), "recall": n / (n + 20)} for n in (1, 10, 100, 2000)]
LOSSES = [{"step": step, "loss": 1 / step} for step in range(1, 300)]


def mining_rows(classes):
    return [
        {"class": name, "round": n, "images": 8 * n, "objective": n / (i + 1), "cache_size": 900 * n}
        for i, name in enumerate(classes)
        for n in (1, 2, 3)
    ]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.words = set(), [], []
        self.feed(html)
        self.text = " ".join(" ".join(self.words).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.words.append(data)

    def embedded(self, kind):
        return [
            base64.b64decode(uri.partition(",")[2])
            for uri in self.sources
            if uri.startswith(f"data:image/{kind}")
        ]

    def chart_texts(self):
        return [
            [text.strip() for text in ElementTree.fromstring(svg).itertext()] for svg in self.embedded("svg")
        ]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    photo = tmp_path_factory.mktemp("photos") / "photo.png"
    Image.new("RGB", (100, 100), "teal").save(photo)
    samples, detections = random_case(0, classes=CLASSES)
    return RunResults(
        title=f"title {HOSTILE}",
        synthetic=True,
        classes=(*CLASSES, "unseen"),
        samples=[replace(s, path=photo, id=f'"{HOSTILE}{s.id}') for s in samples],
        detections=detections,
        detections_without_bbox=[replace(d, boxes=d.boxes + 2) for d in detections],
        iou=0.5,
        metrics={
            "map": 0.123,
            "map_without_bbox": 0.234,
            "map_all_points": 0.345,
            "coco_ap": 0.456,
            "proposals": {"mabo": 0.567, "recall": 0.678, "boxes": 1999.7},
        },
        proposal_curve=PROPOSALS,
        mining=mining_rows(CLASSES),
        losses=LOSSES,
        params={"bbox": {"lambda": 1000, "deep": {"k": [50, None]}}, "seed": 7},
        provenance={"data": {"source": HOSTILE}},
        notes=[f"note {HOSTILE}"],
    )


@pytest.fixture(scope="module")
def html(run):
    return render_report(run)


def test_shows_the_metrics_notes_and_settings(run, html):
    text = Page(html).text
    for part in ("12.3 %", "23.4 without", "34.5 on all", "45.6 %", "MABO 56.7", "67.8 %", "2,000 boxes"):
        assert part in text
    for part in ("lambda 1000", "deep.k [50, null]", "seed 7", f"data.source {HOSTILE}", "aside): unseen"):
        assert part in text
    result = evaluate(run.samples, run.detections, run.classes)
    for name, curve in result.curves.items():
        assert f"{name} {curve.objects} {len(curve.precision)} {100 * curve.ap:.1f}" in text


def test_is_self_contained_and_the_same_every_time(run, html):
    page = Page(html)
    assert all(source.startswith(("data:", "#")) for source in page.sources)
    photos = [Image.open(io.BytesIO(data)) for data in page.embedded("jpeg")]
    assert len(photos) == 6 + 6 + len(run.samples)
    assert render_report(run) == html


def test_names_stay_text(html):
    page = Page(html)
    assert "script" not in page.tags
    assert f"title {HOSTILE}" in page.text and f"note {HOSTILE}" in page.text
    assert sum(set(CLASSES) <= set(texts) for texts in page.chart_texts()) == 4


def test_every_chart_of_generated_scenes_says_so(html):
    assert ["Synthetic scenes" in texts for texts in Page(html).chart_texts()] == [True] * 7


@pytest.mark.parametrize("with_photos", [True, False])
def test_a_run_that_found_nothing_and_logged_nothing(run, with_photos):
    samples = [s if with_photos else replace(s, path=None) for s in run.samples[:1]]
    nothing = {"detections": [found()], "detections_without_bbox": [found()], "mining": [], "losses": []}
    page = Page(render_report(replace(run, samples=samples, synthetic=False, **nothing)))
    assert "AP is 0" in page.text and "95% interval 0.0 to 0.0" in page.text
    assert "Synthetic" not in page.text + str(page.chart_texts())
    assert (len(page.embedded("svg")), bool(page.embedded("jpeg"))) == (5, with_photos)


def test_shows_each_class_at_the_threshold_and_who_chose_it(run):
    a, b = (0, 0, 9, 9), (20, 20, 29, 29)
    rows = [found(("cat", a, 0.9), ("cat", b, 0.9), ("dog", b, 0.01))]
    small = replace(
        run, samples=[sample(("cat", a), ("dog", b))], classes=("cat", "dog"), mining=[], losses=[]
    )
    text = Page(render_report(replace(small, detections=rows, detections_without_bbox=rows))).text
    assert "cat 1 2 50.0 100.0 66.7 1.00 dog 1 0 - 0.0 0.0 1.00 All classes 2 2 50.0 50.0 50.0 2.00" in text
    assert "These same test images chose" in text and "Missed 1 cat 1 2 dog 1 No object" in text


@pytest.mark.parametrize("size", [(1200, 900), (2000, 21), (333, 37)])
def test_a_close_up_shows_its_object(tmp_path, size):
    width, height = size
    box = (width - 20, height - 20, width, height)
    photo = Image.new("RGB", size, "blue")
    photo.paste("red", box)
    photo.save(tmp_path / "a.png")
    truth = sample(("x", box), width=width, height=height, path=tmp_path / "a.png")
    (missed,) = worst_misses(evaluate([truth], [found()], ["x"]), 1)
    assert (np.array(gallery.miss(truth, missed).image) == (255, 0, 0)).all(axis=2).any()


def test_a_duplicate_is_captioned_as_one(run):
    truth = sample(("cat", (0, 0, 20, 20)), path=run.samples[0].path)
    rows = [("cat", (0, 0, 20, height), height) for height in (20, 18, 5)]
    errors = worst_false_positives(evaluate([truth], [found(*rows)], ["cat"]), 2)
    assert [gallery.false_positive(truth, error).title for error in errors] == ["duplicate", "localisation"]


def test_the_drawn_curve_encloses_the_all_point_ap():
    result = evaluate(*random_case(0, classes=["cat"]), ["cat"])
    recall, precision = figures.pr_curves(result, result).axes[0].lines[0].get_xydata()[:-1].T
    assert np.trapezoid(precision, recall) == pytest.approx(result.map_all_points)


@pytest.mark.parametrize("count", [1, 3, 20, 80])
def test_no_text_overlaps_or_is_cut_off(count, monkeypatch):
    classes = [f"Hammerhead shark, juvenile, number {i}" for i in range(count)]
    result = evaluate(*random_case(0, images=20 + count, classes=classes), classes)
    drawn, draw = [], Text.draw
    monkeypatch.setattr(Text, "draw", lambda text, renderer: (drawn.append(text), draw(text, renderer)))
    for figure in (
        figures.ap_by_class(result.ap, result.ap, synthetic=True),
        figures.error_types(result, synthetic=True),
        figures.pr_curves(result, result, synthetic=True),
        figures.ap_by_size(ap_by_size(result), synthetic=True),
        figures.proposal_curve(PROPOSALS, synthetic=True),
        figures.mining_progress(mining_rows(classes), synthetic=True),
        figures.finetune_loss(LOSSES, synthetic=True),
    ):
        drawn.clear()
        FigureCanvasAgg(figure).draw()
        texts = [(t.get_text(), t.get_window_extent()) for t in drawn if t.get_visible() and t.get_text()]
        assert all(axes.get_xlabel() for axes in figure.axes) and len(texts) > 5
        assert [text for text, box in texts if figure.bbox.count_contains(box.corners()) < 4] == []
        assert [(a, b) for (a, first), (b, second) in combinations(texts, 2) if first.overlaps(second)] == []
