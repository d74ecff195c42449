"""An audit's page: the doubtful labels close up, likeliest first."""

from collections import Counter
from collections.abc import Sequence

from rcnn.data.dataset import Sample
from rcnn.evaluation.doubts import KINDS, Suspect
from rcnn.parallel import available_cores, ordered_map
from rcnn.report import gallery
from rcnn.report.html import render

MOST_CLOSE_UPS, MOST_CONFLICTS, MOST_COPIES = 200, 20, 3  # keep the page to some megabytes


def render_audit(
    title: str,
    samples: Sequence[Sample],
    suspects: Sequence[Suspect],
    conflicts: Sequence[Sequence[Sample]],
    notes: Sequence[str],
) -> str:
    kinds = Counter(suspect.kind for suspect in suspects)
    return render(
        "audit.html",
        title=title,
        images=len(samples),
        objects=sum(len(sample.boxes) for sample in samples),
        kinds={kind: kinds[kind] for kind in KINDS},
        suspects=len(suspects),
        close_ups=list(ordered_map(gallery.suspect, suspects[:MOST_CLOSE_UPS], available_cores())),
        conflicts=[
            list(map(gallery.labelled, copies[:MOST_COPIES])) for copies in conflicts[:MOST_CONFLICTS]
        ],
        notes=notes,
    )
