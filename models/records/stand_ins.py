"""Dates that stand in for a missing one or a missing part. Only the patient's own record decides."""

import re
from datetime import date
from typing import Any

import numpy as np

from zcor.models.compiled import Ints, kernel, step
from zcor.models.records.histories import NO_DATE, Patients, to_day

UNDATED = NO_DATE + 1
"""As a day of death: the patient has died, and the data does not say when."""

EARLY, LATE = to_day(date(1900, 1, 1)), to_day(date(2500, 1, 1))
_SAS_ZERO = to_day(date(1960, 1, 1))
_NEAR_DAYS = 5 * 365
_PARTIAL = re.compile(r"(1[89][0-9]{2}|2[0-4][0-9]{2})(?:[-/.]?(0[1-9]|1[0-2])|[-/]([1-9])|\.0)?")


def birth_from(text: str) -> date | None:
    """From a year, or a year and month. The middle of either is the least wrong guess."""
    if not (parts := _PARTIAL.fullmatch(text)):
        return None
    month = parts[2] or parts[3]
    return date(int(parts[1]), int(month), 15) if month else date(int(parts[1]), 7, 1)


def is_stand_in(value: date) -> bool:
    return bool(stands_in(to_day(value)))


@step
def stands_in(day: Any) -> Any:
    """Of a day or an array of days. Unix's day 0 is day -1 west of Greenwich. `NO_DATE` counts too."""
    return (day <= EARLY) | (day >= LATE) | (day == _SAS_ZERO) | (day == 0) | (day == -1)


@kernel
def real_spans(births: Ints, owners: Ints, days: Ints, today: int) -> tuple[Ints, Ints]:
    """Each patient's first and last real day. Future ones count only where all are, as in shifted data."""
    first, last = np.full(len(births), LATE, np.int32), np.full(len(births), NO_DATE, np.int32)
    latest = last.copy()
    for row in range(len(days)):
        patient, day = owners[row], days[row]
        if day >= births[patient] and not stands_in(day):
            first[patient] = min(first[patient], day)
            if day <= today + 1:  # It is tomorrow somewhere.
                last[patient] = max(last[patient], day)
            else:
                latest[patient] = max(latest[patient], day)
    return first, np.where(last == NO_DATE, latest, last)


@kernel
def blank_stand_ins(patients: Patients, owners: Ints, days: Ints, today: int) -> tuple[Ints, Ints]:
    """Make each date of the patients and their diagnoses that cannot be real `NO_DATE`, in place.

    It gives the `first` and `latest` by which `blank_days` does the same to other events.
    """
    _, births, starts, ends, deaths, as_of = patients
    first, last = real_spans(births, owners, days, today)
    latest = np.empty_like(first)
    for patient in range(len(births)):
        shifted = min(last[patient], as_of[patient]) > today + 1
        latest[patient] = LATE if shifted else max(today + 1, as_of[patient])
        if not _is_real(starts[patient], first[patient]):
            starts[patient] = NO_DATE
        # An end that has not come yet is a plan, and no evidence that anybody was observed.
        if not _is_real(ends[patient], first[patient]) or (ends[patient] > today + 1 and not shifted):
            ends[patient] = NO_DATE
        if deaths[patient] == UNDATED:
            deaths[patient] = max(last[patient], births[patient])
        elif not _is_real(deaths[patient], last[patient] if last[patient] != NO_DATE else LATE):
            deaths[patient] = NO_DATE
    blank_days(births, first, latest, owners, days)
    return first, latest


@kernel
def blank_days(births: Ints, first: Ints, latest: Ints, owners: Ints, days: Ints) -> None:
    for row in range(len(days)):
        patient = owners[row]
        if not (births[patient] <= days[row] <= latest[patient] and _is_real(days[row], first[patient])):
            days[row] = NO_DATE


@step
def _is_real(day: int, diagnosed: int) -> bool:
    """1 January 1970 is real in a record with a diagnosis from around then, or earlier."""
    return not stands_in(day) or (EARLY < day < LATE and diagnosed <= day + _NEAR_DAYS)
