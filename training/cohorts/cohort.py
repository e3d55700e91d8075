"""A cohort: weighted (patient, index date) rows, with an outcome for each horizon."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.records.histories import DAYS_PER_YEAR, NO_DATE, Histories
from zcor.models.risk.eligibility import NEVER
from zcor.training.cohorts.follow_up import observed_since

Design = Literal["screening", "paper"]

MIN_CURRENT_ROWS = 400
MIN_FOLLOWED = 100
"""Patients who must be in view for the whole of a horizon."""


class Rows(NamedTuple):
    patient: Ints
    """A place in the cohort's histories. A patient's rows are adjacent."""
    index_date: Ints
    days_to_diagnosis: Ints
    """From the index date to the first target code within follow-up, or `NEVER`."""
    days_to_competing: Ints
    """The same for death or an excluded diagnosis. Only the earlier of the two happens."""
    days_followed: Ints
    """Until either, or until the patient or the data leaves off."""
    represents: Floats
    """How many index dates of the population the row stands for, allowing for sampling."""
    outcome: Bools
    """[rows, horizons]"""
    weight: Floats
    """[rows, horizons]: `represents`, allowing for censoring too. Zero where the outcome is not known."""

    @staticmethod
    def labelled(
        patient: Ints, index_date: Ints, to_diagnosis: Ints, outcome: Bools, weight: Floats
    ) -> "Rows":
        """Rows whose outcome was chosen, not followed."""
        never, none = np.full(len(patient), NEVER), np.zeros(len(patient), np.int64)
        return Rows(patient, index_date, to_diagnosis, never, none, weight.sum(axis=1), outcome, weight)

    def take(self, rows: Ints | Bools) -> "Rows":
        return Rows._make(column[rows] for column in self)


class Consort(NamedTuple):
    """How many patients of the whole data, sampled or not, each rule removed for one horizon."""

    patients: int
    removed: Counter[str]
    """In the order that the rules apply."""
    cases: int
    controls: int
    """Patients who are a case at none of their index dates."""
    followed: int
    """Patients in view for the whole horizon."""


@dataclass(repr=False)
class Cohort:
    design: Design
    horizons: tuple[int, ...]
    histories: Histories
    """The sampled patients, whole."""
    rows: Rows
    consort: dict[int, Consort] = field(default_factory=dict)
    assumptions: list[str] = field(default_factory=list)
    """What had to be assumed of this data, and could move the probabilities."""
    last_day: int = 0
    """No follow-up reaches past this day."""

    def __len__(self) -> int:
        return len(self.rows.patient)

    @property
    def sex(self) -> Ints:
        return self.histories.patients.sex[self.rows.patient]

    @property
    def age(self) -> Floats:
        return age_on(self.rows.index_date, self.histories.patients.birth[self.rows.patient])

    @property
    def observed_since(self) -> Ints:
        return observed_since(self.histories)[self.rows.patient]

    @property
    def latest_index_dates(self) -> Ints:
        """One for each of the histories."""
        latest = np.full(len(self.histories), NO_DATE)
        np.maximum.at(latest, self.rows.patient, self.rows.index_date)
        return latest

    def take(self, rows: Ints | Bools) -> "Cohort":
        """Some of the rows. The histories are shared."""
        return replace(self, rows=self.rows.take(rows))

    def at(self, *horizons: int) -> "Cohort":
        """The same rows, with only these horizons."""
        columns = [self.horizons.index(years) for years in horizons]
        rows = self.rows._replace(outcome=self.rows.outcome[:, columns], weight=self.rows.weight[:, columns])
        return replace(self, horizons=horizons, rows=rows)

    def known(self) -> "Cohort":
        """The rows with an outcome at some horizon."""
        return self.take(self.rows.weight.sum(axis=1) > 0)

    def current_rows(self) -> Ints:
        """The rows of the data's last day, and where a sex has few of those, its latest rows before it."""
        day, sex, chosen = self.rows.index_date, self.sex, np.zeros(len(self), np.bool_)
        for each in np.unique(sex):
            chosen |= (sex == each) & (day >= np.sort(day[sex == each])[-MIN_CURRENT_ROWS:][0])
        return np.flatnonzero(chosen)

    def count_patients(self, rows: Bools) -> int:
        return len(np.unique(self.rows.patient[rows]))


Cohorts = Mapping[Design, Cohort]


def main_cohort(cohorts: Cohorts) -> Cohort:
    """Only a model of horizon 0 alone has no screening cohort."""
    return cohorts["screening"] if "screening" in cohorts else cohorts["paper"]


def age_on(day: Ints, birth: Ints) -> Floats:
    """In years. The extra day keeps a birthday from falling just short, whatever the leap days."""
    return (day - birth + 1) / DAYS_PER_YEAR


def gather(parts: Sequence[tuple[Histories, Rows]]) -> tuple[Histories, Rows]:
    """Join the samples of several shards."""
    starts = np.cumsum([0, *(len(histories) for histories, _ in parts)])
    shifted = [rows._replace(patient=rows.patient + starts[i]) for i, (_, rows) in enumerate(parts)]
    columns = map(np.concatenate, zip(*shifted, strict=True))
    return Histories.concatenate([histories for histories, _ in parts]), Rows(*columns)


def compact(histories: Histories, rows: Rows) -> tuple[Histories, Rows]:
    """Keep only the patients who have a row."""
    kept, patient = np.unique(rows.patient, return_inverse=True)
    rows = rows._replace(patient=patient, index_date=rows.index_date.astype(np.int32))
    return histories.take(kept), rows.take(np.argsort(patient, kind="stable"))
