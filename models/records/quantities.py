"""A measurement's value and unit, as people type them. What could be read in two ways is not read."""

import math
import re
import unicodedata

BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", ".", "-"})
"""What programs write for a missing value, in lower case."""

YES_OR_NO = "yes/no"
"""The unit of results such as `positive`, which are 1 or 0 and so must not mix with numbers."""
LARGEST = 1e30
PLAIN_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
EITHER_WAY = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"
"""`1,234` is about one in Germany, and over a thousand in America."""

_LONGEST = 64
_ANSWERS = dict.fromkeys(("positive", "pos", "detected", "reactive", "present", "yes", "true"), 1.0)
_ANSWERS |= dict.fromkeys(
    ("negative", "neg", "not detected", "non-reactive", "nonreactive", "absent", "no", "false"), 0.0
)
_WITH_UNIT = re.compile(r"=? ?([-+]?[0-9.,' ]*[0-9](?:[eE][-+]?[0-9]+)?) ?([^\W\d].*|[%/°].*)?")
_GROUPED = re.compile(r"([-+]?[1-9][0-9]{0,2}([.,' ])[0-9]{3}(?:\2[0-9]{3})*)(?:(?!\2)[.,]([0-9]+))?")
_UNIT_LIKE = re.compile(r"[a-z]*/[a-z].*|%|k?g|[cm]m|lb|mmhg|fl|pg|cel|degf|s|ms")
_SPELLINGS = (
    (r"μ|micro|\bmc(?=g|mol|l)", "u"),
    (r"\bper\b", "/"),
    (r"per ?cent", "%"),
    (r"\{(?!1\.73)[^}]*\}|[][{}()\s_^*]", ""),
    (r"(?<=[0-9]),(?=[0-9])", "."),
    (r"lit(er|re)s?", "l"),
    (r"minutes?", "min"),
    (r"(?<![a-z])([munk]?)iu(?![a-z])|(?<![a-z])units?", r"\1u"),
    (r"^(x?10e?3|k|thou(sand)?s?)/(ul|mm3|cumm)$|^x?10e?9/l$", "10^9/l"),
    (r"^(x?10e?6|m|mill?(ion)?s?)/(ul|mm3|cumm)$|^x?10e?12/l$", "10^12/l"),
    (r"^(bpm|(beats|breaths|1)/min)$", "/min"),
    (r"^(°c|degc|celsius)$", "cel"),
    (r"^(°f|fahrenheit)$", "degf"),
    (r"^(lbs|lbav|pounds?)$", "lb"),
    (r"^(ini|inch(es)?)$", "in"),
    (r"^(sec|seconds?)$", "s"),
    (r"(?<=/1\.73)(sqm|m)?$", "m2"),
    (r"^(1|score|ratio)$", ""),
)


def normalised_unit(unit: str) -> str:
    """One spelling for UCUM's and people's: `mm[Hg]` and `mmHg`, or `K/µL` and `10*9/L`."""
    unit = unicodedata.normalize("NFKC", unit).strip().lower()
    if unit in BLANKS:
        return ""
    for spelling, usual in _SPELLINGS:
        unit = re.sub(spelling, usual, unit)
    return unit


def read_quantity(value: float | str | None, unit: str, decimal_mark: str = "") -> tuple[float, str]:
    """The number, or NaN, and its unit. `decimal_mark` is the one that the value's column is known to use."""
    if isinstance(value, str):
        value, unit = _typed(value, unit, decimal_mark) if len(value) <= _LONGEST else (None, unit)
    return (float(value) if value is not None and abs(value) < LARGEST else math.nan), unit


def _typed(value: str, unit: str, decimal_mark: str) -> tuple[float | None, str]:
    text = " ".join(
        value.replace("\N{MINUS SIGN}", "-").replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split()
    )
    if text.lower() in _ANSWERS:
        return _ANSWERS[text.lower()], YES_OR_NO
    if not (parts := _WITH_UNIT.fullmatch(text)):
        return None, unit
    if parts[2]:
        own, stated = normalised_unit(parts[2][:_LONGEST]), normalised_unit(unit[:_LONGEST])
        if not (own == stated if stated else _UNIT_LIKE.fullmatch(own)):
            return None, unit
        unit = unit if stated else parts[2]
    return _number(parts[1], decimal_mark), unit


def _number(text: str, decimal_mark: str) -> float | None:
    if re.fullmatch(EITHER_WAY, text):
        if text[-4] == (decimal_mark or "."):
            return float(text.replace(",", "."))
        # Among decimal commas, a point may still be a machine's decimal point.
        return float(text.replace(",", "")) if decimal_mark == "." else None
    if grouped := _GROUPED.fullmatch(text):
        return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
    text = text.replace(",", ".")
    return float(text) if re.fullmatch(PLAIN_NUMBER, text) else None
