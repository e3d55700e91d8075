"""The features on which trees could correct a regression. Growing them on all is slow, and no better."""

import numpy as np
from scipy.special import expit

from zcor.models.compiled import Bools, Floats, Ints, kernel
from zcor.training.cohorts.splits import FOLDS
from zcor.training.risk.examples import Task

FEWEST, MOST, CASES_PER_FEATURE = 48, 200, 18
"""More cases can show that more features matter."""
CUT_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9, 0.97)
CUT_ROWS = 2_000


def shortlist(
    features: Floats, usable: Bools, task: Task, log_odds: Floats, ridge: float, cases: int
) -> Bools:
    """[each fold and then all rows, features]: those with the best first split.

    A fold's list is drawn up without that fold, or its out-of-fold loss would flatter the trees.
    """
    some = np.sort(features[:: len(features) // CUT_ROWS + 1], axis=0)  # Missing values sort last.
    places = np.outer(CUT_QUANTILES, np.isfinite(some).sum(axis=0)).astype(np.int64)
    cuts = np.vstack([np.full_like(some[0], -np.inf), np.take_along_axis(some, places, axis=0)])

    chance = expit(log_odds)
    slopes = np.column_stack([task.case - chance, chance * (1 - chance)]) * task.weight[:, None]
    above = _sum_above(features, cuts, slopes.astype(np.float32), task.fold)
    totals = np.array([slopes[task.fold == fold].sum(axis=0) for fold in range(FOLDS)])[..., None, None]

    def score(by_fold: Floats) -> Floats:
        sums = by_fold.sum(axis=0) - np.concatenate([by_fold, np.zeros_like(by_fold[:1])])
        return np.asarray(sums[:, 0] ** 2 / (np.maximum(sums[:, 1], 0) + ridge + 1e-3))

    gain = np.where(usable, (score(above) + score(totals - above)).max(axis=1), -1)
    rank = np.argsort(np.argsort(-gain, kind="stable"))
    return np.asarray(usable & (rank < np.clip(cases // CASES_PER_FEATURE, FEWEST, MOST)))


@kernel
def _sum_above(features: Floats, cuts: Floats, slopes: Floats, fold: Ints) -> Floats:
    """[folds, slopes, cuts, features]: the sums over the rows in which the feature is above the cut."""
    sums = np.zeros((FOLDS, 2, *cuts.shape), np.float32)
    for i in range(len(features)):
        row, first, second = features[i], slopes[i, 0], slopes[i, 1]
        for k in range(len(cuts)):
            cut, firsts, seconds = cuts[k], sums[fold[i], 0, k], sums[fold[i], 1, k]
            for column in range(len(row)):
                is_above = np.float32(row[column] > cut[column])
                firsts[column] += first * is_above
                seconds[column] += second * is_above
    return sums
