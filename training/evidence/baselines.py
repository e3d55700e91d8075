"""The three models that a risk model has to beat. They see the patients it sees, and tune on those alone."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from threading import Lock

import lightgbm
import numpy as np
from scipy.sparse import csr_array, csr_matrix, hstack
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import SplineTransformer

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.icd.hierarchy import CATEGORY, CODE, SECTION
from zcor.models.records.histories import MALE
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.cohorts.cohort import Cohort, Rows, gather
from zcor.training.cohorts.splits import FOLDS, split_patients
from zcor.training.evidence.counts import count_codes, patients_by_column

BASELINES = {
    "age_sex": "Age and sex",
    "lasso": "L1 regression on codes",
    "boosted": "LightGBM on code counts",
}

FITS_AT_ONCE = 2
MAX_CODES = 3000
PENALTY_STEP = 1.8
MIN_PENALTIES, MAX_PENALTIES = 3, 10
UNPENALISED = 20.0
"""LIBLINEAR penalises every column alike, so one that is to go free is scaled up."""
BOOSTING = {
    "objective": "binary",
    "num_leaves": 8,
    "min_data_in_leaf": 50,
    "lambda_l2": 30,
    "feature_fraction": 0.2,
    "max_bin": 63,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}
MAX_TREES = 1000
PATIENCE = 20
CONTROLS_PER_CASE = 2
MIN_CONTROLS = 20_000

_LIBLINEAR = Lock()
"""Its random numbers are global, so two fits at once would not be repeatable."""

Split = tuple[Bools, Bools]
"""The rows to fit on, and the rows to predict."""


def baseline_risks(
    development: Cohort, judged: Cohort, seed: int, names: Sequence[str] = tuple(BASELINES)
) -> dict[str, Floats]:
    """Each baseline's probabilities for the judged rows: [rows, horizons]."""
    histories, rows = gather([(cohort.histories, cohort.rows) for cohort in (development, judged)])
    learning = np.arange(len(rows.patient)) < len(development)
    both = _Patients(replace(development, histories=histories, rows=rows), seed, names)
    return {name: risks[~learning] for name, risks in both.risks([(learning, ~learning)]).items()}


def cross_validated_risks(
    cohort: Cohort, seed: int, names: Sequence[str] = tuple(BASELINES)
) -> dict[str, Floats]:
    """The same with one cohort, each patient predicted by models that were fitted without them."""
    patients = _Patients(cohort, seed, names)
    return patients.risks([(patients.fold != fold, patients.fold == fold) for fold in range(FOLDS)])


@dataclass(repr=False)
class _Task:
    """One fit. The rows to learn from come first in `anchor`, `demographics` and `counts`."""

    case: Bools
    weight: Floats
    tuning: Bools
    """The rows that choose a setting, which is then used on all."""
    anchor: Floats
    """The log-odds by age and sex."""
    demographics: Floats
    counts: csr_array


class _Patients:
    def __init__(self, cohort: Cohort, seed: int, names: Sequence[str]) -> None:
        self.cohort, self.seed, self.names = cohort, seed, names
        self.learners = {name: learn for name, learn in _LEARNERS.items() if name in names}
        self.fold = split_patients(cohort.histories.ids, seed).fold[cohort.rows.patient]
        self.demographics = np.column_stack([cohort.age, cohort.sex == MALE])
        if self.learners:
            self.counts = count_codes(cohort, (SECTION, CATEGORY, CODE)).matrix

    def risks(self, splits: Sequence[Split]) -> dict[str, Floats]:
        risks = {name: np.full(self.cohort.rows.weight.shape, np.nan) for name in self.names}
        fits = list(_fits(self.cohort.rows, splits))
        with ThreadPoolExecutor(FITS_AT_ONCE) as threads:
            for (horizon, _, judged), found in zip(
                fits, threads.map(lambda fit: self._fit(*fit), fits), strict=True
            ):
                for name, log_odds in found.items():
                    risks[name][judged, horizon] = expit(log_odds)
        return risks

    def _fit(self, horizon: int, known: Ints, judged: Ints) -> dict[str, Floats]:
        """Each baseline's log-odds. With too few cases to tune on, codes add nothing to age and sex."""
        case, weight = self.cohort.rows.outcome[known, horizon], self.cohort.rows.weight[known, horizon]
        rows, weight = np.concatenate([known, judged]), weight / weight.mean()
        anchor = _age_and_sex(self.demographics[rows], case, weight)
        log_odds = dict.fromkeys(self.names, anchor[len(known) :])
        tuning = self.fold[known] == self.fold[known].min()
        if self.learners and _has_both(case[tuning]) and _has_both(case[~tuning]):
            counts = self.counts[rows][:, self._vocabulary(known)]
            task = _Task(case, weight, tuning, anchor, self.demographics[rows], counts)
            log_odds |= {name: learn(task, self.seed) for name, learn in self.learners.items()}
        return log_odds

    def _vocabulary(self, known: Ints) -> Ints:
        """The commonest columns. Of equal ones, such as a category and its only code, one is enough."""
        counts = self.counts[known]
        patients = patients_by_column(counts, self.cohort.rows.patient[known])
        distinct = np.unique(np.random.default_rng(0).random(len(known)) @ counts, return_index=True)[1]
        common = distinct[patients[distinct] >= MIN_PATIENTS]
        return np.sort(common[np.argsort(-patients[common], kind="stable")[:MAX_CODES]])


