"""A history as a person would read it: by category, then by code, with descriptions."""

from collections import defaultdict
from datetime import date
from typing import Literal

from typing_extensions import TypedDict

from zcor.models.compiled import Ints
from zcor.models.icd.categories import CATEGORIES, CATEGORY_TITLES
from zcor.models.icd.codes import ROW_MASK, System, dotted, system_of
from zcor.models.icd.descriptions import describe
from zcor.models.records.histories import EPOCH, Histories

_SEXES: tuple[Literal["F", "M", "other"], ...] = ("F", "M", "other")


class CodeDates(TypedDict):
    code: str
    system: System
    description: str
    dates: list[date]


class CategoryDates(TypedDict):
    category: str
    description: str
    codes: list[CodeDates]


class Timeline(TypedDict):
    patient_id: str
    sex: Literal["F", "M", "other"]
    birth_date: date
    as_of: date
    categories: list[CategoryDates]


def timeline(categories: Ints, history: Histories) -> Timeline:
    """Every category, with the usable codes of a batch of one up to `as_of`, commonest first."""
    patient, (_, days, codes) = history.patients, history.diagnoses
    known = days <= patient.as_of[0]
    dates: dict[int, list[date]] = defaultdict(list)
    for day, code in zip(days[known].tolist(), codes[known].tolist(), strict=True):
        dates[code].append(_date(day))
    rows = [CategoryDates(category=name, description=CATEGORY_TITLES[name], codes=[]) for name in CATEGORIES]
    for code, seen in sorted(dates.items(), key=lambda entry: -len(entry[1])):
        entry = CodeDates(code=dotted(code), system=system_of(code), description=describe(code), dates=seen)
        rows[categories[code & ROW_MASK]]["codes"].append(entry)
    return Timeline(
        patient_id=history.ids[0],
        sex=_SEXES[patient.sex[0]],
        birth_date=_date(patient.birth[0]),
        as_of=_date(patient.as_of[0]),
        categories=rows,
    )


def _date(day: int) -> date:
    return date.fromordinal(int(day) + EPOCH)
