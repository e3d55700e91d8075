"""Logistic regression on a few features and every term, penalised as far as helps out of fold."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit

from zcor.models.compiled import Floats, Ints, kernel
from zcor.models.risk.ensemble import Linear
from zcor.models.risk.features.terms import ASPECT_COUNT, EVER, Terms
from zcor.training.cohorts.splits import FOLDS
from zcor.training.risk.examples import Task
from zcor.training.risk.lanes import add_product
from zcor.training.risk.logistic import logistic

PENALTIES = 3000 / 2.5 ** np.arange(8)
BEND = 0.03
"""The penalty on a term's weight is a ridge below this size and a lasso above it: many small effects are
pooled, and a few large ones are let through."""
FEATURE_PENALTY = 10.0
MAX_ITERATIONS = 60
SETTLED_SHARE, SETTLED_LOSS = 1e-4, 1.0
"""A step that gains less than both, in each fold's loss, is the last."""


def fit_regression(
    name: str, inputs: list[str], matrix: Floats, terms: Terms, term_count: int, task: Task, finer: float = 1
) -> tuple[Linear, Floats]:
    """`finer` divides the tolerance, for terms that can add only a little to the features."""
    mean, std = matrix.mean(axis=0, dtype=float), np.maximum(matrix.std(axis=0, dtype=float), 1e-6)
    problem = _Problem((matrix - mean) / std, terms, term_count, task)
    problem.tolerance /= finer
    left_out = task.fold[:, None] == np.arange(FOLDS)
    fit, best_loss = problem.without_terms, np.inf
    for penalty in PENALTIES.tolist():
        fit, log_odds = problem.solve(task.weight[:, None] * ~left_out, penalty, fit)
        if (loss := task.loss(log_odds[left_out])) >= best_loss:
            break
        best_loss, best = loss, (penalty, fit, log_odds[left_out])
    penalty, fit, output = best
    mean_fit = _Weights(*(each.mean(axis=-2, keepdims=True) for each in fit))
    final, _ = problem.solve(np.tile(task.weight[:, None], FOLDS), penalty, mean_fit)
    raw = final.dense[0, :-1] / std
    return Linear(name, inputs, np.append(raw, final.dense[0, -1] - raw @ mean), final.terms[:, 0]), output


class _Weights(NamedTuple):
    dense: Floats
    """[folds, features and then the intercept]"""
    terms: Floats
    """[terms, folds, aspects]"""


class _Problem:
    """The folds are solved together, since a pass over the rows costs little more for all than for one.

    L-BFGS needs fewer passes in coordinates that are about independent and equally curved. So it steps
    along the principal axes of the features and of the aspects, and a step in a term takes out of the
    features what they share with it. Approximate axes will do: they do not move the optimum.
    """

    def __init__(self, features: Floats, terms: Terms, term_count: int, task: Task) -> None:
        self.dense = np.column_stack([features, np.ones(len(features))])
        self.terms, self.case = terms, task.case
        self.ridge = np.append(np.full(features.shape[1], FEATURE_PENALTY), 0)
        alone = logistic(features, task.case, task.weight, FEATURE_PENALTY, np.zeros(features.shape[1]))
        self.without_terms = _Weights(alone[None], np.zeros((term_count, 1, ASPECT_COUNT)))
        self.tolerance = min(SETTLED_SHARE, SETTLED_LOSS / task.loss(self.dense @ alone))

        chance = expit(self.dense @ alone)
        curved = self.dense * (task.weight * chance * (1 - chance))[:, None]
        curvatures, axes = np.linalg.eigh(curved.T @ self.dense + np.diag(self.ridge + 1e-6))
        self.dense_axes = (axes / np.sqrt(curvatures)).T
        present = csr_array((terms.values[:, EVER], terms.terms, terms.offsets), (len(chance), term_count))
        shared = present.T @ curved
        self.overlap = shared @ self.dense_axes.T
        """[terms, dense axes]: how far each axis can stand in for the term."""
        self.term_curvature = np.maximum(shared[:, -1] - (self.overlap**2).sum(axis=1), 0)
        some = terms.values[:: len(terms.values) // 10_000 + 1].astype(float)
        moments = some.T @ some / max(len(some), 1)
        self.usual_aspects = moments[EVER]
        self.aspect_curvature, self.aspect_axes = np.linalg.eigh(moments)

    def solve(self, row_weight: Floats, penalty: float, start: _Weights) -> tuple[_Weights, Floats]:
        """The weights, and each row's log-odds in each fold."""
        scale = (self.term_curvature[:, None, None] * self.aspect_curvature + penalty) ** -0.5
        split = FOLDS * self.dense.shape[1]
        latest: list[tuple[_Weights, Floats]] = []

        def objective(point: Floats) -> tuple[float, Floats]:
            steps = (point[split:].reshape(-1, FOLDS, ASPECT_COUNT) * scale) @ self.aspect_axes.T
            dense_steps = point[:split].reshape(FOLDS, -1) - (steps @ self.usual_aspects).T @ self.overlap
            dense, terms = start.dense + dense_steps @ self.dense_axes, start.terms + steps
            log_odds = self.dense @ dense.T
            latest[:] = [(_Weights(dense, terms), log_odds)]
            loss, errors, by_term = _loss(
                terms.astype(np.float32), *self.terms, self.case, row_weight, log_odds
            )
            bent = np.sqrt(1 + (terms / BEND) ** 2)
            loss += penalty * BEND**2 * (bent - 1).sum() + (dense**2 @ self.ridge).sum() / 2
            by_axis = (errors.T @ self.dense + dense * self.ridge) @ self.dense_axes.T
            by_step = (
                by_term + penalty * terms / bent - (self.overlap @ by_axis.T)[..., None] * self.usual_aspects
            )
            return loss, np.append(by_axis, by_step @ self.aspect_axes * scale)

        options = {"maxiter": MAX_ITERATIONS, "ftol": self.tolerance, "maxcor": 5}
        origin = np.zeros(split + len(scale) * FOLDS * ASPECT_COUNT)
        minimize(objective, origin, jac=True, method="L-BFGS-B", options=options)
        return latest[0]


@kernel
def _loss(
    weights: Floats,
    offsets: Ints,
    terms: Ints,
    values: Floats,
    case: Floats,
    row_weight: Floats,
    log_odds: Floats,
) -> tuple[float, Floats, Floats]:
    """Add the terms to `log_odds`, [rows, folds]. Gives the loss, and its slopes by those and `weights`."""
    loss, errors, gradient = 0.0, np.empty_like(log_odds), np.zeros_like(weights)
    lanes = np.empty((1, FOLDS, ASPECT_COUNT), np.float32)
    for i in range(len(case)):
        lanes[:] = 0
        for place in range(offsets[i], offsets[i + 1]):
            add_product(lanes, 0, weights, terms[np.uint64(place)], values, place)
        for fold in range(FOLDS):
            for aspect in range(ASPECT_COUNT):
                log_odds[i, fold] += lanes[0, fold, aspect]
            total = log_odds[i, fold]
            odds = math.exp(-abs(total))
            loss += row_weight[i, fold] * (max(total, 0) + math.log(1 + odds) - case[i] * total)
            errors[i, fold] = row_weight[i, fold] * ((1 if total > 0 else odds) / (1 + odds) - case[i])
            for aspect in range(ASPECT_COUNT):
                lanes[0, fold, aspect] = errors[i, fold]
        for place in range(offsets[i], offsets[i + 1]):
            add_product(gradient, terms[np.uint64(place)], lanes, 0, values, place)
    return loss, errors, gradient
