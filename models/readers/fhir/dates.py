"""FHIR's dates as calendar days."""

import re
from collections import Counter
from datetime import date
from functools import lru_cache

_DATE = re.compile(r"[0-9]{4}(?:-[0-9]{2}(?:-[0-9]{2}[T ]?)?)?")
_WHOLE = len("YYYY-MM-DD")


def first_day(counts: Counter[str], *choices: str | None) -> date | None:
    """The first choice that is a date, on the calendar day written: UTC would move evening visits."""
    for text in choices:
        if text:
            day, remark = _read(text[: _WHOLE + 1])
            if remark:
                counts[remark] += 1
            if day:
                return day
    return None


@lru_cache(maxsize=1 << 15)
def _read(text: str) -> tuple[date | None, str]:
    try:
        day = date.fromisoformat(f"{text}-01-01"[:_WHOLE] if _DATE.fullmatch(text) else "")
    except ValueError:
        return None, "Dates that are not in FHIR's form, YYYY-MM-DD, and were not used"
    return day, "Dates with only a year or a month, read as its first day" * (len(text) < _WHOLE)
