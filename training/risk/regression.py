"""Logistic regression on a few features and every term, penalised as far as helps out of fold."""

import math
from functools import partial

import numpy as np
from scipy.optimize import minimize

from zcor.models.compiled import Floats, Ints, kernel
from zcor.models.risk.features.context import AGE_KNOTS
from zcor.models.risk.features.terms import ASPECT_COUNT
from zcor.models.risk.network import Linear
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.cohorts.splits import FOLDS
from zcor.training.risk.task import Task
from zcor.training.risk.threads import in_threads

PENALTIES = 3000 / 2.5 ** np.arange(8)
BEND = 0.03
"""The penalty on a term's weight is a ridge below this size and a lasso above it: many small effects are
pooled, and a few large ones are let through."""
FEATURE_PENALTY = 10.0
MIN_YEARS_PAST_KNOT = 3
MAX_ITERATIONS = 60
TOLERANCE = 1e-5


def fit_regression(task: Task) -> tuple[Linear, Floats]:
    problem, fold = _Problem(task), task.fold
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
    return problem.layer(problem.solve(task.weight, penalty, start)), output


def _unreached_knots(task: Task) -> list[str]:
    """A slope fitted to the first months past a knot is noise, which older patients would get multiplied."""
    cohort = task.examples.cohort.take(task.rows[task.weight > 0])
    return [
        f"years_over.{knot}"
        for knot in AGE_KNOTS
        if cohort.count_patients(cohort.age >= knot + MIN_YEARS_PAST_KNOT) < MIN_PATIENTS
    ]


class _Problem:
    """Weights are one vector: the intercept, the standardised features, then each term's aspects."""

    def __init__(self, task: Task) -> None:
        self.task, self.terms = task, task.examples.terms
        features = task.matrix().astype(np.float64)
        self.mean, self.std = features.mean(axis=0), np.maximum(features.std(axis=0), 1e-6)
        self.std[np.isin(task.inputs, _unreached_knots(task))] = np.inf  # Which holds their weights at zero.
        self.dense = np.column_stack([np.ones(len(features)), (features - self.mean) / self.std])
        self.dense_count = self.dense.shape[1]
        self.size = self.dense_count + len(task.examples.vocabulary) * ASPECT_COUNT
        self.case = task.case.astype(np.float64)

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

    def layer(self, weights: Floats) -> Linear:
        raw = weights[1 : self.dense_count] / self.std
        term_weights = weights[self.dense_count :].reshape(-1, ASPECT_COUNT)
        return Linear(
            self.task.name, self.task.inputs, np.append(raw, weights[0] - raw @ self.mean), term_weights
        )

    def _pass(self, weights: Floats, row_weight: Floats, case: Floats) -> tuple[float, Floats, Floats]:
        return _loss(weights, self.dense, *self.terms, self.task.rows, case, row_weight)


@kernel
def _loss(
    weights: Floats,
    dense: Floats,
    offsets: Ints,
    terms: Ints,
    values: Floats,
    rows: Ints,
    case: Floats,
    row_weight: Floats,
) -> tuple[float, Floats, Floats]:
    """The log loss, its gradient and the log-odds, visiting each row once while it is in the cache."""
    loss, gradient, log_odds = 0.0, np.zeros(len(weights)), np.zeros(len(rows))
    features = dense.shape[1]
    for i in range(len(rows)):
        if row_weight[i] == 0:
            continue
        total = 0.0
        for k in range(features):
            total += weights[k] * dense[i, k]
        places = range(np.uint64(offsets[rows[i]]), np.uint64(offsets[rows[i] + 1]))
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
