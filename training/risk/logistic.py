"""Logistic regression on a handful of columns, for blending and calibration."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from zcor.models.compiled import Bools, Floats


def logistic(
    columns: Floats,
    case: Bools | Floats,
    weight: Floats,
    penalty: float,
    prior: Floats,
    least: float = -np.inf,
) -> Floats:
    """A coefficient for each column, at least `least` and drawn towards `prior`, then the intercept."""
    if not weight @ case:  # As in the first year of a long horizon, in a small cohort.
        return np.append(prior, -np.log(2 * len(case)))
    weight = weight * np.count_nonzero(case) / (weight @ case)  # The cases set how much evidence there is.
    mean = weight @ columns / weight.sum()
    design = np.column_stack([columns - mean, np.ones(len(columns))])

    def objective(coefficients: Floats) -> tuple[float, Floats]:
        log_odds, pull = design @ coefficients, np.append(coefficients[:-1] - prior, 0)
        loss = weight @ (np.logaddexp(0, log_odds) - case * log_odds) + penalty / 2 * pull @ pull
        return loss, (weight * (expit(log_odds) - case)) @ design + penalty * pull

    bounds = [(least, np.inf)] * len(prior) + [(-np.inf, np.inf)]
    start = np.append(prior, np.log(weight @ case / weight.sum()))
    fitted: Floats = minimize(objective, start, jac=True, bounds=bounds, options={"ftol": 1e-13}).x
    fitted[-1] -= fitted[:-1] @ mean
    return fitted
