"""What is reported of a cell. Counts are rounded up, and a figure that rests on a few patients is None."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import gammaincinv

from zcor.models.compiled import Floats
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.evidence import fairness
from zcor.training.evidence.calibration import risk_groups
from zcor.training.evidence.discrimination import Ranking, at_threshold
from zcor.training.evidence.sample import Estimate, Sample, resample
from zcor.training.programme.cells import Cell
from zcor.training.programme.expected import TRENDS
from zcor.training.programme.joining import CLUSTERS
from zcor.training.programme.small_counts import rounded
from zcor.training.reports.numbers import Json, is_small, round_up, suppress_parts

NON_CASES_COMPARED = 30_000
"""Groups are compared on every case and about this many others, who add little to what the cases say."""

_JUDGED = ("cluster", "case", "weight", "score", "chance", "flagged", "age")


class Counts(NamedTuple):
    """Exact, for the alarm. They are not reported."""

    observed: int
    expected: float
    expected_least: float
    expected_most: float

    @staticmethod
    def of(rows: pl.DataFrame) -> "Counts":
        return Counts(*(rows[name].sum() for name in ("observed", *TRENDS)))  # type: ignore[arg-type]

    def ratio(self, error_rate: float = 0.05, any_trend: bool = False) -> Estimate:
        """Observed over expected, with the exact Poisson interval."""
        if self.expected <= 0:
            return Estimate(np.nan, np.nan, np.nan)
        least, most = sorted(self[2:]) if any_trend else (self.expected, self.expected)
        low = gammaincinv(self.observed, error_rate / 2) if self.observed else 0.0
        high = gammaincinv(self.observed + 1, 1 - error_rate / 2)
        return Estimate(self.observed / self.expected, float(low / most), float(high / least))


def figures(cell: Cell, counts: Counts) -> Json:
    rows = cell.rows
    patients = rows["patient"].filter(rows["at_risk"]).n_unique()
    shown = (
        patients >= MIN_PATIENTS
        and not is_small(counts.observed)
        and not is_small(patients - counts.observed)
    )
    found: Json = {
        "kind": cell.kind,
        "grouping": cell.grouping,
        "name": cell.name,
        "patients_rounded_up": rounded(patients),
        "observed_rounded_up": round_up(counts.observed) if shown else None,
        "expected_rounded_up": round_up(round(counts.expected)) if patients >= MIN_PATIENTS else None,
        "observed_over_expected": _coarse(counts.ratio()) if shown else None,
        "window_days": cell.window,
        **dict.fromkeys(("flagged", "auc", "sensitivity", "specificity", "ppv", "days_warned")),
    }
    if cell.window is None:
        return found
    flagged = rows["flagged"].to_numpy()
    if not any(is_small(rows["patient"].filter(side).n_unique()) for side in (flagged, ~flagged)):
        found["flagged"] = flagged.mean() if patients >= MIN_PATIENTS else None
    if len(warned := rows["days_warned"].drop_nulls()) >= MIN_PATIENTS:
        found["days_warned"] = dict(
            zip(("low", "value", "high"), np.quantile(warned, [0.25, 0.5, 0.75]), strict=True)
        )
    if rows["case"].sum() >= MIN_PATIENTS and (sample := _sample(rows := _known(rows))).is_enough():
        found["auc"] = Estimate.of(Ranking(sample, rows["score"].to_numpy()).auc())
        at = at_threshold(sample, rows["flagged"].to_numpy()) or {}
        found |= {name: at.get(name) for name in ("sensitivity", "specificity", "ppv")}
    return found


def withhold_complements(parts: Sequence[Json], counts: Sequence[Counts], whole: Counts) -> None:
    """Where cells divide the overall diagnoses among them, subtraction must not show a withheld count."""
    observed = [each.observed for each in counts]
    unlisted = max(whole.observed - sum(observed), 0)
    for part, shown in zip(parts, suppress_parts([*observed, unlisted]), strict=False):
        if shown is None:
            part.update(observed_rounded_up=None, observed_over_expected=None)


def _coarse(ratio: Estimate) -> Estimate:
    """Rounded outward, since the exact bounds would give the exact count."""
    return Estimate(ratio.value, np.floor(100 * ratio.low) / 100, np.ceil(100 * ratio.high) / 100)


def calibration_curve(cell: Cell) -> list[Json]:
    """Groups of rising chance within the cell's window, with the share who were diagnosed in it."""
    sample = _sample(rows := _known(cell.rows))
    groups = risk_groups(sample, rows["chance"].to_numpy()) if sample.is_enough() else []
    return [each._asdict() for each in groups]


def compared(groups: Sequence[Cell], tables: int) -> list[Json]:
    """For each group, the verdict of `fairness` on whether it is served worse than the others."""
    untested = {"verdict": "too_few", "gaps": [], "against_others": {}}
    if len(groups) < 2:
        return [untested] * len(groups)
    parts = [
        _known(cell.rows).with_columns(
            place=pl.lit(str(place) if cell.rows["case"].sum() >= MIN_PATIENTS else None, pl.String),
        )
        for place, cell in enumerate(groups)
    ]
    rows = pl.concat(parts)
    if not _sample(rows).is_enough():
        return [untested] * len(groups)
    rate = np.where(rows["case"], 1, min(1, NON_CASES_COMPARED / len(rows)))
    rows = rows.with_columns(pl.col("weight") / rate).filter(
        np.random.default_rng(0).random(len(rows)) < rate
    )
    scored = fairness.Scored(
        _sample(rows), *(rows[name].to_numpy() for name in ("score", "chance", "flagged", "age"))
    )
    [found] = fairness.by_group(scored, {str(groups[0].grouping): rows["place"]}, tables).values()
    by_place = {each["group"]: {key: each[key] for key in untested} for each in found}
    return [by_place.get(str(place), untested) for place in range(len(groups))]


def _known(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows whose outcome in the window is known."""
    return rows.select(_JUDGED).filter(pl.col("weight") > 0)


def _sample(rows: pl.DataFrame) -> Sample:
    return Sample(rows["cluster"].to_numpy(), rows["case"].to_numpy(), rows["weight"].to_numpy(), _copies())


@cache
def _copies() -> Floats:
    return resample(CLUSTERS, seed=0)
