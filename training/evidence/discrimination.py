"""How well a score puts cases above non-cases. Every figure is weighted."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from zcor.models.compiled import Bools, Floats
from zcor.training.evidence.sample import Estimate, Sample
from zcor.training.reports.numbers import is_small

CURVE_POINTS = 20
RESAMPLED_LEVELS = 250


class _Steps(NamedTuple):
    """The weight of cases and of non-cases at or above each score, from the highest: [steps, draws]."""

    cases: Floats
    controls: Floats

    @staticmethod
    def of(sample: Sample, score: Floats, levels: Floats) -> "_Steps":
        """A step for each of the ascending `levels`, and one for each gap around them."""
        below = np.searchsorted(levels, score, "left") + np.searchsorted(levels, score, "right")
        step, steps = 2 * len(levels) + 1 - below, 2 * len(levels) + 2
        sides = (sample.case, ~sample.case)
        return _Steps(*(sample.take(rows).totals(step[rows], steps).cumsum(axis=0) for rows in sides))

    def auc(self) -> Floats:
        area = np.trapezoid(self.cases, self.controls, axis=0)
        return np.asarray(area / (self.cases[-1] * self.controls[-1]))

    def average_precision(self) -> Floats:
        precision = np.nan_to_num(self.cases / (self.cases + self.controls))
        return np.asarray((np.diff(self.cases, axis=0, prepend=0) * precision).sum(axis=0) / self.cases[-1])


class Ranking:
    """How a score orders a sample. Each figure is given for the sample itself, then for every resample.

    The first is exact. Resamples, which only supply the spread, rank on a bounded number of levels.
    """

    def __init__(self, sample: Sample, score: Floats) -> None:
        levels = np.unique(score[sample.case])
        self._exact = _Steps.of(replace(sample, copies=sample.copies[:, :1]), score, levels)
        self._drawn = _Steps.of(sample, score, levels[:: len(levels) // RESAMPLED_LEVELS + 1])

    def auc(self) -> Floats:
        return self._draws(_Steps.auc)

    def average_precision(self) -> Floats:
        return self._draws(_Steps.average_precision)

    def bands(self, points: list["Point"]) -> tuple[list[Estimate], list[Estimate]]:
        """The sensitivity and the PPV at each point's specificity, with their intervals."""
        cases, controls = self._drawn
        alarms = np.outer([1 - each.specificity for each in points], controls[-1])
        found = np.transpose(list(map(np.interp, alarms.T, controls.T, cases.T)))
        with np.errstate(invalid="ignore"):
            found[:, 0] = [each.sensitivity * cases[-1, 0] for each in points]
            return list(map(Estimate.of, found / cases[-1])), list(map(Estimate.of, found / (found + alarms)))

    def _draws(self, figure: Callable[[_Steps], Floats]) -> Floats:
        with np.errstate(invalid="ignore"):
            drawn = figure(self._drawn)
            return np.asarray(drawn - drawn[0] + figure(self._exact))


class Point(NamedTuple):
    """What flagging at one threshold does."""

    sensitivity: float
    specificity: float
    ppv: float
    npv: float
    accuracy: float
    flagged: float


def point(sample: Sample, flagged: Bools) -> Point | None:
    """None when a cell of the two-by-two table holds so few patients that the rates would count them."""
    cells = [(sample.case == case) & (flagged == flag) for case in (True, False) for flag in (True, False)]
    if any(is_small(sample.patients(cell)) for cell in cells):
        return None
    found, missed, alarms, cleared = (sample.weight[cell].sum() / sample.weight.sum() for cell in cells)
    with np.errstate(invalid="ignore"):
        return Point(
            sensitivity=found / (found + missed),
            specificity=cleared / (cleared + alarms),
            ppv=found / (found + alarms),
            npv=cleared / (cleared + missed),
            accuracy=found + cleared,
            flagged=found + alarms,
        )


def at_threshold(sample: Sample, flagged: Bools) -> dict[str, Estimate | None] | None:
    """The main rates of `point`, with their intervals."""
    if point(sample, flagged) is None:
        return None
    return {
        "flagged": sample.share(flagged),
        "sensitivity": sample.take(sample.case).share(flagged[sample.case]),
        "specificity": sample.take(~sample.case).share(~flagged[~sample.case]),
        "ppv": sample.take(flagged).share(sample.case[flagged]),
    }


def at_specificity(sample: Sample, score: Floats, specificity: float) -> Point | None:
    """At the lowest threshold that reaches this specificity in the sample."""
    controls = ~sample.case
    return point(sample, score > sample.take(controls).quantiles(score[controls], np.array(specificity)))


def curve(sample: Sample, score: Floats) -> list[Point]:
    """The ROC and precision-recall curves from the highest threshold down, in steps of many patients."""
    shares = np.linspace(0, 1, CURVE_POINTS + 1)[1:-1]
    candidates = [
        sample.take(sample.case).quantiles(score[sample.case], shares),
        sample.quantiles(score, shares),
    ]
    points = (
        point(sample, score >= cut) for cut in sample.safe_cuts(score, np.concatenate(candidates))[::-1]
    )
    return [found for found in points if found]


def mann_whitney_p(sample: Sample, score: Floats) -> float:
    """Two-sided, by the normal approximation. With equal weights and one row a patient it is the usual test.

    Otherwise each class has Kish's effective size, with all of a patient's rows counted as one.
    """
    level = np.unique(score, return_inverse=True)[1]
    shares = np.bincount(level, sample.weight) / sample.weight.sum()
    rank = (shares.cumsum() - shares / 2)[level]
    means, sizes = [], []
    for rows in (sample.case, ~sample.case):
        by_patient = np.bincount(sample.patient[rows], sample.weight[rows])
        means.append(sample.take(rows).mean(rank[rows]))
        sizes.append(by_patient.sum() ** 2 / (by_patient**2).sum())
    variance = sample.mean((rank - 0.5) ** 2) * sum(sizes) ** 2 / ((sum(sizes) - 1) * sizes[0] * sizes[1])
    return float(2 * ndtr(-abs(means[0] - means[1]) / np.sqrt(variance))) if len(shares) > 1 else 1.0
