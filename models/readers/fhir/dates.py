"""FHIR's dates, on the calendar day as written: UTC would move evening visits."""

import re
from collections import Counter
from datetime import date
from functools import lru_cache

from zcor.models.records.stand_ins import birth_from, is_stand_in

_DATE = re.compile(r"[0-9]{4}(?:-[0-9]{2}(?:-[0-9]{2}[T ]?)?)?")
_WHOLE = len("YYYY-MM-DD")


def first_day(counts: Counter[str], *choices: str | None) -> date | None:
    """The first choice that is a date, and no stand-in for a missing one."""
    for text in choices:
        if text:
            day, remark = _believed(text[: _WHOLE + 1])
            if remark:
                counts[remark] += 1
            if day:
                return day
    return None


def birth_day(counts: Counter[str], text: str) -> date | None:
    """Whether it is a stand-in is judged later, by the whole record."""
    if len(text) < _WHOLE and (day := birth_from(text)):
        counts["Birth dates with only a year or a month, read as its middle"] += 1
        return day
    return _written(text[: _WHOLE + 1])


def death_day(counts: Counter[str], text: str, flagged: bool) -> tuple[date | None, bool]:
    """The day, and whether the patient has died. A stand-in alone says that they have not."""
    written = _written(text[: _WHOLE + 1])
    return first_day(counts, text), flagged or (bool(text) and not (written and is_stand_in(written)))


@lru_cache(maxsize=1 << 15)
def _believed(text: str) -> tuple[date | None, str]:
    """The day if it can be used, and a remark on it."""
    if (day := _written(text)) is None:
        return None, "Dates that are not in FHIR's form, YYYY-MM-DD, and were not used"
    if is_stand_in(day):
        return None, "Dates such as 1900-01-01 that stand in for a missing one, and were not used"
    return day, "Dates with only a year or a month, read as its first day" * (len(text) < _WHOLE)


def _written(text: str) -> date | None:
    try:
        return date.fromisoformat(f"{text}-01-01"[:_WHOLE] if _DATE.fullmatch(text) else "")
    except ValueError:
        return None
