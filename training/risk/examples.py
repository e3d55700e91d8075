"""The rows that an ensemble learns from, and what one of its members is asked to fit."""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.risk.features import context
from zcor.models.risk.features.events import Concepts
from zcor.models.risk.features.terms import Terms, Vocabulary, find_terms
from zcor.models.risk.features.windows import Windows, open_windows
from zcor.models.risk.study import Study
from zcor.training.cohorts.cohort import Cohort
from zcor.training.cohorts.splits import split_patients


class Examples:
    def __init__(self, cohort: Cohort, vocabulary: Vocabulary, study: Study, seed: int) -> None:
        self.cohort, self.vocabulary, self.study, self.seed = cohort, vocabulary, study, seed
        split = split_patients(cohort.histories.ids, seed)
        self.third, self.fold = split.third[cohort.rows.patient], split.fold[cohort.rows.patient]
        self._observed_since = cohort.observed_since

    def windows(self, rows: Ints | slice = slice(None), cut_to_weeks: int | None = None) -> Windows:
        patient, index_date, since, study = *self.cohort.rows[:2], self._observed_since, self.study
        if cut_to_weeks:
            since = np.maximum(since, index_date - 7 * cut_to_weeks + 1)
            study = study.model_copy(update={"lookback_weeks": cut_to_weeks})
        diagnoses, categories = self.cohort.histories.diagnoses, self.vocabulary.categories
        return open_windows(diagnoses, patient[rows], index_date[rows], since[rows], study, categories)

    @cached_property
    def terms(self) -> Terms:
        return Terms(*find_terms(self.windows(), self.vocabulary.of_row, len(self.vocabulary)))

    def other_terms(self, concepts: Concepts) -> Terms:
        patient, index_date, *_ = self.cohort.rows
        return concepts.terms(
            self.cohort.histories.others[concepts.kind], patient, index_date, self.study.lookback_days
        )

    @cached_property
    def context(self) -> dict[str, Floats]:
        """The features that say nothing of any one disease, by name."""
        cohort, matrix = self.cohort, np.empty((len(self.cohort), len(context.NAMES)), np.float32)
        patients, patient = cohort.histories.patients, cohort.rows.patient
        context.context_features(self.windows(), self.vocabulary.categories, patients, patient, matrix, 0)
        names = (*context.GENERAL_NAMES, *context.ENTRY_NAMES)
        return {name: matrix[:, context.NAMES.index(name)].astype(np.float64) for name in names}


class Task(NamedTuple):
    """A weighted logistic problem. A learner returns its member, and its out-of-fold output for every row."""

    case: Floats
    """The share of the row's weight that is a case."""
    weight: Floats
    """Zero for a row that only needs an output."""
    fold: Ints

    @classmethod
    def contrasting(cls, cases: Floats, others: Floats, fold: Ints) -> Self:
        """Log-odds that are log(cases / others) but for a constant, from what each row holds of both.

        Each side gets a mean weight of 1, so that sampled cases count in full.
        """
        cases, others = (side * np.count_nonzero(side) / max(side.sum(), 1e-12) for side in (cases, others))
        return cls(cases / np.maximum(cases + others, 1e-12), cases + others, fold)

    @classmethod
    def classifying(cls, case: Bools, weight: Floats, fold: Ints) -> Self:
        return cls.contrasting(weight * case, weight * ~case, fold)

    def loss(self, log_odds: Floats) -> float:
        return float(self.weight @ (np.logaddexp(0, log_odds) - self.case * log_odds))
