"""`Histories`: the columnar batch of whole patients that every reader yields and every kernel takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Bools, Floats, Ints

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
        offsets, rows = self.rows_of(patients)
        return Events(offsets, self.days[rows], self.codes[rows])

    def rows_of(self, patients: Ints) -> tuple[Ints, Ints]:
        """The offsets of a batch of these patients, and the rows that it takes."""
        starts = self.offsets[patients]
        lengths = self.offsets[patients + 1] - starts
        offsets = np.concatenate(([0], np.cumsum(lengths)))
        return offsets, np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])

    @staticmethod
    def concatenate(parts: Sequence["Events"]) -> "Events":
        lengths = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
        return Events(
            np.cumsum(lengths),
            np.concatenate([part.days for part in parts]),
            np.concatenate([part.codes for part in parts]),
        )


class Named(NamedTuple):
    """The events of one of the other kinds (see `zcor.models.records.kinds`)."""

    events: Events
    """Dated or not. Codes are places in `names`. Rows that share a day and code differ in their value."""
    values: Floats
    """float32, one a row, and NaN where there is none."""
    names: Sequence[str]
    """As they were written."""
    known: Bools
    """For each patient, whether the list or table was there, even if empty."""

    @staticmethod
    def unknown(patients: int) -> "Named":
        events = Events(np.zeros(patients + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.int64))
        return Named(events, np.empty(0, np.float32), (), np.zeros(patients, np.bool_))

    def take(self, patients: Ints) -> "Named":
        offsets, rows = self.events.rows_of(patients)
        events = Events(offsets, self.events.days[rows], self.events.codes[rows])
        return Named(events, self.values[rows], self.names, self.known[patients])

    @staticmethod
    def concatenate(parts: Sequence["Named"]) -> "Named":
        names, places = sorted_names([name for part in parts for name in part.names])
        starts = np.cumsum([0, *(len(part.names) for part in parts)])
        events = [
            part.events._replace(codes=places[part.events.codes + starts[i]]) for i, part in enumerate(parts)
        ]
        return Named(
            Events.concatenate(events),
            np.concatenate([part.values for part in parts]),
            names,
            np.concatenate([part.known for part in parts]),
        )


def sorted_names(names: Sequence[str]) -> tuple[list[str], Ints]:
    """The distinct names in order, and the place among them of each that was given."""
    place_of = {name: place for place, name in enumerate(sorted(set(names)))}
    return list(place_of), np.array([place_of[name] for name in names], np.int64)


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
    invalid: Mapping[int, str]
    """Why a patient cannot be scored, by place in this batch. Their other columns mean nothing."""
    simulated: bool = False
    unread: Mapping[int, str] = field(default_factory=dict)
    """The text behind each negative code (see `zcor.models.icd.cells`)."""
    others: Mapping[str, Named] = field(default_factory=dict)
    """The other kinds of event that are known for any patient of this batch."""
    attributes: Mapping[str, Sequence[str | None]] = field(default_factory=dict)
    """Text about each patient, such as their clinic, which goes to the results and is never a predictor."""

    def __len__(self) -> int:
        return len(self.ids)

    def of_kind(self, kind: str) -> Named:
        return self.others.get(kind) or Named.unknown(len(self))

    def take(self, patients: Ints) -> "Histories":
        """A batch of the given patients, who may repeat."""
        chosen = patients.tolist()
        return Histories(
            [self.ids[patient] for patient in chosen],
            self.positions[patients],
            Patients(*(column[patients] for column in self.patients)),
            self.diagnoses.take(patients),
            self.left_out.take(patients),
            {place: self.invalid[patient] for place, patient in enumerate(chosen) if patient in self.invalid},
            self.simulated,
            self.unread,
            {kind: each.take(patients) for kind, each in self.others.items() if each.known[patients].any()},
            {name: [texts[patient] for patient in chosen] for name, texts in self.attributes.items()},
        )

    @staticmethod
    def concatenate(parts: Sequence["Histories"]) -> "Histories":
        starts = np.cumsum([0, *map(len, parts)]).tolist()
        kinds = {kind: None for part in parts for kind in part.others}
        attributes = {name: None for part in parts for name in part.attributes}
        return Histories(
            [patient_id for part in parts for patient_id in part.ids],
            np.concatenate([part.positions for part in parts]),
            Patients(*map(np.concatenate, zip(*(part.patients for part in parts), strict=True))),
            Events.concatenate([part.diagnoses for part in parts]),
            Events.concatenate([part.left_out for part in parts]),
            {starts[i] + place: why for i, part in enumerate(parts) for place, why in part.invalid.items()},
            any(part.simulated for part in parts),
            {code: text for part in parts for code, text in part.unread.items()},
            {kind: Named.concatenate([part.of_kind(kind) for part in parts]) for kind in kinds},
            {
                name: [text for part in parts for text in part.attributes.get(name, [None] * len(part))]
                for name in attributes
            },
        )
