"""`Histories`: the columnar batch of whole patients that every reader yields and every kernel takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Ints

FEMALE, MALE, OTHER_SEX = 0, 1, 2
SEXES = ("F", "M")
SEX_SPELLINGS = {"f": FEMALE, "female": FEMALE, "woman": FEMALE, "m": MALE, "male": MALE, "man": MALE}
"""In lower case. Any other text is `OTHER_SEX`."""

NO_DATE = -(2**30)
"""Sorts before every real day, and leaves room for int32 subtraction."""

EPOCH = date(1970, 1, 1).toordinal()
DAYS_PER_YEAR = 365.25


def to_day(value: date | None) -> int:
    return NO_DATE if value is None else value.toordinal() - EPOCH


def to_date(day: int) -> date | None:
    return None if day == NO_DATE else date.fromordinal(day + EPOCH)


class Events(NamedTuple):
    """Patient `i` owns rows `offsets[i]:offsets[i + 1]`, which are distinct and sorted by (day, code)."""

    offsets: Ints  # int64
    days: Ints  # int32, since 1970
    codes: Ints  # int64

    def take(self, patients: Ints) -> "Events":
        starts = self.offsets[patients]
        lengths = self.offsets[patients + 1] - starts
        offsets = np.concatenate(([0], np.cumsum(lengths)))
        rows = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
        return Events(offsets, self.days[rows], self.codes[rows])

    @staticmethod
    def concatenate(parts: Sequence["Events"]) -> "Events":
        lengths = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
        return Events(
            np.cumsum(lengths),
            np.concatenate([part.days for part in parts]),
            np.concatenate([part.codes for part in parts]),
        )


class Patients(NamedTuple):
    """One int32 entry a patient in each column. Dates are days since 1970, or `NO_DATE`."""

    sex: Ints
    birth: Ints
    observation_start: Ints
    observation_end: Ints
    death: Ints
    as_of: Ints


@dataclass(slots=True, repr=False)
class Histories:
    ids: list[str]
    positions: Ints
    """Each patient's place in the input, counted from 0."""
    patients: Patients
    diagnoses: Events
    """Dated, usable codes (see `zcor.models.icd.codes`), including any after `as_of`."""
    left_out: Events
    """The other diagnosis rows: unread text has a negative code, and an undated row has `NO_DATE`."""
    drugs: Events
    """Prescriptions, dated or not. Their codes are places in `drug_names`."""
    drug_names: Sequence[str]
    invalid: Mapping[int, str]
    """Why a patient cannot be scored, by place in this batch. Their other columns mean nothing."""
    simulated: bool = False
    unread: Mapping[int, str] = field(default_factory=dict)
    """The text behind each negative code (see `zcor.models.icd.cells`)."""

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, patients: Ints) -> "Histories":
        """A batch of the given patients, who may repeat."""
        chosen = patients.tolist()
        return Histories(
            [self.ids[patient] for patient in chosen],
            self.positions[patients],
            Patients(*(column[patients] for column in self.patients)),
            self.diagnoses.take(patients),
            self.left_out.take(patients),
            self.drugs.take(patients),
            self.drug_names,
            {place: self.invalid[patient] for place, patient in enumerate(chosen) if patient in self.invalid},
            self.simulated,
            self.unread,
        )

    @staticmethod
    def concatenate(parts: Sequence["Histories"]) -> "Histories":
        starts = np.cumsum([0, *map(len, parts)]).tolist()
        drug_starts = np.cumsum([0, *(len(part.drug_names) for part in parts)])
        return Histories(
            [patient_id for part in parts for patient_id in part.ids],
            np.concatenate([part.positions for part in parts]),
            Patients(*map(np.concatenate, zip(*(part.patients for part in parts), strict=True))),
            Events.concatenate([part.diagnoses for part in parts]),
            Events.concatenate([part.left_out for part in parts]),
            Events.concatenate(
                [part.drugs._replace(codes=part.drugs.codes + drug_starts[i]) for i, part in enumerate(parts)]
            ),
            [name for part in parts for name in part.drug_names],
            {starts[i] + place: why for i, part in enumerate(parts) for place, why in part.invalid.items()},
            any(part.simulated for part in parts),
            {code: text for part in parts for code, text in part.unread.items()},
        )
