"""Finding the longest of many phrases at each place in a text, in time linear in the text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Ints, inlined_step, kernel, step
from zcor.models.notes.tokens import CAPITALS, ZERO, Tokens, tokenise

MAX_TOKENS = 16
"""A longer phrase is never found."""

_MIX = 0x2545F4914F6CDD1D
_EMPTY, _PREFIX = -2, -1
_KEY, _ENTRY = range(2)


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
        self.table = np.full((2 << len(tokens.keys).bit_length(), 2), _EMPTY)
        _fill(self.table, tokens, ends, np.array(values, np.int64))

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
def _extend(phrase: int, word: int) -> int:
    mixed = (phrase + word) * _MIX
    return mixed ^ (mixed >> 29)


@inlined_step
def _slot(table: Ints, phrase: int) -> int:
    slot = phrase & (len(table) - 1)
    while table[slot, _ENTRY] != _EMPTY and table[slot, _KEY] != phrase:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@step
def _value(entry: int, shape: int) -> int:
    """An entry is twice the value, plus one if only capitals match."""
    return -1 if entry < 0 or (entry & 1 and not shape & CAPITALS) else entry >> 1


@kernel
def _fill(table: Ints, tokens: Tokens, ends: Ints, values: Ints) -> None:
    for index in range(len(ends)):
        first, end = ends[index - 1] if index else 0, ends[index]
        phrase = ZERO
        for at in range(first, end):
            phrase = _extend(phrase, tokens.keys[at])
            slot = _slot(table, phrase)
            entry = max(table[slot, _ENTRY], _PREFIX)
            if at == end - 1:
                short = at == first and tokens.ends[at] - tokens.starts[at] <= 4
                own = 2 * values[index] + (1 if short and tokens.shapes[at] & CAPITALS else 0)
                if entry == _PREFIX or entry == own | 1:  # `chf` widens an earlier `CHF`.
                    entry = own
            table[slot, _KEY], table[slot, _ENTRY] = phrase, entry


@kernel
def find_phrases(table: Ints, tokens: Tokens, begins: Ints, columns: Ints) -> int:
    """Write the leftmost longest `Matches`, and count them. None runs on into a token that `begins` marks."""
    count, first, size = 0, 0, len(begins)
    while first < size:
        phrase, last, value = ZERO, first, -1
        for at in range(first, min(first + MAX_TOKENS, size)):
            phrase = _extend(phrase, tokens.keys[at])
            entry = table[_slot(table, phrase), _ENTRY]
            if entry == _EMPTY or (at > first and begins[at]):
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
        phrase = _extend(phrase, tokens.keys[at])
    return _value(table[_slot(table, phrase), _ENTRY], tokens.shapes[first])
