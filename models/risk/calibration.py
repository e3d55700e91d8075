"""From an ensemble's log-odds to the figures that a clinician reads."""

import math
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Floats, Ints, kernel, step
from zcor.models.records.histories import DAYS_PER_YEAR, SEXES, Patients

FIGURES = (
    "score",
    "probability",
    "probability_low",
    "probability_high",
    "reference_probability",
    "threshold_ratio",
    "percentile",
)
SCORE, PROBABILITY, LOW, HIGH, REFERENCE, THRESHOLD_RATIO, PERCENTILE = range(len(FIGURES))
FIGURE_COUNT = len(FIGURES)

PERCENTILES = np.linspace(0, 100, 201)
AGES = np.arange(111)
Z_95 = 1.959964


class Calibration(NamedTuple):
    """Every array starts [sex, horizon]. The last two are NaN at horizon 0, which has no probability."""

    threshold: Floats
    """The score above which a patient is flagged, at each of `AGES`."""
    quantiles: Floats
    """The score at each of `PERCENTILES`."""
    line: Floats
    """The intercept and slope on the log-odds scale, their variances, and their covariance.

    The first variance also holds how far one patient's risk may lie from the line.
    """
    reference: Floats
    """The probability at each of `AGES`."""

    @staticmethod
    def empty(horizons: int) -> "Calibration":
        sizes = ((len(AGES),), (len(PERCENTILES),), (5,), (len(AGES),))
        return Calibration(*(np.full((len(SEXES), horizons, *size), np.nan) for size in sizes))


@step
def _logistic(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


@step
def _percentile(quantiles: Floats, score: float) -> float:
    below = 0
    for value in quantiles:
        below += value < score
    if below == 0 or below == len(quantiles):
        return 100.0 * (below > 0)
    between = (score - quantiles[below - 1]) / (quantiles[below] - quantiles[below - 1])
    return float(100 * (below - 1 + between) / (len(quantiles) - 1))


@kernel
def interpret(
    calibration: Calibration, log_odds: Floats, patients: Patients, patient: Ints, as_of: Ints
) -> Floats:
    """The `FIGURES` for each row and horizon, NaN where the log-odds are."""
    rows, horizons = log_odds.shape
    figures = np.full((rows, horizons, FIGURE_COUNT), np.nan)
    for i in range(rows):
        if math.isnan(log_odds[i, 0]):
            continue
        sex = patients.sex[patient[i]]
        age = (as_of[i] - patients.birth[patient[i]]) / DAYS_PER_YEAR
        year = min(int(age), calibration.reference.shape[2] - 2)
        # With the extra day, a birthday does not fall just short, whatever the leap days.
        whole_years = min(int(age + 1 / DAYS_PER_YEAR), calibration.threshold.shape[2] - 1)
        for h in range(horizons):
            out, x, line = figures[i, h], log_odds[i, h], calibration.line[sex, h]
            out[SCORE] = _logistic(x)
            out[THRESHOLD_RATIO] = out[SCORE] / calibration.threshold[sex, h, whole_years]
            out[PERCENTILE] = _percentile(calibration.quantiles[sex, h], out[SCORE])

            centre = line[0] + line[1] * x
            margin = Z_95 * math.sqrt(abs(line[2] + line[3] * x * x + 2 * line[4] * x))
            out[PROBABILITY], out[LOW] = _logistic(centre), _logistic(centre - margin)
            out[HIGH] = _logistic(centre + margin)
            younger, older = calibration.reference[sex, h, year], calibration.reference[sex, h, year + 1]
            out[REFERENCE] = younger + (older - younger) * min(age - year, 1.0)
            # A longer horizon contains the shorter one, so its chance cannot be less.
            for figure in range(PROBABILITY, REFERENCE + 1):
                if h and figures[i, h - 1, figure] > out[figure]:
                    out[figure] = figures[i, h - 1, figure]
    return figures
