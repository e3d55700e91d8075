"""How the scores, and the codes that they are made from, have moved. Neither needs an outcome."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.icd.categories import CATEGORIES, CATEGORY_TITLES, categorise, category_ranges
from zcor.models.icd.codes import ROW_MASK
from zcor.models.icd.normalise import LOWEST_JUNK
from zcor.models.records.histories import DAYS_PER_YEAR, Events, to_date
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.cohorts.follow_up import FollowUp
from zcor.training.programme.periods import PERIOD, YEAR
from zcor.training.programme.small_counts import rounded, share
from zcor.training.reports.numbers import Json, is_small

DECILES = 10
MIN_SCORES = 20 * DECILES
"""Among fewer patients, chance alone gives a stability index that looks like drift."""
MOST_STRETCHES = 16
CHANGE = 1.25
"""A category has moved if its share changed by this factor, and by `STANDARD_ERRORS`."""
STANDARD_ERRORS = 3.3


class Window(NamedTuple):
    after: int
    until: int


class CodeCounts(NamedTuple):
    """By window, among the scored patients who were in view and undiagnosed for the whole of it."""

    patients: Ints
    coded_patients: Ints
    codes: Ints
    patients_with_junk: Ints
    junk: Ints
    by_category: Ints
    """Patients: [the first two windows, categories]."""

    def plus(self, other: "CodeCounts") -> "CodeCounts":
        return CodeCounts(*map(np.add, self, other))


def code_windows(first_score: int, last_day: int) -> list[Window]:
    """The year before the first score, the latest year, and then the stretches from one to the other."""
    span = last_day - first_score + YEAR
    length = YEAR // 4 * max(1, -(-span // (MOST_STRETCHES * (YEAR // 4))))
    ends = range(last_day - (span // length - 1) * length, last_day + 1, length)
    years = [Window(end - YEAR, end) for end in (first_score, last_day)]
    return years + [Window(end - length, end) for end in ends]


def count_codes(follow_up: FollowUp, among: Bools, windows: Sequence[Window]) -> CodeCounts:
    histories, earliest = follow_up.histories, min(window.after for window in windows)

    def recent(events: Events, wanted: Bools | bool) -> tuple[Ints, Ints, Ints]:
        rows = (events.days > earliest) & wanted
        patient = np.repeat(np.arange(len(histories), dtype=np.int32), np.diff(events.offsets))
        return patient[rows], events.days[rows], events.codes[rows]

    unread = histories.left_out.codes
    kinds = (
        recent(histories.diagnoses, True),
        recent(histories.left_out, (unread >= LOWEST_JUNK) & (unread < 0)),
    )
    counts, by_category = np.zeros((5, len(windows)), np.int64), []
    for place, (after, until) in enumerate(windows):
        in_view = among & (follow_up.start <= after + 1) & (follow_up.end >= until)
        # Nobody had the target's codes when scored, so new diagnoses would count as drift.
        in_view &= follow_up.exclusion > until
        rows = [(days > after) & (days <= until) for _, days, _ in kinds]
        codes, junk = (
            np.bincount(patient[own], minlength=len(histories))[in_view]
            for (patient, _, _), own in zip(kinds, rows, strict=True)
        )
        counts[:, place] = (
            len(codes),
            np.count_nonzero(codes),
            codes.sum(),
            np.count_nonzero(junk),
            junk.sum(),
        )
        if place < 2:
            has = np.zeros((len(histories), len(CATEGORIES) + 1), np.bool_)  # The last is no category.
            has[kinds[0][0][rows[0]], _categories()[kinds[0][2][rows[0]] & ROW_MASK]] = True
            by_category.append(has[in_view, :-1].sum(axis=0))
    return CodeCounts._make([*counts, np.array(by_category)])


def code_drift(counts: CodeCounts, windows: Sequence[Window]) -> Json:
    covered = counts.coded_patients >= MIN_PATIENTS
    stretches = [
        {
            "until": to_date(until),
            "codes_a_year": counts.codes[place] / counts.patients[place] * DAYS_PER_YEAR / (until - after),
            "unreadable": None
            if is_small(counts.patients_with_junk[place])
            else counts.junk[place] / (counts.junk[place] + counts.codes[place]),
        }
        for place, (after, until) in enumerate(windows)
        if place >= 2 and covered[place]
    ]
    return {"stretches": stretches, "moved": _moved(counts) if covered[:2].all() else None}


def _moved(counts: CodeCounts) -> list[Json]:
    """The categories whose share of patients changed from the year before the first score, most first."""
    moved, patients = [], counts.patients[:2]
    for category, having in zip(CATEGORIES, counts.by_category.T, strict=True):
        change = np.diff(np.log((having + 0.5) / patients))[0]
        if abs(change) > max(np.log(CHANGE), STANDARD_ERRORS * np.sqrt((1 / (having + 0.5)).sum())):
            before, latest = map(share, having, patients)
            moved.append(
                (-abs(change), {"category": CATEGORY_TITLES[category], "before": before, "latest": latest})
            )
    return [each for _, each in sorted(moved, key=lambda pair: pair[0])]


def score_drift(scores: pl.DataFrame, years: int) -> list[Json]:
    """For each period, from the first answer about each patient in it."""
    found: list[Json] = []
    edges: Floats = np.empty(0)
    first = edges
    names = [f"{figure}_{years}y" for figure in ("probability", "flagged", "percentile")]
    scores = scores.select(PERIOD, "patient", "scored", *(name for name in names if name in scores.columns))
    for period in scores[PERIOD].unique().sort():
        answers = scores.filter(pl.col(PERIOD) == period).filter(pl.col("patient").is_first_distinct())
        rows = answers.filter("scored")
        chance, many = rows[names[0]].to_numpy(), len(rows) >= MIN_SCORES
        if many and not len(first):
            edges = np.quantile(chance, np.arange(1, DECILES) / DECILES)
            first = _shares(chance, edges)
        percentile = (
            rows.get_column(names[2], default=pl.Series([], dtype=pl.Float32)).drop_nulls().to_numpy()
        )
        as_trained = _shares(percentile, np.arange(1, DECILES) * 100 / DECILES)
        found.append(
            {
                "period": period,
                "patients_rounded_up": rounded(len(answers)),
                "given_a_risk": share(len(rows), len(answers)),
                "flagged": share(int(rows[names[1]].sum()), len(rows)),
                "mean_chance": chance.mean(dtype=float) if len(rows) >= MIN_PATIENTS else None,
                "against_first": _stability(_shares(chance, edges), first) if many else None,
                "against_training": _stability(as_trained, 1 / DECILES)
                if len(percentile) >= MIN_SCORES
                else None,
            }
        )
    return found


def _shares(values: Floats, edges: Floats) -> Floats:
    """Half a patient in each bin keeps the stability index finite."""
    counts = np.bincount(np.searchsorted(edges, values, "right"), minlength=DECILES) + 0.5
    return np.asarray(counts / counts.sum())


def _stability(shares: Floats, reference: Floats | float) -> float:
    return float(((shares - reference) * np.log(shares / reference)).sum())


@cache
def _categories() -> Ints:
    return categorise(category_ranges())
