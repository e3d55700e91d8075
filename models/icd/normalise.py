"""From a code as somebody wrote it to the packed integer that kernels use."""

import re
from bisect import bisect_left
from datetime import date
from functools import cache
from hashlib import blake2b
from typing import NamedTuple

from zcor.models.icd.codes import KEY_MASK, ROW_MASK, SYSTEMS, System, pack, prefix_mask
from zcor.models.icd.table import FAMILY_LENGTH, code_table

ICD10_START = (date(2015, 10, 1) - date(1970, 1, 1)).days
"""The day on which claims in the United States moved to ICD-10."""

LOWEST_JUNK = -(2**56)

_SHAPES: dict[System, re.Pattern[str]] = {
    "icd9": re.compile(r"[0-9]{3,5}|V[0-9]{2,4}|E[0-9]{3,4}"),
    "icd10": re.compile(r"[A-Z][0-9][0-9A-Z]{1,5}"),
}
_LOST_LEADING_ZERO = re.compile(r"[0-9]{0,2}\.")
_READ_CODE = re.compile(r".*\.\.|[A-DF-UW-Z]\w{3}\.\w")  # As in UK primary care: `G30..00`, `F110.00`.
_LABORATORY_OR_VISIT_CPT = re.compile(r"[89][0-9]{4}")
_WHO_MARKS = "†+*!-"  # Dagger and asterisk pairs (`G30.1†`, `F00.1*`) and open endings (`E11.-`).
_LONGEST_CACHED = 32
_CACHED_SPELLINGS = 1 << 16


class _Match(NamedTuple):
    """How well a code fits one system. The better fit compares greater."""

    length: int
    """Of the longest prefix in the table."""
    complete: bool
    code: int


class _Spellings(dict[str, int]):
    """What each spelling means in one system and era, worked out when it is first met."""

    def __init__(self, system: System | None, icd10_era: bool) -> None:
        self._context = system, icd10_era

    def __missing__(self, text: str) -> int:
        code = _normalise(text, *self._context)
        if len(self) >= _CACHED_SPELLINGS:
            self.clear()
        if len(text) <= _LONGEST_CACHED:
            self[text] = code
        return code


SPELLINGS = {system: (_Spellings(system, False), _Spellings(system, True)) for system in (None, *SYSTEMS)}
"""`normalise` as a look-up, for loops that cannot afford a call: `[system][day >= ICD10_START][text]`."""


def normalise(text: str, system: System | None, day: int) -> int:
    """The packed code with its table row, or a negative number for junk.

    `day` only settles the few E codes that are valid in both systems.
    """
    return SPELLINGS[system][bool(day >= ICD10_START)][text]


def is_listed(code: int) -> bool:
    """Whether it is a code or heading of the table itself, and not only the child of one."""
    return code >= 0 and _keys()[code & ROW_MASK] == code & KEY_MASK


def _normalise(text: str, system: System | None, icd10_era: bool) -> int:
    written = text.strip().rstrip(_WHO_MARKS)
    bare = written.replace(".", "").upper()
    # `38.9` is 038.9 after a spreadsheet, or a procedure. It is never 389.
    if not written.isascii() or _LOST_LEADING_ZERO.match(written) or _READ_CODE.match(written.upper()):
        return junk(bare)

    icd9 = _match("icd9", bare) if system != "icd10" else None
    icd10 = _match("icd10", bare) if system != "icd9" else None
    if icd10 and icd10.length < len(bare) < 7 and bare[-1] in "GZ":  # Germany's letters for a firm diagnosis.
        icd10 = _match("icd10", bare[:-1])
    if icd9 and icd10:
        icd9_by_context = written[4:5] == "." or not icd10_era
        return icd9.code if _is_icd9(bare, icd9, icd10, icd9_by_context) else icd10.code
    if icd9 and system is None and icd9.length < len(bare) and _LABORATORY_OR_VISIT_CPT.fullmatch(bare):
        return junk(bare)
    match = icd9 or icd10
    return match.code if match else junk(bare)


def _is_icd9(bare: str, icd9: _Match, icd10: _Match, by_context: bool) -> bool:
    """Settle an E or V code that both systems could read."""
    if icd9.length != icd10.length:
        return icd9.length > icd10.length
    if bare.startswith("V"):
        return True
    if icd9.length < len(bare):
        return False  # Only ICD-10 still gains codes.
    return by_context if icd9.complete == icd10.complete else icd9.complete


def _match(system: System, bare: str) -> _Match | None:
    if not _SHAPES[system].fullmatch(bare):
        return None
    keys, key = _keys(), pack(system, bare)
    for length in range(len(bare), FAMILY_LENGTH - 1, -1):
        prefix = key & prefix_mask(length)
        row = bisect_left(keys, prefix)
        if row < len(keys) and keys[row] == prefix:
            return _Match(length, bool(code_table().complete[row]), key | row)
    return None


@cache
def _keys() -> memoryview:
    return code_table().keys.data


def junk(bare: str) -> int:
    """Equal junk gets an equal number in every process, so that repeated rows count once."""
    digest = blake2b(bare.encode(errors="surrogatepass"), digest_size=7).digest()
    return -1 - int.from_bytes(digest)
