"""The kinds of event beside diagnoses. Every table, request and reader of them follows `FIELDS`."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from zcor.models.records.ingredients import ingredients
from zcor.models.records.quantities import BLANKS, normalised_unit, read_quantity

SETTINGS = ("outpatient", "emergency", "inpatient")
UNIT_MARK = "\t"
"""In a measurement's name, between its code and its unit."""

_LONGEST_NAME = 300
# In this order, since an emergency admission is a stay and a hospital's clinic is not.
_SETTING_WORDS = {
    "inpatient": r"in ?patient|(?<!non )(?<!pre )admi(ssion|tted)|hospitali[sz]|intensive care"
    r"|^(i|ip|imp|ei|erip|acute|nonac|obsenc|ss|icu)$",
    "emergency": r"emergency|^(e|ed|er|emer|a e)( visit| registration)?$",
    "outpatient": r"out ?patient|ambulatory|office|clinic\b|primary care|urgent ?care|wellness|tele|virtual"
    r"|^(o|op|av|amb|gp|vr|hh|fld|prenc|home( visit| health)?)$",
}


def _code(text: str) -> str:
    text = re.sub(r"^\s*([0-9]{5})\.0\s*$", r"\1", text)  # As pandas writes a CPT code once a cell is blank.
    code = " ".join(text.replace(".", "").upper().split())
    return code if re.search(r"\w", code) else ""


def _measure(name: str) -> str:
    written, _, unit = name.partition(UNIT_MARK)
    code, unit = " ".join(written.upper().split()), normalised_unit(unit)
    if code.lower() in BLANKS:
        return ""
    return f"{code} ({unit})" if unit else code


def _setting(text: str) -> str:
    words = " ".join(re.findall("[a-z]+", text.lower()))
    return next((setting for setting, sign in _SETTING_WORDS.items() if re.search(sign, words)), "")


class Fields(NamedTuple):
    """What an event of one kind holds beside its `date`."""

    label: str
    """The field that says what happened."""
    read: Callable[[str], str]
    """From a name to its concept."""
    valued: bool = False
    """Whether it has a `value`, and perhaps a `unit`."""

    @property
    def names(self) -> tuple[str, ...]:
        return (self.label, "value", "unit") if self.valued else (self.label,)

    def name_and_value(self, event: Mapping[str, Any]) -> tuple[str, float]:
        """Of an event in a request."""
        if not self.valued:
            return event[self.label], 0.0
        value, unit = read_quantity(event.get("value"), event.get("unit") or "")
        return event[self.label] + UNIT_MARK + unit, value


FIELDS = {
    "prescriptions": Fields("drug", ingredients),
    "procedures": Fields("code", _code),
    "measurements": Fields("code", _measure, valued=True),
    "visits": Fields("setting", _setting),
}
KINDS = tuple(FIELDS)
DRUGS, PROCEDURES, MEASUREMENTS, VISITS = KINDS


def concept(kind: str, name: str) -> str:
    """What a model learns a name under, such as `metformin` or `2160-0 (mg/dl)`; "" if it cannot be read."""
    return _concept(kind, name[:_LONGEST_NAME])


@lru_cache(maxsize=1 << 17)
def _concept(kind: str, name: str) -> str:
    return "" if name.strip().lower() in BLANKS else FIELDS[kind].read(name)
