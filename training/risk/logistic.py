"""Logistic regression on a handful of columns, for blending and calibration."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from zcor.models.compiled import Bools, Floats
from zcor.models.risk.features.terms import ASPECT_COUNT
from zcor.models.risk.network import Linear
from zcor.training.risk.task import Task

BLEND_PENALTY = 20.0


def logistic(
    columns: Floats, case: Bools, weight: Floats, penalty: float, prior: Floats, least: float = -np.inf
) -> Floats:
    """A coefficient for each column, at least `least` and drawn towards `prior`, then the intercept."""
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


def fit_blend(task: Task, own: list[str]) -> tuple[Linear, Floats]:
    """Non-negative weights for out-of-fold layers, starting from the sum of this horizon's `own`."""
    columns = task.matrix().astype(np.float64)
    weights = logistic(
        columns, task.case, task.weight, BLEND_PENALTY, np.isin(task.inputs, own) * 1.0, least=0
    )
    layer = Linear(task.name, task.inputs, weights, np.zeros((0, ASPECT_COUNT)))
    return layer, columns @ weights[:-1] + weights[-1]
