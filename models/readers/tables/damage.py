"""Noticing a code column that a spreadsheet turned into numbers: 331.0 becomes 331, and 0389 becomes 389."""

import re

import polars as pl

from zcor.models.errors import InputError
from zcor.models.icd.codes import ROW_MASK
from zcor.models.icd.normalise import normalise
from zcor.models.icd.table import code_table
from zcor.models.records.numbering import Numbering, hashed

MANY_CODES = 20
"""Among this many ICD-9 codes, some nearly always begin or end with a zero."""

_NUMBER = r"^[0-9]{1,5}([.,][0-9]{1,16})?$"
_REWRITTEN = re.compile(r"[0-9]+,[0-9]+|[0-9]{4,5}\.0+|[0-9]+\.[0-9]{3,}")  # 401,9 or 4019.0 or 401.899999


class CodeColumnCheck:
    """No single cell shows the damage, since 331 and 389 are codes too. The column as a whole does."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._numbers: set[str] = set()
        self._seen = Numbering()
        self._intact = False

    def add(self, codes: pl.Series) -> None:
        if self._intact:
            return
        distinct = codes.gather(self._seen.add(hashed(codes))[1]).drop_nulls().str.strip_chars()
        numbers = distinct.filter(distinct.str.contains(_NUMBER)).to_list()
        self._numbers.update(numbers)
        self._intact = any(number[0] == "0" and _is_complete(number) for number in numbers)

    def absorb(self, piece: "CodeColumnCheck") -> None:
        self._numbers |= piece._numbers
        self._intact |= piece._intact

    def finish(self) -> None:
        if not self._intact and _damaged(self._numbers):
            raise InputError(
                f"{self._label}: the codes have been saved as numbers, as a spreadsheet does, and have lost "
                "or gained zeros (331.0 becomes 331, 0389 becomes 389); export them again as text"
            )


def _damaged(numbers: set[str]) -> bool:
    if 2 * sum(bool(_REWRITTEN.fullmatch(number)) for number in numbers) > len(numbers) / 2:
        return True
    dotted = {number for number in numbers if "." in number}
    if _padded(dotted):
        return True
    if any(number.endswith("0") for number in dotted):
        return False
    if not any(len(number) > 3 and _is_complete(number) for number in numbers):
        return False  # Three-character codes throughout are a choice, and no damage.
    lost = sum(_lost_a_zero(number, bool(dotted)) for number in numbers)
    return lost >= (1 if len(numbers) >= MANY_CODES or any(n.index(".") < 3 for n in dotted) else 2)


def _padded(dotted: set[str]) -> bool:
    """A fixed number format writes 401.9 as 401.90."""
    gained = sum(n.endswith("0") and _is_complete(n[:-1]) and not _is_complete(n) for n in dotted)
    return gained >= 2 and len({len(number.partition(".")[2]) for number in dotted}) == 1


def _lost_a_zero(number: str, dotted: bool) -> bool:
    if _is_complete(number):
        return False
    if not dotted:
        return _is_complete(f"0{number}") or _is_complete(f"00{number}")
    stem, _, decimals = number.partition(".")
    return any(_is_complete(f"{stem:0>3}.{decimals:0<{places}}") for places in (1, 2))


def _is_complete(text: str) -> bool:
    code, table = normalise(text, "icd9", 0), code_table()
    row = code & ROW_MASK
    return code >= 0 and table.keys[row] == code - row and bool(table.complete[row])
