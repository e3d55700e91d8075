"""Keeping a cohort to a fixed size: count every shard first, then sample each at the rates that follow."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from zcor.models.compiled import Floats, Ints
from zcor.models.records.histories import NO_DATE
from zcor.models.risk.eligibility import NEVER
from zcor.training.cohorts.cohort import Design
from zcor.training.cohorts.splits import Part

CASE_SHARE = 1 / 3
ENOUGH_OTHERS, OTHERS_PER_CASE = 30_000, 2
"""More non-cases than either would cost time and teach next to nothing."""
GOLDEN_RATIO = (5**0.5 - 1) / 2


class Request(NamedTuple):
    design: Design
    part: Part
    horizons: tuple[int, ...]
    max_rows: int
    until: int = NEVER
    """Nothing after this day is known."""
    since: int = NO_DATE
    """No index date is before this day."""
    withheld_days: int = 0
    """The data is taken to end this much sooner."""
    latest_days: int = NEVER
    """No index date is longer than this before the end."""

    def period(self, end_of_data: int) -> tuple[int, int]:
        """The first day that can be an index date, and the last day that is known."""
        last_day = min(end_of_data, self.until) - self.withheld_days
        return max(self.since, last_day - self.latest_days), last_day


class Tally(dict[str, Any]):
    """Named counts, or arrays of counts, that add up over shards."""

    def __init__(self, removed: Counter[str], **counts: Any) -> None:
        super().__init__(counts)
        self.removed = removed

    def __add__(self, other: "Tally") -> "Tally":
        removed = Counter({rule: count + other.removed[rule] for rule, count in self.removed.items()})
        return Tally(removed, **{name: count + other[name] for name, count in self.items()})


def sampling_rates(strata: Ints, max_rows: int) -> Floats:
    """The share to keep of each stratum: those of cases, then as many of non-cases."""
    horizons = len(strata) // 2
    cases = np.minimum(strata[:horizons], max_rows * CASE_SHARE / horizons)
    useful = max(ENOUGH_OTHERS, OTHERS_PER_CASE * cases.sum())
    controls = np.minimum(strata[horizons:], min(max_rows - cases.sum(), useful) / horizons)
    rates: Floats = np.concatenate([cases, controls]) / np.maximum(strata, 1)
    return rates


def spread_draws(draw: Floats, ordinal: Ints) -> Floats:
    """Uniform draws that spread evenly over a patient's index dates, so a sample reaches more patients."""
    return (draw + ordinal * GOLDEN_RATIO) % 1
