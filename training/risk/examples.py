"""The rows that one network learns from, with their features."""

from functools import cached_property

import numpy as np

from zcor.models.compiled import Floats, Ints
from zcor.models.risk.features.extractor import NAMES, plain_features
from zcor.models.risk.features.terms import Terms, Vocabulary, find_terms
from zcor.models.risk.features.windows import Windows, open_windows
from zcor.training.cohorts.cohort import Cohort
from zcor.training.cohorts.follow_up import observed_since
from zcor.training.cohorts.splits import split_patients


class Examples:
    def __init__(
        self, cohort: Cohort, vocabulary: Vocabulary, window_weeks: int, seed: int, layers: list[str]
    ) -> None:
        self.cohort, self.vocabulary, self.window_weeks = cohort, vocabulary, window_weeks
        patient = cohort.rows.patient
        split = split_patients(cohort.histories.ids, seed)
        self.third, self.fold = split.third[patient], split.fold[patient]
        self._observed_since = observed_since(cohort.histories)[patient]
        self._all = self.windows(np.arange(len(cohort)))
        self.features: Floats = plain_features(
            self._all, vocabulary.categories, cohort.histories.patients, patient, len(layers)
        )
        """As `Network.run` lays them out. Fitting fills in the rest."""
        self._columns = {name: column for column, name in enumerate((*NAMES, *layers))}

    def columns(self, names: list[str]) -> Ints:
        return np.array([self._columns[name] for name in names])

    def windows(self, rows: Ints) -> Windows:
        cohort = self.cohort
        return open_windows(
            cohort.histories.diagnoses,
            cohort.rows.patient[rows],
            cohort.rows.index_date[rows],
            self._observed_since[rows],
            self.window_weeks,
            self.vocabulary.categories,
        )

    @cached_property
    def terms(self) -> Terms:
        return Terms(*find_terms(self._all, self.vocabulary.of_row, len(self.vocabulary)))
