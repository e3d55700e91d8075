"""Rows in any order become `Histories`. Files and requests both come through here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Ints, kernel, step
from zcor.models.records.histories import NO_DATE, Events, Histories, Patients

MAX_EVENTS = 200_000
"""Distinct diagnoses, or prescriptions, that one patient may have."""

OLDEST_AGE = 130

FAULTS = (
    "",
    "birth_date is missing",
    "sex is missing",
    "birth_date is after as_of",
    f"birth_date is over {OLDEST_AGE} years before as_of",
    "death_date is before birth_date",
    "observation_end is before observation_start",
    f"more than {MAX_EVENTS:,} diagnoses or prescriptions",
)
_NO_BIRTH, _NO_SEX, _UNBORN, _TOO_OLD, _DEATH_FIRST, _END_FIRST, _TOO_LONG = range(1, len(FAULTS))
_SEX, _BIRTH, _START, _END, _DEATH, _AS_OF = range(len(Patients._fields))
_USABLE, _LEFT_OUT, _DRUG = _KINDS = range(3)
_KIND_COUNT = len(_KINDS)

NO_SEX = NO_DATE


class EventRows(NamedTuple):
    """Diagnosis rows, then prescription rows, each in any order and perhaps repeated."""

    patients: Ints  # int32 places in the batch
    days: Ints  # int32
    codes: Ints  # int64
    diagnoses: int
    """How many of the rows are diagnoses."""


def assemble(
    ids: list[str],
    columns: Ints,
    rows: EventRows,
    drug_names: Sequence[str],
    invalid: dict[int, str],
    first_position: int = 0,
    simulated: bool = False,
) -> Histories:
    """`columns` is int32[6, patients], in the order of `Patients`. `invalid` gains the faults found here."""
    offsets = np.zeros((_KIND_COUNT, len(ids) + 1), np.int64)
    days, codes = np.empty(len(rows.days), np.int32), np.empty(len(rows.days), np.int64)
    faults = np.zeros(len(ids), np.int64)
    usable, diagnoses, total, faulty = _assemble(columns, *rows, offsets, days, codes, faults)
    if faulty:
        for place in faults.nonzero()[0].tolist():
            invalid.setdefault(place, FAULTS[faults[place]])
    return Histories(
        ids,
        np.arange(first_position, first_position + len(ids)),
        Patients(columns[0], columns[1], columns[2], columns[3], columns[4], columns[5]),
        Events(offsets[_USABLE], days[:usable], codes[:usable]),
        Events(offsets[_LEFT_OUT], days[usable:diagnoses], codes[usable:diagnoses]),
        Events(offsets[_DRUG], days[diagnoses:total], codes[diagnoses:total]),
        drug_names,
        invalid,
        simulated,
    )


@kernel
def _assemble(
    columns: Ints,
    row_patients: Ints,
    row_days: Ints,
    row_codes: Ints,
    diagnoses: int,
    offsets: Ints,
    days: Ints,
    codes: Ints,
    faults: Ints,
) -> tuple[int, int, int, int]:
    """A counting sort by kind and patient, then a sort of each patient's rows that drops repeats."""
    for row in range(len(row_days)):
        patient = row_patients[row]
        day = _believed(row_days[row], columns[_BIRTH, patient])
        offsets[_kind(row >= diagnoses, day, row_codes[row]), patient + 1] += 1

    # Each entry becomes where its patient's rows start, and placing the rows moves it to where they end.
    start = 0
    for kind in range(_KIND_COUNT):
        for patient in range(len(faults)):
            count = offsets[kind, patient + 1]
            offsets[kind, patient + 1] = start
            start += count
    for row in range(len(row_days)):
        patient = row_patients[row]
        day = _believed(row_days[row], columns[_BIRTH, patient])
        kind = _kind(row >= diagnoses, day, row_codes[row])
        place = offsets[kind, patient + 1]
        days[place], codes[place] = day, row_codes[row]
        offsets[kind, patient + 1] = place + 1

    start = kept = 0
    for kind in range(_KIND_COUNT):
        for patient in range(len(faults)):
            end, first = offsets[kind, patient + 1], kept
            _sort(days, codes, start, end)
            for row in range(start, end):
                if kept == first or days[row] != days[kept - 1] or codes[row] != codes[kept - 1]:
                    days[kept], codes[kept] = days[row], codes[row]
                    kept += 1
            offsets[kind, patient + 1] = offsets[kind, patient] + kept - first
            if kept - first > MAX_EVENTS:
                faults[patient] = _TOO_LONG
            start = end

    faulty = 0
    for patient in range(len(faults)):
        if not faults[patient]:
            faults[patient] = _fault(columns, patient)
        faulty += faults[patient] > 0
    usable = offsets[_USABLE, -1]
    return usable, usable + offsets[_LEFT_OUT, -1], kept, faulty


@step
def _believed(day: int, birth: int) -> int:
    """A date before birth is a placeholder, such as 1900-01-01, and would stretch the history."""
    return day if day >= birth else NO_DATE


@step
def _kind(is_drug: bool, day: int, code: int) -> int:
    if is_drug:
        return _DRUG
    return _LEFT_OUT if day == NO_DATE or code < 0 else _USABLE


@step
def _sort(days: Ints, codes: Ints, start: int, end: int) -> None:
    """Shell's sort by (day, code): in place, quick to compile, and quick on short or ordered histories."""
    reach = run = 1  # How far a row can be from its place: within its visit, if the days are in order.
    for row in range(start + 1, end):
        run = run * (days[row] == days[row - 1]) + 1
        reach = max(reach, run, (end - start) * (days[row] < days[row - 1]))
    gap = 1
    while gap * 9 < reach:
        gap = gap * 3 + 1
    while gap:
        for row in range(start + gap, end):
            day, code, place = days[row], codes[row], row
            while place - gap >= start:
                other = place - gap
                if days[other] < day or (days[other] == day and codes[other] <= code):
                    break
                days[place], codes[place] = days[other], codes[other]
                place = other
            days[place], codes[place] = day, code
        gap //= 3


@step
def _fault(columns: Ints, patient: int) -> int:
    birth, death, as_of = columns[_BIRTH, patient], columns[_DEATH, patient], columns[_AS_OF, patient]
    if birth == NO_DATE:
        return _NO_BIRTH
    if columns[_SEX, patient] == NO_SEX:
        return _NO_SEX
    if birth > as_of:
        return _UNBORN
    if death == NO_DATE and as_of - birth > OLDEST_AGE * 365.25:
        return _TOO_OLD
    if NO_DATE < death < birth:
        return _DEATH_FIRST
    if NO_DATE < columns[_END, patient] < columns[_START, patient]:
        return _END_FIRST
    return 0
