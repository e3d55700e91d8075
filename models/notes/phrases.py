"""Finding the longest of many phrases at each place in a text, in time linear in the text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Ints, inlined_step, kernel, step
from zcor.models.notes.tokens import CAPITALS, ZERO, Tokens, tokenise
from zcor.models.records.numbering import ABSENT, Numbering, look_up

MAX_TOKENS = 16
"""A longer phrase is never found."""

_MIX = 0x2545F4914F6CDD1D
_PREFIX = -2
"""The entry of words that only begin a phrase."""


class Matches(NamedTuple):
    firsts: Ints
    """The first token of each match. Matches are in order and do not overlap."""
    lasts: Ints
    values: Ints


class Phrases:
    """A hash table of every phrase and of every phrase's beginnings."""

    def __init__(self, phrases: Sequence[str], values: Sequence[int] | Ints) -> None:
        """Of equal phrases the first keeps its value. One of up to four capitals matches only capitals."""
        tokens = tokenise("\n".join(phrases))
        limits = np.cumsum(np.fromiter(map(len, phrases), np.int64, len(phrases)) + 1)
        ends = np.searchsorted(tokens.starts, limits)
        hashes, beginnings = np.empty_like(tokens.keys), Numbering()
        _hash_beginnings(tokens.keys, ends, hashes)
        numbers, _ = beginnings.add(hashes)
        entries = np.full(len(beginnings), _PREFIX)
        _enter(tokens, ends, np.array(values, np.int64), numbers, entries)
        self.table = beginnings.table(entries)

    def find(self, tokens: Tokens, begins: Ints) -> Matches:
        columns = np.empty((3, len(begins)), np.int64)
        count = find_phrases(self.table, tokens, begins, columns)
        return Matches(columns[0, :count], columns[1, :count], columns[2, :count])

    def values_of(self, tokens: Tokens, firsts: Ints, lasts: Ints) -> Ints:
        """The value of the phrase that each run of tokens spells, or -1."""
        values = np.empty(len(firsts), np.int64)
        _look_up(self.table, tokens, firsts, lasts, values)
        return values


@step
def extend(phrase: int, word: int) -> int:
    """The hash of a sequence with one more member."""
    mixed = (phrase + word) * _MIX
    return mixed ^ (mixed >> 29)


@step
def _value(entry: int, shape: int) -> int:
    """An entry is twice the value, plus one if only capitals match."""
    return -1 if entry < 0 or (entry & 1 and not shape & CAPITALS) else entry >> 1


@kernel
def _hash_beginnings(keys: Ints, ends: Ints, hashes: Ints) -> None:
    for index in range(len(ends)):
        phrase = ZERO
        for at in range(ends[index - 1] if index else 0, ends[index]):
            phrase = hashes[at] = extend(phrase, keys[at])


@kernel
def _enter(tokens: Tokens, ends: Ints, values: Ints, numbers: Ints, entries: Ints) -> None:
    for index in range(len(ends)):
        first, last = ends[index - 1] if index else 0, ends[index] - 1
        if first <= last:
            short = first == last and tokens.ends[last] - tokens.starts[last] <= 4
            own = 2 * values[index] + (1 if short and tokens.shapes[last] & CAPITALS else 0)
            if entries[numbers[last]] in (_PREFIX, own | 1):  # `chf` widens an earlier `CHF`.
                entries[numbers[last]] = own


@kernel
def find_phrases(table: Ints, tokens: Tokens, begins: Ints, columns: Ints) -> int:
    """Write the leftmost longest `Matches`, and count them. None runs on into a token that `begins` marks."""
    count, first, size = 0, 0, len(begins)
    while first < size:
        phrase, last, value = ZERO, first, -1
        for at in range(first, min(first + MAX_TOKENS, size)):
            phrase = extend(phrase, tokens.keys[at])
            entry = look_up(table, phrase)
            if entry == ABSENT or (at > first and begins[at]):
                break
            found = _value(entry, tokens.shapes[first])
            if found >= 0:
                last, value = at, found
        if value >= 0:
            columns[0, count], columns[1, count], columns[2, count] = first, last, value
            count += 1
        first = last + 1
    return count


@kernel
def _look_up(table: Ints, tokens: Tokens, firsts: Ints, lasts: Ints, values: Ints) -> None:
    for index in range(len(firsts)):
        values[index] = value_of(table, tokens, firsts[index], lasts[index])


@inlined_step
def value_of(table: Ints, tokens: Tokens, first: int, last: int) -> int:
    if not first <= last < first + MAX_TOKENS:
        return -1
    phrase = ZERO
    for at in range(first, last + 1):
        phrase = extend(phrase, tokens.keys[at])
    return _value(look_up(table, phrase), tokens.shapes[first])
