"""A LightGBM member, with as many trees as help on out-of-fold patients."""

from functools import partial
from typing import Any

import lightgbm
import numpy as np

from zcor.models.compiled import Bools, Floats
from zcor.models.risk.ensemble import Trees
from zcor.training.cohorts.splits import FOLDS
from zcor.training.risk.examples import Task
from zcor.training.threads import in_threads

FIXED = {
    "objective": "cross_entropy",
    "deterministic": True,
    "force_col_wise": True,
    "feature_pre_filter": False,
    "bin_construct_sample_cnt": 10_000,
    "num_threads": 1,
    "verbosity": -1,
}
SIZES = (1, 3, 6, *range(10, 601, 10))
"""The numbers of trees at which the folds are compared. The first few may only add noise."""
PATIENCE = 30
"""Growing stops once this many trees have shown no gain."""


def fit_trees(
    name: str,
    inputs: list[str],
    matrix: Floats,
    task: Task,
    parameters: dict[str, Any],
    offset: Floats | None = None,
    allowed: Bools | None = None,
) -> tuple[Trees, Floats]:
    """`offset` is the log-odds that the trees add to. `allowed` is a `shortlist` of the inputs."""
    settings = {**parameters, **FIXED, "seed": parameters["seed"] % 2**31}
    fold, learning = task.fold, np.flatnonzero(task.weight)
    # Without an offset the trees' first guess is the prevalence, which LightGBM builds into the first tree.
    whole = lightgbm.Dataset(
        matrix[learning],
        task.case[learning],
        weight=task.weight[learning],
        init_score=None if offset is None else offset[learning],
        feature_name=inputs,
        params=settings,
    ).construct()
    folds = [k for k in range(FOLDS) if (fold[learning] != k).any() and (fold == k).any()]

    def start(place: int, rows: lightgbm.Dataset) -> lightgbm.Booster:
        limits = {} if allowed is None else {"feature_contri": allowed[place].astype(float).tolist()}
        return lightgbm.Booster(settings | limits, rows)

    boosters = [start(k, whole.subset(np.flatnonzero(fold[learning] != k).tolist())) for k in folds]
    held_out, final = [matrix[fold == k] for k in folds], start(FOLDS, whole)

    def grow(booster: lightgbm.Booster, trees: int) -> None:
        booster.reset_parameter({"verbosity": -1})  # LightGBM keeps its log level per thread.
        for _ in range(trees):
            booster.update()

    def advance(trees: int, place: int) -> None:
        before = boosters[place].current_iteration()
        grow(boosters[place], trees - before)
        if added := boosters[place].current_iteration() - before:
            output[fold == folds[place]] += boosters[place].predict(
                held_out[place], before, added, raw_score=True, num_threads=1
            )

    output = np.zeros(len(matrix))
    best, best_loss, best_trees = output, np.inf, 0
    for trees in SIZES:
        in_threads(partial(advance, trees), range(len(folds)))
        if (loss := task.loss(output if offset is None else offset + output)) < best_loss:
            best, best_loss, best_trees = output.copy(), loss, trees
        elif trees >= best_trees + PATIENCE:
            break
    grow(final, best_trees)
    return Trees(name, final.model_to_string()), best
