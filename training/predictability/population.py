"""The tallies of all patients as the study publishes them, with no count from 1 to 10."""

from collections import Counter, defaultdict
from datetime import date
from statistics import median
from typing import Any

import numpy as np

from zcor.models.compiled import Floats, Ints
from zcor.models.icd.hierarchy import LEVELS
from zcor.models.records.histories import EPOCH
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.predictability.survey import BIN_WIDTHS, DISTRIBUTED, MONDAY, STATUSES, Tallies
from zcor.training.reports.numbers import is_small, suppress, suppress_parts

LONGEST_GAP = 60
LOG_EDGES = np.unique(np.geomspace(1, 10**8, 81).round().astype(np.int64))
"""Bin edges for a count with a long tail: each number at first, then ten bins to a factor of ten."""


def flow(tallies: Tallies) -> dict[str, Any]:
    """What was read and what each rule removed."""
    totals, patients = tallies.totals, list(tallies.statuses().values())
    parts = ("included", "in_large_visits", "in_short_histories")
    return {
        "patients": {"read": sum(patients), **dict(zip(STATUSES, suppress_parts(patients), strict=True))},
        "visits": {"read": suppress(totals["visits"]), "large": suppress(totals["large_visits"])},
        "diagnoses": {
            "read": suppress(totals["diagnoses"]),
            **dict(zip(parts, suppress_parts([totals[part] for part in parts]), strict=True)),
        },
        "not_read": {name: suppress(totals[name]) for name in ("unusable", "after_as_of")},
    }


def descriptive(tallies: Tallies) -> dict[str, Any]:
    """The panels of Fig. 3, before any filter."""
    counts = tallies.counts
    return {
        "codes_per_visit": histogram(counts["codes_per_visit"], LOG_EDGES),
        "weekly_visits": _weekly(counts["week"]),
        "median_days_between_visits": histogram(counts["median_days_between_visits"], LOG_EDGES),
        "days_between_visits": histogram(counts["days_between_visits"], np.arange(1, LONGEST_GAP + 2)),
        "code_coverage": _coverage(counts["code"]),
        "codes_per_patient": histogram(counts["codes_per_patient"], LOG_EDGES),
    }


def distributions(tallies: Tallies) -> dict[str, Any]:
    """By level, kind and measure: the mean, its 95% interval and the histogram over patients."""
    found: dict[str, Any] = {level: defaultdict(dict) for level in LEVELS}
    for level in LEVELS:
        for name in DISTRIBUTED:
            kind, _, measure = name.split("_")
            bins = tallies.counts[name.format(level)]
            binned = histogram(bins, np.arange(min(bins, default=0), max(bins, default=0) + 2))
            binned["edges"] = [round(edge * BIN_WIDTHS[kind], 3) for edge in binned["edges"]]
            found[level][kind][measure] = _mean(tallies.moments[name.format(level)]) | binned
    return found


def histogram(counts: Counter[int], edges: Ints) -> dict[str, Any]:
    """Bin i is `edges[i] <= value < edges[i + 1]`. Neighbours are joined until none is small."""
    inside = {value: count for value, count in counts.items() if value < edges[-1]}
    fine = np.bincount(edges.searchsorted(list(inside), side="right") - 1, list(inside.values())).astype(int)
    if fine.sum() < MIN_PATIENTS:
        return {"edges": [], "counts": []}
    first = int(np.flatnonzero(fine)[0])
    cuts, held, left = [first], 0, int(fine.sum())
    for place in range(first, len(fine)):
        held, left = held + fine[place], left - fine[place]
        if not is_small(held) and not is_small(left):
            cuts.append(place + 1)
            held = 0
    return {"edges": edges[cuts].tolist(), "counts": np.add.reduceat(fine, cuts[:-1]).tolist()}


def _mean(moments: Floats) -> dict[str, float | None]:
    count, total, squares = moments.tolist()
    if count < MIN_PATIENTS:
        return dict.fromkeys(("mean", "low", "high"))
    mean = total / count
    margin = 1.96 * (max(squares / count - mean**2, 0) / (count - 1)) ** 0.5
    return {"mean": mean, "low": mean - margin, "high": mean + margin}


def _weekly(visits: Counter[int]) -> dict[str, Any]:
    """Each week's visits over the median week of its month. A week belongs to the month of its Thursday."""
    months = defaultdict(list)
    for week in sorted(visits):
        if not is_small(visits[week]):
            thursday = date.fromordinal(EPOCH + MONDAY + 7 * week + 3)
            months[thursday.year, thursday.month].append(week)
    return {
        date.fromordinal(EPOCH + MONDAY + 7 * week).isoformat(): visits[week]
        / median(visits[w] for w in weeks)
        for weeks in months.values()
        for week in weeks
    }


def _coverage(codes: Counter[int]) -> dict[str, Any]:
    """The share of all diagnoses that the commonest codes make up. No code is named."""
    cumulative = np.cumsum(sorted(codes.values(), reverse=True))
    ranks = np.append(LOG_EDGES[len(cumulative) > LOG_EDGES], len(cumulative))
    return {"codes": ranks, "share": cumulative[ranks - 1] / cumulative[-1]}
