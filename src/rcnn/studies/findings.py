"""What a study's table shows, in words that claim no more than its intervals allow."""

from itertools import combinations

import pandas as pd

from rcnn.studies.definition import StudyFile

CLEAR_MABO_GAP = 0.02  # smaller published gaps may well turn round on other images


def findings(table: pd.DataFrame, file: StudyFile) -> str:
    # With one run each, the luck of their seeds would be taken for an effect.
    reseeded = table.variant.isin(file.reseeded())
    compared = table[~reseeded]
    sentences = _against_baseline(compared, file) if "gain" in table else [_extremes(compared)]
    if reseeded.any():
        sentences.append(
            f"Run with other seeds, and so not compared: {'; '.join(table.variant[reseeded])}. "
            "Write `seeds: 5` in the study to measure their spread."
        )
    if file.measure == "mabo":
        sentences += _against_published(compared)
    return " ".join(sentences)


def _extremes(table: pd.DataFrame) -> str:
    """For a table of MABO without intervals."""
    ranked = table.sort_values("mabo", ascending=False, kind="stable")
    best, worst = (f"{row.variant} ({row.mabo:.3f})" for row in (ranked.iloc[0], ranked.iloc[-1]))
    if table.mabo.nunique() == 1:
        return f"MABO is {table.mabo.iloc[0]:.3f}."
    return f"MABO is highest for {best} and lowest for {worst}."


def _against_baseline(table: pd.DataFrame, file: StudyFile) -> list[str]:
    def shown(fraction: float, sign: str = "") -> str:
        return f"{100 * fraction:{sign}.1f}" if file.measure == "map" else f"{fraction:{sign}.3f}"

    baseline = file.baseline or table.variant.iloc[0]
    own, others = table.set_index("variant").loc[baseline], table[table.variant != baseline]
    score, evidence = (
        f"{shown(own[file.measure])} {'mAP' if file.measure == 'map' else 'MABO'}",
        "test images",
    )
    if "seeds" in table:
        score += f": the mean of {own.seeds} seeds, with a standard deviation of {shown(own[f'{file.measure}_sd'])}"
        evidence += " and seeds"
    groups = {
        "Better": others[others.gain_low > 0],
        "Worse": others[others.gain_high < 0],
        f"No difference that these {evidence} can show": others[others.gain_low * others.gain_high <= 0],
    }
    sentences = [f"The baseline, {baseline}, has {score}."]
    for verdict, rows in groups.items():
        if len(rows):
            gains = (
                f"{label} ({shown(gain, '+')})" for label, gain in zip(rows.variant, rows.gain, strict=True)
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
