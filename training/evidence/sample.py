"""The rows on which a score is judged, and the bootstrap over the patients who gave them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.reports.numbers import is_small

RESAMPLES = 400


class Estimate(NamedTuple):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    @staticmethod
    def of(draws: Floats) -> "Estimate":
        """From the figure in the sample itself, followed by the figure in each resample."""
        resampled = draws[1:][np.isfinite(draws[1:])]
        low, high = np.quantile(resampled, [0.025, 0.975]) if len(resampled) else (np.nan, np.nan)
        return Estimate(float(draws[0]), float(low), float(high))


def resample(patients: int, seed: int) -> Floats:
    """How often each patient is in each draw. Draw 0 is the sample itself."""
    random = np.random.default_rng(seed)
    copies = np.ones((1 + RESAMPLES, patients), np.uint8)
    for draw in copies[1:]:
        draw[:] = np.bincount(random.integers(patients, size=patients), minlength=patients)
    return np.ascontiguousarray(copies.T).astype(np.float32)


@dataclass(frozen=True, repr=False)
class Sample:
    """One entry a row. A patient may give several rows, and is resampled with all of them."""

    patient: Ints
    case: Bools
    weight: Floats
    copies: Floats
    """From `resample`. Samples that share it give paired draws, whose differences are draws too."""

    def take(self, rows: Bools | Ints) -> "Sample":
        return Sample(self.patient[rows], self.case[rows], self.weight[rows], self.copies)

    def patients(self, rows: Bools | Ints) -> int:
        """How many distinct patients gave these rows."""
        return int(np.count_nonzero(np.bincount(self.patient[rows])))

    def is_enough(self) -> bool:
        """Whether a figure may rest on these rows."""
        return min(self.patients(self.case), self.patients(~self.case)) >= MIN_PATIENTS

    def totals(self, group: Ints, groups: int, values: Floats | Bools | float = 1.0) -> Floats:
        """The weighted sum of `values` in each group and draw."""
        terms = (self.weight * values).astype(np.float32)
        by_patient = csr_array((terms, (group, self.patient)), shape=(groups, len(self.copies)))
        return np.asarray(by_patient @ self.copies, np.float64)

    def total(self, values: Floats | Bools | float = 1.0) -> Floats:
        return np.asarray(self.totals(np.zeros_like(self.patient), 1, values)[0])

    def mean(self, values: Floats | Bools) -> float:
        return float(np.average(values, weights=self.weight))

    def share(self, having: Bools) -> Estimate | None:
        """None if there are few patients on either side."""
        sides = self.patients(having), self.patients(~having)
        if any(map(is_small, sides)) or not any(sides):
            return None
        if all(sides):
            with np.errstate(invalid="ignore"):
                return Estimate.of(self.total(having) / self.total())
        # Resamples of none or all never vary, so this is Clopper and Pearson's interval.
        bound = 0.025 ** (1 / sum(sides))
        return Estimate(1.0, bound, 1.0) if sides[0] else Estimate(0.0, 0.0, 1 - bound)

    def safe_cuts(self, score: Floats, candidates: Floats) -> Floats:
        """Those thresholds, ascending, that leave enough cases and non-cases above, below and between them.

        A curve drawn at these alone has no step that a few patients make.
        """
        order = np.argsort(score)
        candidates = np.unique(candidates)
        kept, start = [], 0
        for cut, stop in zip(candidates, np.searchsorted(score[order], candidates), strict=True):
            if self.take(order[start:stop]).is_enough():
                kept.append(cut)
                start = stop
        return np.array(kept if self.take(order[start:]).is_enough() else kept[:-1])

    def quantiles(self, score: Floats, shares: Floats) -> Floats:
        return np.asarray(np.quantile(score, shares, weights=self.weight, method="inverted_cdf"))
