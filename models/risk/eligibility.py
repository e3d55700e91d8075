"""Whether a risk means anything for a patient on a date. Cohorts and answers go through this one check."""

from collections.abc import Callable
from enum import IntEnum
from typing import Literal, NamedTuple, get_args

import numpy as np

from zcor.models.compiled import Ints, kernel, step
from zcor.models.icd.normalise import LOWEST_JUNK
from zcor.models.icd.target_files import mentions_of
from zcor.models.records.histories import NO_DATE, SEXES, Events, Histories, Named, Patients
from zcor.models.records.kinds import DRUGS
from zcor.models.risk.study import Study

Status = Literal[
    "scored",
    "invalid",
    "deceased",
    "already_diagnosed",
    "outside_population",
    "insufficient_history",
]
STATUSES: tuple[Status, ...] = get_args(Status)

GRACE_DAYS = 90
"""How long after the end of observation a record still counts as current."""
MAX_UNUSABLE_SHARE = 0.2
NEVER = 2**30


class Reason(IntEnum):
    """Why a risk is withheld. Jobs store these numbers, so a new reason takes a new one."""

    NONE = 0
    INVALID = 1
    DECEASED = 2
    TARGET_CODE = 3
    UNDATED_TARGET_CODE = 4
    TARGET_DRUG = 5
    TOO_YOUNG = 6
    NO_MODEL_FOR_SEX = 7
    UNUSABLE_CODES = 8
    SHORT_HISTORY = 9
    OBSERVATION_ENDED = 10
    EMPTY_WINDOW = 11
    TOO_OLD = 12
    UNREAD_TARGET = 13


_STATUS = {
    Reason.NONE: "scored",
    Reason.INVALID: "invalid",
    Reason.DECEASED: "deceased",
    Reason.TARGET_CODE: "already_diagnosed",
    Reason.UNDATED_TARGET_CODE: "already_diagnosed",
    Reason.TARGET_DRUG: "already_diagnosed",
    Reason.UNREAD_TARGET: "already_diagnosed",
    Reason.TOO_YOUNG: "outside_population",
    Reason.TOO_OLD: "outside_population",
    Reason.NO_MODEL_FOR_SEX: "outside_population",
}
STATUS_OF_REASON = np.array([STATUSES.index(_STATUS.get(each, "insufficient_history")) for each in Reason])


class Checked(NamedTuple):
    """One entry for each (patient, date) asked about."""

    reason: Ints
    observed_since: Ints
    """`observation_start`, else the day of the first diagnosis."""
    blocked_by: Ints
    """The code, or the drug's place among the drugs' names, behind an `already_diagnosed` status."""
    unrecognised: Ints
    """Junk codes, up to the date or undated."""
    undated: Ints
    """Real codes without a date."""


class _Rules(NamedTuple):
    window_days: int
    min_history_days: int
    min_age: int
    max_age: int
    sex_bits: int


class Eligibility:
    def __init__(self, study: Study) -> None:
        self._target = study.target
        self._outcome = study.target.outcome_bounds()
        self._blocking = study.target.blocking_bounds()
        sex_bits = sum(1 << SEXES.index(sex) for sex in set(study.sexes))
        max_age = NEVER if study.max_age is None else study.max_age
        self._rules = _Rules(
            7 * study.window_weeks, 7 * study.min_history_weeks, study.min_age, max_age, sex_bits
        )

    def check(self, histories: Histories, patient: Ints, as_of: Ints) -> Checked:
        drugs = histories.of_kind(DRUGS)
        checked = Checked(
            *_check(
                self._rules,
                self._blocking,
                _drug_bounds(drugs, self._target.blocks_drug),
                self._unread_bounds(histories),
                histories.patients,
                histories.diagnoses,
                histories.left_out,
                drugs.events,
                patient,
                as_of,
            )
        )
        if histories.invalid:
            checked.reason[np.isin(patient, list(histories.invalid))] = Reason.INVALID
        return checked

    def onset(self, histories: Histories) -> Ints:
        """The day of each patient's first target code or drug, or `NEVER`."""
        by_drug = _first_drug(histories, self._target.matches_drug)
        return np.minimum(first_days(histories.diagnoses, self._outcome), by_drug)

    def exclusion(self, histories: Histories) -> Ints:
        """The day from which each patient gets no risk, or `NEVER`."""
        by_drug = _first_drug(histories, self._target.blocks_drug)
        by_text = first_days(histories.left_out, self._unread_bounds(histories))
        return np.minimum(first_days(histories.diagnoses, self._blocking), np.minimum(by_drug, by_text))

    def _unread_bounds(self, histories: Histories) -> Ints:
        """The unread texts that may be the target."""
        find = mentions_of(self._target).find if histories.unread else bool
        return _each(sorted(code for code, text in histories.unread.items() if find(text)))


def _first_drug(histories: Histories, matches: Callable[[str], bool]) -> Ints:
    drugs = histories.of_kind(DRUGS)
    return first_days(drugs.events, _drug_bounds(drugs, matches))


def _drug_bounds(drugs: Named, matches: Callable[[str], bool]) -> Ints:
    return _each([place for place, name in enumerate(drugs.names) if matches(name)])


