"""Rows in any order become `Histories`. Files and requests both come through here."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Bools, Floats, Ints, kernel, step
from zcor.models.records.histories import EPOCH, NO_DATE, Events, Histories, Named, Patients, sorted_names
from zcor.models.records.numbering import Numbering
from zcor.models.records.stand_ins import EARLY, blank_days, blank_stand_ins

MAX_EVENTS = 200_000
"""Distinct events of one kind that one patient may have."""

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
    f"more than {MAX_EVENTS:,} events of one kind",
    "birth_date is a stand-in, such as 1900-01-01",
)
_NO_BIRTH, _NO_SEX, _UNBORN, _TOO_OLD, _DEATH_FIRST, _END_FIRST, _TOO_LONG, _STAND_IN = range(1, len(FAULTS))
_SEX, _BIRTH, _START, _END, _DEATH, _AS_OF = range(len(Patients._fields))
_USABLE, _LEFT_OUT = _PARTS = range(2)
_PART_COUNT = len(_PARTS)
_DAY_BITS = 22  # Enough for years 1 to 9999.
_SCATTER = 0x2545F4914F6CDD1D  # Odd, so codes stay distinct. Round values would all seek the same few slots.

NO_SEX = NO_DATE


class EventRows(NamedTuple):
    """In any order, and perhaps repeated."""

    patients: Ints  # int32 places in the batch
    days: Ints  # int32
    codes: Ints  # int64


class NamedRows(NamedTuple):
    """`Named`, with its rows in any order. Only a kind that has values gives them."""

    rows: EventRows
    values: Floats | None
    names: Sequence[str]
    known: Bools


def assemble(
    ids: list[str],
    columns: Ints,
    diagnoses: EventRows,
    others: Mapping[str, NamedRows],
    unread: Mapping[int, str],
    invalid: dict[int, str],
    today: int,
    first_position: int = 0,
    simulated: bool = False,
) -> Histories:
    """`columns` is int32[6, patients], in the order of `Patients`. `invalid` gains the faults found here."""
    patients = Patients(*columns)
    first, latest = blank_stand_ins(patients, diagnoses.patients, diagnoses.days, today)
    offsets, days, codes = _sorted(diagnoses, len(ids), sift=True)
    usable = offsets[_USABLE, -1]
    faults = _faults(columns, offsets)
    named = {}
    for kind, each in others.items():
        blank_days(patients.birth, first, latest, each.rows.patients, each.rows.days)
        named[kind] = _named(each)
        if len(each.rows.days) > MAX_EVENTS:
            faults[np.diff(named[kind].events.offsets) > MAX_EVENTS] = _TOO_LONG
    for place in faults.nonzero()[0].tolist():
        invalid.setdefault(place, FAULTS[faults[place]])
    return Histories(
        ids,
        np.arange(first_position, first_position + len(ids)),
        patients,
        Events(offsets[_USABLE], days[:usable], codes[:usable]),
        Events(offsets[_LEFT_OUT], days[usable:], codes[usable:]),
        invalid,
        simulated,
        unread,
        named,
    )


def _named(given: NamedRows) -> Named:
    """Sorted by the name's text and then the value's bits, so that the order of the input leaves no trace."""
    if not len(given.rows.days):
        return Named.unknown(len(given.known))._replace(known=given.known)
    names, places = sorted_names(given.names)
    values = np.full(1, np.nan, np.float32) if given.values is None else given.values
    bits = np.where(np.isnan(values), np.float32(np.nan), values + np.float32(0)).view(np.uint32)
    rows = given.rows._replace(codes=places[given.rows.codes] << 32 | bits)
    offsets, days, codes = _sorted(rows, len(given.known), sift=False)
    events = Events(offsets[_USABLE], days, codes >> 32)
    return Named(events, codes.astype(np.uint32).view(np.float32), names, given.known)


def _sorted(rows: EventRows, patients: int, sift: bool) -> tuple[Ints, Ints, Ints]:
    """As `_unpacked`. To `sift` is to set apart the rows that are undated or unread."""
    numbers, new_rows = Numbering().add(rows.codes * _SCATTER)
    order = rows.codes[new_rows].argsort()
    distinct, rank_bits = rows.codes[new_rows[order]], len(order).bit_length()
    keys = _packed(patients, *rows, sift, numbers, order.argsort(), rank_bits)
    keys.sort()
    return _unpacked(keys, distinct, rank_bits, patients)


@kernel
def _packed(
    size: int,
    patients: Ints,
    days: Ints,
    codes: Ints,
    sift: bool,
    numbers: Ints,
    ranks: Ints,
    bits: int,
) -> Ints:
    """Each row as one integer, which NumPy sorts quickly: its part, patient, day and the rank of its code."""
    keys = np.empty(len(days), np.int64)
    for row in range(len(days)):
        dated = days[row] != NO_DATE
        part = _LEFT_OUT if sift and not (dated and codes[row] >= 0) else _USABLE
        owner, day = part * size + patients[row], days[row] + EPOCH if dated else 0
        keys[row] = (owner << _DAY_BITS | day) << bits | ranks[numbers[row]]
    return keys


@kernel
def _unpacked(keys: Ints, distinct: Ints, bits: int, patients: int) -> tuple[Ints, Ints, Ints]:
    """The offsets of each part, and the days and codes of the sorted keys, without repeats."""
    days, codes = np.empty(len(keys), np.int32), np.empty(len(keys), np.int64)
    offsets = np.zeros((_PART_COUNT, patients + 1), np.int64)
    row = kept = 0
    for part in range(_PART_COUNT):
        first = kept
        for patient in range(patients):
            while row < len(keys) and keys[row] >> bits + _DAY_BITS == part * patients + patient:
                day = keys[row] >> bits & (1 << _DAY_BITS) - 1
                days[kept] = day - EPOCH if day else NO_DATE
                codes[kept] = distinct[keys[row] & (1 << bits) - 1]
                kept += row == 0 or keys[row] != keys[row - 1]
                row += 1
            offsets[part, patient + 1] = kept - first
    return offsets, days[:kept], codes[:kept]


@kernel
def _faults(columns: Ints, offsets: Ints) -> Ints:
    faults = np.empty(columns.shape[1], np.int64)
    for patient in range(len(faults)):
        faults[patient] = _fault(columns, patient)
        for part in range(_PART_COUNT):
            if offsets[part, patient + 1] - offsets[part, patient] > MAX_EVENTS:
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
