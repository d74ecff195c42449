"""`rcnn audit`"""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any

from rcnn.cli.printing import print_json, print_notes, print_table, printable
from rcnn.data.copies import conflict_notes, conflicting_copies
from rcnn.evaluation.doubts import Suspect, rank_suspects, reliability_notes
from rcnn.outputs import REPORT, check_output, write_output
from rcnn.params.loading import parse_assignments
from rcnn.pipeline.cross_validation import cross_validate
from rcnn.report.audit_page import render_audit

MOST_PRINTED = 20


def run(arguments: Namespace) -> None:
    name = arguments.dataset.resolve().name
    page = arguments.out or Path(f"{name}.audit.html")
    check_output(page, REPORT)
    crossed = cross_validate(arguments.dataset, arguments.preset, parse_assignments(arguments.set), page)
    samples, opinions, classes = crossed.samples, crossed.opinions, crossed.classes
    suspects, conflicts = rank_suspects(samples, opinions, classes), conflicting_copies(samples)
    notes = [*crossed.notes, *conflict_notes(conflicts), *reliability_notes(samples, opinions, classes)]
    write_output(page, render_audit(name, samples, suspects, conflicts, notes).encode(), REPORT)
    if arguments.json:
        print_json(
            {
                "suspects": list(map(_describe, suspects)),
                "conflicts": [[sample.id for sample in copies] for copies in conflicts],
                "images": len(samples),
                "notes": notes,
                "page": str(page),
            }
        )
        return
    print(f"Audited {len(samples):,} images, and found {len(suspects):,} suspects.")
    print_notes(notes)
    if suspects:
        rows = [
            [f"{each.sample.id}: {each.summary}", f"{each.doubt:.2f}", *(f"{edge:.0f}" for edge in each.box)]
            for each in suspects[:MOST_PRINTED]
        ]
        print_table([["likeliest first", "doubt", "x1", "y1", "x2", "y2"], *rows])
    print(f"Close-ups: {printable(page)}")


def _describe(suspect: Suspect) -> dict[str, Any]:
    suggested = suspect.suggested_box
    return {
        "image": os.path.relpath(str(suspect.sample.path)),
        "id": suspect.sample.id,
        "kind": suspect.kind,
        "box": suspect.box.astype(float).round(2).tolist(),
        "doubt": round(suspect.doubt, 4),
        "label": suspect.label,
        "suggested_label": suspect.suggested_label,
        "suggested_box": None if suggested is None else suggested.astype(float).round(2).tolist(),
    }
