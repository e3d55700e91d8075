"""What an answer says in words: why a risk is withheld, and what was left out."""

from functools import cache

import numpy as np
from typing_extensions import TypedDict

from zcor.models.icd.codes import dotted
from zcor.models.records.histories import Histories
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


WHY_WITHHELD = {
    Reason.DECEASED: "The patient died on or before as_of.",
    Reason.TARGET_CODE: "The record already holds {blocked_by}, which this model predicts or excludes.",
    Reason.UNDATED_TARGET_CODE: "The record holds {blocked_by} without a date, so it may precede as_of.",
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
    def withheld(reason: int, blocked_by: int) -> Notice:
        name = histories.drug_names[blocked_by] if reason == Reason.TARGET_DRUG else dotted(blocked_by)
        message = WHY_WITHHELD[Reason(reason)].format(
            blocked_by=name, study=study, sexes=" or ".join(study.sexes)
        )
        return {"code": STATUSES[STATUS_OF_REASON[reason]], "message": message}

    found: dict[int, list[Notice]] = {}
    columns = (checked.reason, checked.blocked_by, checked.unrecognised, checked.undated)
    rows = np.column_stack([patients, *(column[patients] for column in columns)]).tolist()
    for patient, reason, blocked_by, unrecognised, undated in rows:
        if patient in histories.invalid:
            found[patient] = [{"code": "invalid", "message": histories.invalid[patient]}]
            continue
        notices = found[patient] = [withheld(reason, blocked_by)] if reason else []
        if unrecognised:
            message = f"Left out {_diagnoses(unrecognised)} whose code is not ICD-9 or ICD-10."
            notices.append({"code": "unrecognised_codes", "message": message})
        if undated:
            message = f"Left out {_diagnoses(undated)} without a date."
            notices.append({"code": "undated_diagnoses", "message": message})
    return found


def _diagnoses(count: int) -> str:
    return "1 diagnosis" if count == 1 else f"{count} diagnoses"