def _fits(rows: Rows, splits: Sequence[Split]) -> Iterator[tuple[int, Ints, Ints]]:
    for horizon in range(rows.weight.shape[1]):
        for learning, judged in splits:
            known = np.flatnonzero(learning & (rows.weight[:, horizon] > 0))
            if len(known) and judged.any():
                yield horizon, known, np.flatnonzero(judged)


def _has_both(case: Bools) -> bool:
    return bool(case.any() and not case.all())


def _age_and_sex(demographics: Floats, case: Bools, weight: Floats) -> Floats:
    """Every row's log-odds from a fit to the first: a cubic spline of age, plus a line for each sex."""
    if not _has_both(case):
        return np.full(len(demographics), logit((weight @ case + 0.5) / (len(case) + 1)))
    age, male = demographics[:, :1], demographics[:, 1:]
    known = slice(len(case))
    decades = (age - age[known].mean()) / 10
    spline = SplineTransformer(n_knots=4, extrapolation="constant").fit(age[known]).transform(age)
    terms = np.hstack([spline, decades, male, male * decades])
    regression = LogisticRegression(solver="newton-cholesky").fit(terms[known], case, weight)
    return np.asarray(regression.decision_function(terms))


def _lasso(task: _Task, seed: int) -> Floats:
    """On whether each code was ever recorded. The penalty is lowered until the tuning rows stop gaining."""
    known = len(task.case)
    adjusted = np.column_stack([task.anchor, task.demographics[:, 1]])
    adjusted -= adjusted[:known].mean(axis=0)
    terms = hstack([csr_array(UNPENALISED * adjusted), task.counts.sign()], format="csr")

    def fit(rows: Ints, strength: float) -> LogisticRegression:
        regression = LogisticRegression(
            C=strength / np.sqrt(task.weight[rows] @ task.case[rows]),
            l1_ratio=1,
            solver="liblinear",
            intercept_scaling=UNPENALISED,
            tol=1e-2,
            random_state=seed % 2**32,
        )
        with _LIBLINEAR:
            return regression.fit(terms[rows], task.case[rows], task.weight[rows])

    learning, tuning = np.flatnonzero(~task.tuning), np.flatnonzero(task.tuning)
    losses: dict[float, float] = {}
    for strength in 0.3 * PENALTY_STEP ** np.arange(MAX_PENALTIES):
        regression = fit(learning, strength)
        if not regression.coef_[0, adjusted.shape[1] :].any():  # This is age and sex again, so go on.
            continue
        log_odds = regression.decision_function(terms[tuning])
        losses[strength] = task.weight[tuning] @ (np.logaddexp(0, log_odds) - task.case[tuning] * log_odds)
        if len(losses) >= MIN_PENALTIES and losses[strength] > 1.002 * min(losses.values()):
            break
    best = min(losses, key=losses.__getitem__, default=strength)
    return np.asarray(fit(np.arange(known), best).decision_function(terms[known:]))


def _boosted(task: _Task, seed: int) -> Floats:
    """Trees that start from the risk by age and sex, so that none are spent on drawing that curve."""
    known = len(task.case)
    terms = csr_matrix(hstack([csr_array(task.demographics), task.counts], dtype=np.float32))
    # More cases call for more trees. Longer steps keep their number, and so the time, in bounds.
    step = float(np.clip(np.sqrt(task.case.sum()) / 700, 0.1, 0.3))
    settings = {**BOOSTING, "learning_rate": step, "seed": seed % 2**31}
    # Most of the time would go on non-cases, whose rows half a year apart are nearly the same.
    stride = max(1, round((~task.case).sum() / max(CONTROLS_PER_CASE * task.case.sum(), MIN_CONTROLS)))
    kept = np.flatnonzero(task.case | (np.cumsum(~task.case) % stride == 0))
    weight = task.weight * np.where(task.case, 1, stride)
    rows = lightgbm.Dataset(
        terms[kept], task.case[kept], weight=weight[kept], init_score=task.anchor[kept], params=settings
    )
    learning, tuning = (rows.subset(np.flatnonzero(task.tuning[kept] == side).tolist()) for side in (0, 1))
    stop = lightgbm.early_stopping(PATIENCE, verbose=False)
    tuned = lightgbm.train(settings, learning, MAX_TREES, valid_sets=[tuning], callbacks=[stop])
    trees = lightgbm.train(settings, rows, tuned.best_iteration)
    return np.asarray(task.anchor[known:] + trees.predict(terms[known:], raw_score=True, num_threads=1))


_LEARNERS: dict[str, Callable[[_Task, int], Floats]] = {"lasso": _lasso, "boosted": _boosted}
