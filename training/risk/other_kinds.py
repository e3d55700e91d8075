"""A member for each kind of event beside diagnoses: a regression on what the diagnoses leave unexplained."""

import numpy as np

from zcor.models.compiled import Floats, Ints
from zcor.models.records.histories import NO_DATE
from zcor.models.records.kinds import concept
from zcor.models.risk.ensemble import OtherKind
from zcor.models.risk.features.events import Concepts
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.cohorts.cohort import Cohort
from zcor.training.cohorts.splits import FOLDS
from zcor.training.risk.examples import Examples, Task
from zcor.training.risk.logistic import logistic
from zcor.training.risk.regression import fit_regression
from zcor.training.risk.sufficiency import MIN_CASES
from zcor.training.threads import in_threads

MAX_CONCEPTS = 5_000
MIN_GAIN = 2.0
"""In out-of-fold log-likelihood, with each case counted once."""
FINER = 30
"""A kind gains little beside the diagnoses, so at their tolerance its fit would stop before it began."""
NORMAL_QUARTILES = 1.349


def fit_other_kinds(examples: Examples, task: Task, diagnoses: Floats) -> list[tuple[OtherKind, Floats]]:
    """The kinds that help, with their out-of-fold outputs. `diagnoses` are the other members' log-odds."""
    cohort, beside = examples.cohort, np.column_stack([diagnoses, examples.context["log_years_observed"]])

    def fit(kind: str) -> tuple[OtherKind, Floats] | None:
        known, concepts = (
            cohort.histories.others[kind].known[cohort.rows.patient],
            find_concepts(cohort, kind),
        )
        cases = cohort.count_patients(known & (task.case > 0))
        if cases < MIN_CASES or not len(concepts):
            return None
        own, terms = task._replace(weight=task.weight * known), examples.other_terms(concepts)
        member, log_odds = fit_regression(kind, [], beside, terms, len(concepts), own, FINER)
        gain = own.loss(_without_terms(beside, own)) - own.loss(log_odds)
        if gain * cases / (own.weight @ own.case) < MIN_GAIN:
            return None
        added = log_odds - (beside @ member.weights[:-1] + member.weights[-1])
        return OtherKind(concepts, member.term_weights), added * known

    return [each for each in in_threads(fit, cohort.histories.others) if each]


def _without_terms(beside: Floats, task: Task) -> Floats:
    """Out of fold as well, or the folds' differences in `beside` would count against every kind."""
    log_odds = np.empty(len(beside))
    for fold in range(FOLDS):
        left_out = task.fold == fold
        weights = logistic(beside, task.case, task.weight * ~left_out, 1.0, np.array([1.0, 0.0]))
        log_odds[left_out] = beside[left_out] @ weights[:-1] + weights[-1]
    return log_odds


def find_concepts(cohort: Cohort, kind: str) -> Concepts:
    """Those that enough patients had by an index date for them to identify nobody."""
    (offsets, days, codes), values, names, _ = cohort.histories.others[kind]
    found, of_name = np.unique([concept(kind, name) for name in names], return_inverse=True)
    owner = np.repeat(np.arange(len(cohort.histories)), np.diff(offsets))
    read = (days != NO_DATE) & (days <= cohort.latest_index_dates[owner])
    term, owner, values = of_name[codes[read]], owner[read], values[read]

    def once_a_patient(rows: Ints) -> Ints:
        return rows[np.unique(term[rows] * len(cohort.histories) + owner[rows], return_index=True)[1]]

    patients = np.bincount(term[once_a_patient(np.arange(len(term)))], minlength=len(found)) * (found != "")
    kept = np.sort(
        np.argsort(-patients, kind="stable")[: min(np.count_nonzero(patients >= MIN_PATIENTS), MAX_CONCEPTS)]
    )
    valued = once_a_patient(np.flatnonzero(np.isfinite(values)))
    first, stop = (np.searchsorted(term[valued], kept, side) for side in ("left", "right"))
    usual = [_usual(values[valued[start:end]]) for start, end in zip(first, stop, strict=True)]
    return Concepts(kind, found[kept].tolist(), np.array(usual).reshape(-1, 2))


def _usual(values: Floats) -> tuple[float, float]:
    """The mean of the middle half and the spread, so that neither is one patient's value."""
    if len(values) < 2 * MIN_PATIENTS:
        return np.nan, np.nan
    low, high = np.quantile(values, [0.25, 0.75])
    spread = float((high - low) / NORMAL_QUARTILES or values.std())
    return (float(values[(low <= values) & (values <= high)].mean()), spread) if spread else (np.nan, np.nan)
