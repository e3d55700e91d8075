"""Rows in any order become `Histories`. Files and requests both come through here."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Ints, kernel, step
from zcor.models.records.histories import EPOCH, NO_DATE, Events, Histories, Patients
from zcor.models.records.numbering import Numbering
from zcor.models.records.stand_ins import EARLY, blank_stand_ins

MAX_EVENTS = 200_000
"""Distinct diagnoses, or prescriptions, that one patient may have."""

OLDEST_AGE = 130
_LIKELY_AGE = 110

FAULTS = (
    "",
    "birth_date is missing",
    "sex is missing",
    "birth_date is after as_of",
    f"birth_date is over {OLDEST_AGE} years before as_of",
    "death_date is before birth_date",
    "observation_end is before observation_start",
    f"more than {MAX_EVENTS:,} diagnoses or prescriptions",
    "birth_date is a stand-in, such as 1900-01-01",
)
_NO_BIRTH, _NO_SEX, _UNBORN, _TOO_OLD, _DEATH_FIRST, _END_FIRST, _TOO_LONG, _STAND_IN = range(1, len(FAULTS))
_SEX, _BIRTH, _START, _END, _DEATH, _AS_OF = range(len(Patients._fields))
_USABLE, _LEFT_OUT, _DRUG = _KINDS = range(3)
_KIND_COUNT = len(_KINDS)
_DAY_BITS = 22  # Enough for years 1 to 9999.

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
    unread: Mapping[int, str],
    invalid: dict[int, str],
    today: int,
    first_position: int = 0,
    simulated: bool = False,
) -> Histories:
    """`columns` is int32[6, patients], in the order of `Patients`. `invalid` gains the faults found here."""
    patients = Patients(*columns)
    blank_stand_ins(patients, rows.patients, rows.days, rows.diagnoses, today)
    numbers, new_rows = Numbering().add(rows.codes)
    order = rows.codes[new_rows].argsort()
    distinct, rank_bits = rows.codes[new_rows[order]], len(order).bit_length()
    keys = _packed(len(ids), *rows, numbers, order.argsort(), rank_bits)
    keys.sort()
    offsets, days, codes = _unpacked(keys, distinct, rank_bits, len(ids))
    usable, diagnoses = offsets[_USABLE, -1], offsets[_USABLE, -1] + offsets[_LEFT_OUT, -1]
    faults = _faults(columns, offsets)
    for place in faults.nonzero()[0].tolist():
        invalid.setdefault(place, FAULTS[faults[place]])
    return Histories(
        ids,
        np.arange(first_position, first_position + len(ids)),
        patients,
        Events(offsets[_USABLE], days[:usable], codes[:usable]),
        Events(offsets[_LEFT_OUT], days[usable:diagnoses], codes[usable:diagnoses]),
        Events(offsets[_DRUG], days[diagnoses:], codes[diagnoses:]),
        drug_names,
        invalid,
        simulated,
        unread,
    )


@kernel
def _packed(
    size: int,
    patients: Ints,
    days: Ints,
    codes: Ints,
    diagnoses: int,
    numbers: Ints,
    ranks: Ints,
    bits: int,
) -> Ints:
    """Each row as one integer, which NumPy sorts quickly: its kind, patient, day and the rank of its code."""
    keys = np.empty(len(days), np.int64)
    for row in range(len(days)):
        dated = days[row] != NO_DATE
        kind = _DRUG if row >= diagnoses else _USABLE if dated and codes[row] >= 0 else _LEFT_OUT
        owner, day = kind * size + patients[row], days[row] + EPOCH if dated else 0
        keys[row] = (owner << _DAY_BITS | day) << bits | ranks[numbers[row]]
    return keys


@kernel
def _unpacked(keys: Ints, distinct: Ints, bits: int, patients: int) -> tuple[Ints, Ints, Ints]:
    """The offsets of each kind, and the days and codes of the sorted keys, without repeats."""
    days, codes = np.empty(len(keys), np.int32), np.empty(len(keys), np.int64)
    offsets = np.zeros((_KIND_COUNT, patients + 1), np.int64)
    row = kept = 0
    for kind in range(_KIND_COUNT):
        first = kept
        for patient in range(patients):
            while row < len(keys) and keys[row] >> bits + _DAY_BITS == kind * patients + patient:
                day = keys[row] >> bits & (1 << _DAY_BITS) - 1
                days[kept] = day - EPOCH if day else NO_DATE
                codes[kept] = distinct[keys[row] & (1 << bits) - 1]
                kept += row == 0 or keys[row] != keys[row - 1]
                row += 1
            offsets[kind, patient + 1] = kept - first
    return offsets, days[:kept], codes[:kept]


@kernel
def _faults(columns: Ints, offsets: Ints) -> Ints:
    faults = np.empty(columns.shape[1], np.int64)
    for patient in range(len(faults)):
        faults[patient] = _fault(columns, patient)
        for kind in range(_KIND_COUNT):
            if offsets[kind, patient + 1] - offsets[kind, patient] > MAX_EVENTS:
                faults[patient] = _TOO_LONG
    return faults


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
    if EARLY - 2 <= birth <= EARLY and (as_of if death == NO_DATE else death) - birth > _LIKELY_AGE * 365.25:
        return _STAND_IN
    if NO_DATE < death < birth:
        return _DEATH_FIRST
    if NO_DATE < columns[_END, patient] < columns[_START, patient]:
        return _END_FIRST
    return 0
