"""What an answer says in words: why a risk is withheld, and what was left out."""

from functools import cache

import numpy as np
from typing_extensions import TypedDict

from zcor.models.icd.codes import dotted
from zcor.models.icd.normalise import LOWEST_JUNK
from zcor.models.icd.target_files import mentions_of
from zcor.models.records.histories import NO_DATE, Histories, to_date
from zcor.models.records.kinds import DRUGS
from zcor.models.risk.eligibility import (
    GRACE_DAYS,
    MAX_UNUSABLE_SHARE,
    STATUS_OF_REASON,
    STATUSES,
    Checked,
    Reason,
)
from zcor.models.risk.study import Study


class Notice(TypedDict):
    code: str
    message: str


MAX_LISTED = 5

WHY_WITHHELD = {
    Reason.DECEASED: "The patient died on or before as_of.",
    Reason.TARGET_CODE: "The record already holds {blocked_by}, which this model predicts or excludes.",
    Reason.UNDATED_TARGET_CODE: "The record holds {blocked_by} without a date that can be real, so it may "
    "precede as_of.",
    Reason.UNREAD_TARGET: "An entry that could not be read, {when}, holds {blocked_by}. That may be what "
    "this model predicts or excludes.",
    Reason.TARGET_DRUG: "The record already holds a prescription for {blocked_by}.",
    Reason.TOO_YOUNG: "This model is for people aged {study.min_age} and over.",
    Reason.TOO_OLD: "This model has learnt only from people aged up to {study.max_age}.",
    Reason.NO_MODEL_FOR_SEX: "This model has been trained only for sex {sexes}.",
    Reason.UNUSABLE_CODES: f"Over {MAX_UNUSABLE_SHARE:.0%} of the window's codes are not ICD-9 or ICD-10.",
    Reason.SHORT_HISTORY: "The record covers less than the {study.min_history_weeks} weeks this model needs.",
    Reason.OBSERVATION_ENDED: f"Observation ended more than {GRACE_DAYS} days before as_of.",
    Reason.EMPTY_WINDOW: "There is no diagnosis in the last {study.window_weeks} weeks. If the patient was "
    "observed, give observation_start and observation_end.",
}


def find_notices(study: Study, histories: Histories, checked: Checked) -> dict[int, list[Notice]]:
    """The notices of each patient who has any."""
    (patients,) = (checked.reason | checked.unrecognised | checked.undated).nonzero()
    if not len(patients):
        return {}

    @cache
    def withheld(reason: int, blocked_by: int, when: str) -> Notice:
        if reason == Reason.UNREAD_TARGET:
            name = mentions_of(study.target).find(histories.unread[blocked_by])
        elif reason == Reason.TARGET_DRUG:
            name = histories.others[DRUGS].names[blocked_by]
        else:
            name = dotted(blocked_by)
        message = WHY_WITHHELD[Reason(reason)].format(
            blocked_by=name, when=when, study=study, sexes=" or ".join(study.sexes)
        )
        return {"code": STATUSES[STATUS_OF_REASON[reason]], "message": message}

    found: dict[int, list[Notice]] = {}
    columns = (checked.reason, checked.blocked_by, checked.unrecognised, checked.undated)
    rows = np.column_stack([patients, *(column[patients] for column in columns)]).tolist()
    for patient, reason, blocked_by, unrecognised, undated in rows:
        if patient in histories.invalid:
            found[patient] = [{"code": "invalid", "message": histories.invalid[patient]}]
            continue
        left_out = _left_out(histories, patient) if unrecognised or undated or blocked_by < 0 else []
        when = _dated([day for day, code in left_out if code == blocked_by][:1]) if blocked_by < 0 else ""
        notices = found[patient] = [withheld(reason, blocked_by, when)] if reason else []
        if unrecognised:
            dates = _dated([day for day, code in left_out if LOWEST_JUNK <= code < 0][:unrecognised])
            message = f"Left out {_diagnoses(unrecognised)} whose code is not ICD-9 or ICD-10, {dates}."
            notices.append({"code": "unrecognised_codes", "message": message})
        if undated:
            codes = _listed([dotted(code) for _, code in left_out if code >= 0])
            message = f"Left out {_diagnoses(undated)} without a date that can be real: {codes}."
            notices.append({"code": "undated_diagnoses", "message": message})
    return found


def _left_out(histories: Histories, patient: int) -> list[tuple[int, int]]:
    offsets, days, codes = histories.left_out
    rows = slice(offsets[patient], offsets[patient + 1])
    return list(zip(days[rows].tolist(), codes[rows].tolist(), strict=True))


def _dated(days: list[int]) -> str:
    """The latest first, so that a person can find them in the record."""
    dates = [str(to_date(day)) for day in sorted(set(days) - {NO_DATE}, reverse=True)[: MAX_LISTED + 1]]
    if not dates:
        return "undated"
    return f"dated {_listed(dates)}" + (", or undated" if NO_DATE in days else "")


def _listed(items: list[str]) -> str:
    return ", ".join(items[:MAX_LISTED]) + (" and others" if len(items) > MAX_LISTED else "")


def _diagnoses(count: int) -> str:
    return "1 diagnosis" if count == 1 else f"{count} diagnoses"
