"""The code table: every listed code and family of both systems, with its place in the ICD-9 hierarchy."""

import hashlib
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zcor.models.compiled import Bools, Ints
from zcor.models.icd import sources
from zcor.models.icd.codes import (
    ALPHABET,
    CHARACTER_BITS,
    ICD10_BIT,
    MAX_LENGTH,
    ROW_BITS,
    System,
    pack,
    prefix_mask,
    prefix_range,
    span_range,
)

FAMILY_LENGTH = 3

Bytes = NDArray[np.uint8]

_CHARACTER_VALUES = np.zeros(256, np.int64)
_CHARACTER_VALUES[list(ALPHABET.encode())] = range(len(ALPHABET))


class CodeTable(NamedTuple):
    keys: Ints
    """int64, sorted: every listed code, and each of its prefixes down to its family."""
    levels: Ints
    """int64[rows, 4]: the keys that stand for the row's chapter, section, category and code."""
    complete: Bools
    """Whether the row is a billable code in some year's list, and not only a prefix of one."""


@cache
def code_table() -> CodeTable:
    icd9 = _read_keys("icd9", *_lines(sources.ICD9_CODES))
    icd10 = _read_keys("icd10", *_lines(sources.ICD10_CODES))
    gem_codes, gem_matches = _read_gem()
    listed = _distinct(np.concatenate((icd9, icd10, gem_codes)))
    families = sources.own_table("icd10_families")
    keys = _distinct(np.concatenate((_with_prefixes(listed), _family_keys(families["blocks"]))))
    complete = np.zeros(len(keys), np.bool_)
    complete[np.searchsorted(keys, listed)] = True

    has_match = gem_matches != pack("icd9", "N")  # The GEM writes "NoDx", and reading stops at the "o".
    gem_codes, gem_matches = _lowest_matches(gem_codes[has_match], gem_matches[has_match])
    cat4 = keys.copy()
    cat4[np.searchsorted(keys, gem_codes)] = gem_matches

    cat3 = icd9_category(cat4)
    unmatched = np.flatnonzero(cat4 >= ICD10_BIT)
    cat3[unmatched] = _family_categories(keys[unmatched], gem_codes, icd9_category(gem_matches))
    for family, analogue in families["analogues"].items():
        first, last = np.searchsorted(keys, span_range("icd10", family))
        cat3[first:last][cat3[first:last] >= ICD10_BIT] = pack("icd9", analogue["icd9"])

    # A family that ICD-9 has no word for stays its own category, in the section of the family before it.
    neighbour = cat3[np.maximum.accumulate(np.where(cat3 < ICD10_BIT, np.arange(len(keys)), 0))]
    outline = sources.own_table("icd9_outline")
    cat1, cat2 = (_enclosing(list(outline[part]), neighbour) for part in ("chapters", "sections"))
    return CodeTable(keys, np.stack((cat1, cat2, cat3, cat4), axis=1), complete)


@cache
def table_fingerprint() -> str:
    """Stored models rely on the table, so they record this."""
    return hashlib.sha256(b"".join(column.tobytes() for column in code_table())).hexdigest()


def icd9_category(keys: Ints) -> Ints:
    """The first three characters, or four of an ICD-9 E code."""
    first, last = prefix_range("icd9", "E")
    external = (keys >= first) & (keys < last)
    return keys & np.where(external, prefix_mask(FAMILY_LENGTH + 1), prefix_mask(FAMILY_LENGTH))


def _lines(name: str) -> tuple[Bytes, Ints]:
    """A file's bytes, and where each line starts."""
    text = np.fromfile(sources.published(name), np.uint8)
    return text, np.concatenate(([0], np.flatnonzero(text[:-1] == ord("\n")) + 1))


def _read_keys(system: System, text: Bytes, starts: Ints) -> Ints:
    """The keys of the codes that begin at `starts`; each ends at the first character not in the alphabet."""
    keys = np.zeros(len(starts), np.int64)
    inside = np.ones(len(starts), np.bool_)
    for place in range(MAX_LENGTH):
        values = _CHARACTER_VALUES.take(text.take(starts + place))
        inside &= values > 0
        keys = keys << CHARACTER_BITS | values * inside
    return keys << ROW_BITS | pack(system, "")


def _read_gem() -> tuple[Ints, Ints]:
    """Lines look like `"A000","0010",...`, under a header."""
    text, starts = _lines(sources.ICD10_TO_ICD9)
    starts = starts[1:] + len('"')
    codes = _read_keys("icd10", text, starts)
    return codes, _read_keys("icd9", text, starts + _lengths(codes) + len('","'))


def _lengths(keys: Ints) -> Ints:
    lengths = np.zeros(len(keys), np.int64)
    for length in range(MAX_LENGTH):
        lengths += keys & ~prefix_mask(length) != 0
    return lengths


def _run_starts(values: Ints) -> Ints:
    return np.flatnonzero(np.diff(values, prepend=-1))


def _distinct(keys: Ints) -> Ints:
    """Like `np.unique`, but quick on keys that are already in sorted runs."""
    keys = np.sort(keys, kind="stable")
    return keys[_run_starts(keys)]


def _with_prefixes(keys: Ints) -> Ints:
    longer = [keys & prefix_mask(length) for length in range(FAMILY_LENGTH + 1, MAX_LENGTH + 1)]
    return np.concatenate([prefixes[_run_starts(prefixes)] for prefixes in (icd9_category(keys), *longer)])


def _family_keys(blocks: list[str]) -> Ints:
    families = (
        f"{block[0]}{number:02}" for block in blocks for number in range(int(block[1:3]), int(block[-2:]) + 1)
    )
    return np.array([pack("icd10", family) for family in families])


def _lowest_matches(codes: Ints, matches: Ints) -> tuple[Ints, Ints]:
    order = np.argsort(codes, kind="stable")
    starts = _run_starts(codes[order])
    return codes[order][starts], np.minimum.reduceat(matches[order], starts)


def _family_categories(keys: Ints, gem_codes: Ints, gem_categories: Ints) -> Ints:
    """For each key, the commonest ICD-9 category under its longest prefix that has any GEM entry."""
    categories = keys & prefix_mask(FAMILY_LENGTH)
    for length in range(FAMILY_LENGTH, MAX_LENGTH):
        prefixes, commonest = _commonest(gem_codes & prefix_mask(length), gem_categories)
        wanted = keys & prefix_mask(length)
        places = np.searchsorted(prefixes, wanted).clip(max=len(prefixes) - 1)
        categories = np.where(prefixes[places] == wanted, commonest[places], categories)
    return categories


def _commonest(groups: Ints, values: Ints) -> tuple[Ints, Ints]:
    """Each of the sorted `groups` once, with its commonest value (the lowest, in a tie)."""
    order = np.lexsort((values, groups))
    groups, values = groups[order], values[order]
    starts = np.flatnonzero(np.diff(groups, prepend=-1) | np.diff(values, prepend=-1))
    counts = np.diff(starts, append=len(groups))
    by_count = starts[np.lexsort((-counts, groups[starts]))]
    winners = by_count[_run_starts(groups[by_count])]
    return groups[winners], values[winners]


def _enclosing(spans: list[str], keys: Ints) -> Ints:
    """The key of the first code of the ICD-9 span that holds each key."""
    firsts = np.sort([span_range("icd9", span)[0] for span in spans])
    return firsts[np.searchsorted(firsts, keys, side="right") - 1]