def _each(codes: list[int]) -> Ints:
    return np.array([bound for code in codes for bound in (code, code + 1)], np.int64)


@step
def rows_up_to(values: Ints, first: int, stop: int, value: int) -> int:
    """The first row of sorted `values[first:stop]` that is above `value`, or `stop`."""
    while first < stop:
        middle = (first + stop) // 2
        if values[middle] <= value:
            first = middle + 1
        else:
            stop = middle
    return first


@step
def _first_within(events: Events, patient: int, bounds: Ints) -> tuple[int, int]:
    """The day and code of the patient's first event in the half-open ranges `bounds`."""
    for row in range(events.offsets[patient], events.offsets[patient + 1]):
        if rows_up_to(bounds, np.int64(0), len(bounds), events.codes[row]) % 2:  # type: ignore[arg-type]
            return events.days[row], events.codes[row]
    return NEVER, 0


@kernel
def first_days(events: Events, bounds: Ints) -> Ints:
    """For each patient, the day of their first event in `bounds`, or `NEVER`."""
    days = np.empty(len(events.offsets) - 1, np.int64)
    for patient in range(len(days)):
        days[patient] = _first_within(events, patient, bounds)[0]
    return days


@step
def _calendar(day: int) -> int:
    """The date as the number YYYYMMDD, so that whole years of age are a subtraction."""
    century, rest = divmod(4 * (day + 719_468) + 3, 146_097)  # Counted from 1 March of year 0.
    year, rest = divmod(rest | 3, 1_461)
    month, rest = divmod(5 * (rest // 4) + 2, 153)
    year += 100 * century + (month >= 10)
    return 10_000 * year + 100 * ((month + 2) % 12 + 1) + rest // 5 + 1


@kernel
def _check(
    rules: _Rules,
    blocking: Ints,
    drug_bounds: Ints,
    unread_bounds: Ints,
    patients: Patients,
    diagnoses: Events,
    left_out: Events,
    drugs: Events,
    patient_of: Ints,
    as_of: Ints,
) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    checked = np.zeros((5, len(patient_of)), np.int64)
    reasons, observed_since, blocked_by = checked[0], checked[1], checked[2]
    unrecognised, undated = checked[3], checked[4]
    code_day = code = undated_day = undated_code = drug_day = drug = text_day = text = 0
    for i in range(len(patient_of)):
        patient, day = patient_of[i], as_of[i]
        if i == 0 or patient != patient_of[i - 1]:
            code_day, code = _first_within(diagnoses, patient, blocking)
            undated_day, undated_code = _first_within(left_out, patient, blocking)
            drug_day, drug = _first_within(drugs, patient, drug_bounds)
            text_day, text = _first_within(left_out, patient, unread_bounds)

        first = diagnoses.offsets[patient]
        stop = rows_up_to(diagnoses.days, first, diagnoses.offsets[patient + 1], day + 0)
        start, end = patients.observation_start[patient], patients.observation_end[patient]
        since = start if start != NO_DATE else diagnoses.days[first] if stop > first else day + 1
        opens = max(since, day - rules.window_days + 1)
        usable = stop - rows_up_to(diagnoses.days, first, stop, opens - 1)
        # Junk cannot start a record, but junk from before the first usable code still spoils the window.
        junk_opens = max(start, day - rules.window_days + 1)
        junk = 0
        for row in range(left_out.offsets[patient], left_out.offsets[patient + 1]):
            if left_out.days[row] > day:
                break
            if left_out.codes[row] < LOWEST_JUNK:  # Words beside a code, which are no diagnosis.
                continue
            unrecognised[i] += left_out.codes[row] < 0
            undated[i] += left_out.codes[row] >= 0
            junk += left_out.days[row] >= junk_opens

        age = (_calendar(day) - _calendar(patients.birth[patient])) // 10_000
        reason = Reason.NONE
        if NO_DATE != patients.death[patient] <= day:
            reason = Reason.DECEASED
        elif code_day <= day:
            reason, blocked_by[i] = Reason.TARGET_CODE, code
        elif undated_day <= day:
            reason, blocked_by[i] = Reason.UNDATED_TARGET_CODE, undated_code
        elif drug_day <= day:
            reason, blocked_by[i] = Reason.TARGET_DRUG, drug
        elif age < rules.min_age:
            reason = Reason.TOO_YOUNG
        elif age > rules.max_age:
            reason = Reason.TOO_OLD
        elif not rules.sex_bits >> patients.sex[patient] & 1:
            reason = Reason.NO_MODEL_FOR_SEX
        elif junk > MAX_UNUSABLE_SHARE * (junk + usable):
            reason = Reason.UNUSABLE_CODES
        elif text_day <= day:
            reason, blocked_by[i] = Reason.UNREAD_TARGET, text
        elif day - since + 1 < rules.min_history_days:
            reason = Reason.SHORT_HISTORY
        elif NO_DATE != end < day - GRACE_DAYS:
            reason = Reason.OBSERVATION_ENDED
        elif usable == 0 and (start == NO_DATE or end < opens):  # A missing end is earlier too.
            reason = Reason.EMPTY_WINDOW
        reasons[i], observed_since[i] = reason.value, since
    return reasons, observed_since, blocked_by, unrecognised, undated
