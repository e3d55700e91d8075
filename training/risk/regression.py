"""Logistic regression on a few features and every term, penalised as far as helps out of fold."""

import math
from functools import partial

import numpy as np
from scipy.optimize import minimize

from zcor.models.compiled import Floats, Ints, kernel
from zcor.models.risk.ensemble import Linear
from zcor.models.risk.features.terms import ASPECT_COUNT, Terms
from zcor.training.cohorts.splits import FOLDS
from zcor.training.risk.examples import Task
from zcor.training.risk.threads import in_threads

PENALTIES = 3000 / 2.5 ** np.arange(8)
BEND = 0.03
"""The penalty on a term's weight is a ridge below this size and a lasso above it: many small effects are
pooled, and a few large ones are let through."""
FEATURE_PENALTY = 10.0
MAX_ITERATIONS = 60
TOLERANCE = 1e-5


def fit_regression(
    name: str, inputs: list[str], matrix: Floats, terms: Terms, term_count: int, task: Task
) -> tuple[Linear, Floats]:
    problem, fold = _Problem(matrix, terms, term_count, task), task.fold
    starts = [np.zeros(problem.size)] * FOLDS

    def without(penalty: float, k: int) -> Floats:
        return problem.solve(task.weight * (fold != k), penalty, starts[k])

    best_loss = np.inf
    for penalty in PENALTIES.tolist():
        starts = in_threads(partial(without, penalty), range(FOLDS))
        output = np.choose(fold, [problem.log_odds(weights) for weights in starts])
        if (loss := task.loss(output)) < best_loss:
            best_loss, best = loss, (penalty, np.mean(starts, axis=0), output)
        else:
            break
    penalty, start, output = best
    return Linear(name, inputs, *problem.unscaled(problem.solve(task.weight, penalty, start))), output


class _Problem:
    """Weights are one vector: the intercept, the standardised features, then each term's aspects."""

    def __init__(self, matrix: Floats, terms: Terms, term_count: int, task: Task) -> None:
        self.terms, features = terms, matrix.astype(np.float64)
        self.mean, self.std = features.mean(axis=0), np.maximum(features.std(axis=0), 1e-6)
        self.dense = np.column_stack([np.ones(len(features)), (features - self.mean) / self.std])
        self.dense_count = self.dense.shape[1]
        self.size = self.dense_count + term_count * ASPECT_COUNT
        self.case = task.case

        # With all weights zero a control's error is one half, so this gradient is half of each column's sum.
        sums = 2 * self._pass(np.zeros(self.size), task.weight, np.zeros_like(self.case))[1]
        self.centre = sums / task.weight.sum()
        self.centre[: self.dense_count] = 0
        self.prevalence = task.weight @ task.case / task.weight.sum()
        sums[: self.dense_count] = task.weight.sum()
        self.curvature = sums * (1 - np.minimum(self.centre, 0.7)) * self.prevalence * (1 - self.prevalence)

    def solve(self, row_weight: Floats, penalty: float, start: Floats) -> Floats:
        """L-BFGS on centred and scaled weights, which needs several times fewer passes."""
        features, terms = slice(1, self.dense_count), slice(self.dense_count, None)
        scale = (self.curvature + penalty) ** -0.5

        def weights_at(point: Floats) -> Floats:
            weights: Floats = point * scale
            weights[0] -= (self.centre * weights).sum()
            return weights

        def objective(point: Floats) -> tuple[float, Floats]:
            weights = weights_at(point)
            loss, gradient, _ = self._pass(weights, row_weight, self.case)
            bent = np.sqrt(1 + (weights[terms] / BEND) ** 2)
            loss += (
                penalty * BEND**2 * (bent - 1).sum() + FEATURE_PENALTY / 2 * (weights[features] ** 2).sum()
            )
            gradient -= self.centre * gradient[0]
            gradient[terms] += penalty * weights[terms] / bent
            gradient[features] += FEATURE_PENALTY * weights[features]
            return loss, gradient * scale

        point = start / scale
        point[0] += (self.centre * start).sum() / scale[0]
        options = {"maxiter": MAX_ITERATIONS, "ftol": TOLERANCE, "maxcor": 5}
        return weights_at(minimize(objective, point, jac=True, method="L-BFGS-B", options=options).x)

    def log_odds(self, weights: Floats) -> Floats:
        return self._pass(weights, np.ones(len(self.case)), self.case)[2]

    def unscaled(self, weights: Floats) -> tuple[Floats, Floats]:
        """The weights of the features with the intercept, and those of the terms."""
        raw = weights[1 : self.dense_count] / self.std
        return np.append(raw, weights[0] - raw @ self.mean), weights[self.dense_count :].reshape(
            -1, ASPECT_COUNT
        )

    def _pass(self, weights: Floats, row_weight: Floats, case: Floats) -> tuple[float, Floats, Floats]:
        return _loss(weights, self.dense, *self.terms, case, row_weight)


@kernel
def _loss(
    weights: Floats,
    dense: Floats,
    offsets: Ints,
    terms: Ints,
    values: Floats,
    case: Floats,
    row_weight: Floats,
) -> tuple[float, Floats, Floats]:
    """The log loss, its gradient and the log-odds, visiting each row once while it is in the cache."""
    loss, gradient, log_odds = 0.0, np.zeros(len(weights)), np.zeros(len(dense))
    features = dense.shape[1]
    for i in range(len(dense)):
        if row_weight[i] == 0:
            continue
        total = 0.0
        for k in range(features):
            total += weights[k] * dense[i, k]
        places = range(np.uint64(offsets[i]), np.uint64(offsets[i + 1]))
        for place in places:
            first, part = features + terms[place] * ASPECT_COUNT, 0.0
            for aspect in range(ASPECT_COUNT):
                part += weights[np.uint64(first + aspect)] * values[place, aspect]
            total += part
        log_odds[i] = total
        loss += row_weight[i] * (max(total, 0) + math.log1p(math.exp(-abs(total))) - case[i] * total)
        error = row_weight[i] * (1 / (1 + math.exp(-total)) - case[i])
        for k in range(features):
            gradient[k] += error * dense[i, k]
        for place in places:
            first = features + terms[place] * ASPECT_COUNT
            for aspect in range(ASPECT_COUNT):
                gradient[np.uint64(first + aspect)] += error * values[place, aspect]
    return loss, gradient, log_odds
