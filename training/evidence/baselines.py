"""The three models that a risk model has to beat. They see the patients it sees, and tune on those alone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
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
from zcor.training.threads import in_threads

BASELINES = {
    "age_sex": "Age and sex",
    "lasso": "L1 regression on codes",
    "boosted": "LightGBM on code counts",
}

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
    "feature_fraction_bynode": 0.12,  # Sampling by tree would copy the sparse rows for each.
    "max_bin": 63,
    "force_row_wise": True,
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
    histories, rows = gather(
        [(replace(each.histories, others={}), each.rows) for each in (development, judged)]
    )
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
        self.fold = split_patients(cohort.histories.ids, seed).fold[cohort.rows.patient]
        self.demographics = np.column_stack([cohort.age, cohort.sex == MALE])
        if _LEARNERS.keys() & names:
            self.counts = count_codes(cohort, (SECTION, CATEGORY, CODE)).matrix

    def risks(self, splits: Sequence[Split]) -> dict[str, Floats]:
        """The settings that are tuned in the first split serve the others too."""
        risks = {name: np.full(self.cohort.rows.weight.shape, np.nan) for name in self.names}
        settings: dict[tuple[str, int], float] = {}

        def fit(job: tuple[tuple[int, Ints, Ints], str]) -> tuple[tuple[str, int], float | None]:
            (horizon, known, judged), name = job
            log_odds, setting = self._fit(name, horizon, known, judged, settings.get((name, horizon)))
            risks[name][judged, horizon] = expit(log_odds)
            return (name, horizon), setting

        for some in (splits[:1], splits[1:]):
            jobs = list(product(_fits(self.cohort.rows, some), self.names))[::-1]  # The longest first.
            settings = {key: setting for key, setting in in_threads(fit, jobs) if setting}
        return risks

    def _fit(
        self, name: str, horizon: int, known: Ints, judged: Ints, setting: float | None
    ) -> tuple[Floats, float | None]:
        """The log-odds and the setting. With too few cases to tune on, codes add nothing to age and sex."""
        case, weight = self.cohort.rows.outcome[known, horizon], self.cohort.rows.weight[known, horizon]
        rows, weight = np.concatenate([known, judged]), weight / weight.mean()
        anchor = _age_and_sex(self.demographics[rows], case, weight)
        tuning = self.fold[known] == self.fold[known].min()
        if name not in _LEARNERS or not (_has_both(case[tuning]) and _has_both(case[~tuning])):
            return anchor[len(known) :], None
        counts = self.counts[rows][:, self._vocabulary(known)]
        task = _Task(case, weight, tuning, anchor, self.demographics[rows], counts)
        return _LEARNERS[name](task, self.seed, setting)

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


def _lasso(task: _Task, seed: int, strength: float | None) -> tuple[Floats, float]:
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

    def tune() -> float:
        learning, tuning = np.flatnonzero(~task.tuning), np.flatnonzero(task.tuning)
        losses: dict[float, float] = {}
        for tried in 0.3 * PENALTY_STEP ** np.arange(MAX_PENALTIES):
            regression = fit(learning, tried)
            if not regression.coef_[0, adjusted.shape[1] :].any():  # This is age and sex again, so go on.
                continue
            log_odds = regression.decision_function(terms[tuning])
            losses[tried] = task.weight[tuning] @ (np.logaddexp(0, log_odds) - task.case[tuning] * log_odds)
            if len(losses) >= MIN_PENALTIES and losses[tried] > 1.002 * min(losses.values()):
                break
        return min(losses, key=losses.__getitem__, default=tried)

    strength = strength or tune()
    return fit(np.arange(known), strength).decision_function(terms[known:]), strength


def _boosted(task: _Task, seed: int, trees: float | None) -> tuple[Floats, float]:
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
    if not trees:
        learning, tuning = (
            rows.subset(np.flatnonzero(task.tuning[kept] == side).tolist()) for side in (0, 1)
        )
        stop = lightgbm.early_stopping(PATIENCE, verbose=False)
        trees = lightgbm.train(settings, learning, MAX_TREES, [tuning], callbacks=[stop]).best_iteration
    booster = lightgbm.train(settings, rows, int(trees))
    return task.anchor[known:] + booster.predict(terms[known:], raw_score=True, num_threads=1), trees


_LEARNERS: dict[str, Callable[[_Task, int, float | None], tuple[Floats, float]]] = {
    "lasso": _lasso,
    "boosted": _boosted,
}
"""Each gives the judged rows' log-odds and its one setting, which it tunes unless it is given."""
