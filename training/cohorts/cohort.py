"""A cohort: weighted (patient, index date) rows, with an outcome for each horizon."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.records.histories import DAYS_PER_YEAR, Histories

Design = Literal["screening", "paper"]


class Rows(NamedTuple):
    patient: Ints
    """A place in the cohort's histories. A patient's rows are adjacent."""
    index_date: Ints
    days_to_diagnosis: Ints
    """From the index date to the first target code within follow-up, or `NEVER`."""
    outcome: Bools
    """[rows, horizons]"""
    weight: Floats
    """[rows, horizons]: how many index dates of the population the row stands for, allowing for sampling and
    censoring. Zero where the row says nothing about that horizon."""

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

    def take(self, rows: Ints | Bools) -> "Cohort":
        """Some of the rows. The histories are shared."""
        return replace(self, rows=self.rows.take(rows))

    def at(self, *horizons: int) -> "Cohort":
        """The same rows, with only these horizons."""
        columns = [self.horizons.index(years) for years in horizons]
        rows = self.rows._replace(outcome=self.rows.outcome[:, columns], weight=self.rows.weight[:, columns])
        return replace(self, horizons=horizons, rows=rows)

    def count_patients(self, rows: Bools) -> int:
        return len(np.unique(self.rows.patient[rows]))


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
