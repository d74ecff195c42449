"""What a study's table shows, in words that claim no more than its intervals allow."""

from itertools import combinations

import pandas as pd

from rcnn.studies.definition import StudyFile

CLEAR_MABO_GAP = 0.02  # smaller published gaps may well turn round on other images


def findings(table: pd.DataFrame, file: StudyFile) -> str:
    if file.measure == "map":
        return " ".join(_against_baseline(table, file.baseline or table.variant[0]))
    ranked = table.sort_values("mabo", ascending=False, kind="stable")
    best, worst = (f"{row.variant} ({row.mabo:.3f})" for row in (ranked.iloc[0], ranked.iloc[-1]))
    return " ".join([f"MABO is highest for {best} and lowest for {worst}.", *_against_published(table)])


def _against_baseline(table: pd.DataFrame, baseline: str) -> list[str]:
    others = table[table.variant != baseline]
    groups = {
        "Better": others[others.gain_low > 0],
        "Worse": others[others.gain_high < 0],
        "No difference that these test images can show": others[others.gain_low * others.gain_high <= 0],
    }
    sentences = [
        f"The baseline, {baseline}, has {100 * table.set_index('variant')['map'][baseline]:.1f} mAP."
    ]
    for verdict, rows in groups.items():
        if len(rows):
            gains = (
                f"{label} ({100 * gain:+.1f})" for label, gain in zip(rows.variant, rows.gain, strict=True)
            )
            sentences.append(f"{verdict}: {'; '.join(gains)}.")
    if unpaired := list(others.variant[others.gain.isna()]):
        sentences.append(f"Tested on other images, and so not compared: {'; '.join(unpaired)}.")
    return sentences


def _against_published(table: pd.DataFrame) -> list[str]:
    if "published" not in table:
        return []
    ranked = table.dropna(subset="published").sort_values("published", ascending=False)
    agreements = [
        better.mabo > worse.mabo
        for better, worse in combinations((row for _, row in ranked.iterrows()), 2)
        if round(better.published - worse.published, 6) > CLEAR_MABO_GAP
    ]
    return [
        f"Of the {len(agreements)} pairs whose published figures are over {CLEAR_MABO_GAP} apart, "
        f"{sum(agreements)} have the same order here."
    ]
