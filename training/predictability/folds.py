"""Intervals and tests from the folds of a cross-validation.

Folds share training data, so the usual standard error is too small. This one is Nadeau and Bengio's, which
adds the ratio of held-out to training patients to 1 / folds.
"""

import numpy as np
from scipy.special import stdtr, stdtrit

from zcor.models.compiled import Floats

ROUNDING = 1e-9
"""A smaller difference, in bits, is the order of summation."""


def _standard_error(values: Floats) -> float:
    return float(values.std(ddof=1) * np.sqrt(1 / len(values) + 1 / (len(values) - 1)))


def estimate(values: Floats, highest: float = np.inf) -> dict[str, float]:
    """The mean and its 95% interval, for a quantity between 0 and `highest`."""
    mean, margin = float(values.mean()), stdtrit(len(values) - 1, 0.975) * _standard_error(values)
    return {"mean": mean, "low": max(mean - margin, 0), "high": min(mean + margin, highest)}


def p_value_above_zero(differences: Floats) -> float:
    """The one-sided paired t-test."""
    if differences.max() < ROUNDING:
        return 1.0
    return float(
        stdtr(len(differences) - 1, -differences.mean() / max(_standard_error(differences), ROUNDING))
    )
