"""How many diagnoses the issued chances foretell in the time for which each patient was in view.

A chance F(H) is stated only at the horizons. Between them, -log(1 - F) grows at a rate that changes by the
factor exp(trend) a year. Age makes that rate rise and death makes it fall, so the trend is taken as 0, and
the alarm allows for any up to `TREND` either way.

A patient who leaves after c days is expected to give F(c), and one who stays to the limit w gives F(w). One
who is diagnosed or dies at t might have left later, so gives F(t) and the part of F(w) - F(t) that would have
been in view. Where nobody leaves and the horizon is reached, the sum is that of the chances themselves.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import exprel

from zcor.models.compiled import Floats, Ints
from zcor.models.records.histories import DAYS_PER_YEAR
from zcor.models.risk.study import horizon_days
from zcor.training.programme.joining import CENSORED, DIAGNOSED

TREND = 0.1
TRENDS = {"expected": 0.0, "expected_least": TREND, "expected_most": -TREND}
NEAREST_TO_CERTAIN = 1e-9


class Forecast:
    """What each row's chances at the `horizons` say of the days between them."""

    def __init__(self, rows: pl.DataFrame, horizons: Sequence[int]) -> None:
        self._knots = np.array([0, *map(horizon_days, horizons)])
        self._calendar = np.arange(self._knots[-1] + 1)
        chances = rows.select(f"probability_{years}y" for years in horizons).to_numpy().astype(float)
        cumulative = -np.log1p(-np.minimum(chances, 1 - NEAREST_TO_CERTAIN))
        self._steps = np.diff(np.maximum.accumulate(cumulative, axis=1), axis=1, prepend=0).T

        self._days, self._outcome = rows["days"].to_numpy(), rows["outcome"].to_numpy()
        self._limit = np.minimum(rows["reach"].to_numpy(), self._knots[-1])
        left = (self._outcome == CENSORED) & (self._days < self._limit)
        self._leaving_rate = left.sum() / np.minimum(self._days, self._limit).sum(dtype=np.int64)

    def chance(self, days: Ints | int, trend: float = 0.0) -> Floats:
        """Of a diagnosis within so many days of the score."""
        total = np.zeros(len(self._days))
        for step, first, length in zip(self._steps, self._knots, np.diff(self._knots), strict=False):
            elapsed = np.clip(self._calendar - first, 0, length)
            growth = elapsed * exprel(trend * elapsed / DAYS_PER_YEAR)
            total += step * (growth / growth[-1])[days]
        return np.asarray(-np.expm1(-total))

    def between(self, since: Ints | int = 0, until: Ints | None = None) -> list[pl.Series]:
        """`observed`, `at_risk` and the `TRENDS`, for the days after `since` and up to `until`."""
        stop = self._limit if until is None else np.clip(until, 0, self._limit)
        start, days = np.clip(since, 0, stop), self._days
        columns = {
            "observed": (self._outcome == DIAGNOSED) & (start < days) & (days <= stop),
            "at_risk": start < np.minimum(days, stop),
            **{name: self._in_view(stop, each) - self._in_view(start, each) for name, each in TRENDS.items()},
        }
        return [pl.Series(name, values) for name, values in columns.items()]

    def _in_view(self, days: Ints, trend: float) -> Floats:
        if not days.any():
            return np.zeros(len(days))
        seen = np.minimum(self._days, days)
        staying = (self._outcome != CENSORED) * exprel(-self._leaving_rate * self._calendar)[days - seen]
        return np.asarray((1 - staying) * self.chance(seen, trend) + staying * self.chance(days, trend))
