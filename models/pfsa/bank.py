"""The likelihoods of a patient's weekly series (Eq. 1) under the automata of every category at once.

The series are never written out. All categories share the weeks without codes, so a series is read as words
of some quiet weeks and then one more week, and the cost follows the number of weeks with codes. That leaves
too few words for paths to meet, so they are read backwards, for every state of every automaton in one loop.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Floats, Ints, inlined_step, step
from zcor.models.errors import InputError
from zcor.models.pfsa.automaton import Automaton
from zcor.models.pfsa.likelihood import States, WordTables
from zcor.models.pfsa.sequences import Bytes

QUIET, THIS_CATEGORY, OTHER_CATEGORY = range(3)
ALPHABET_SIZE = 3
MAX_CATEGORIES = 63  # The bits of a mask.
LONGEST_WORD = 16  # Weeks. Longer words would save few look-ups and crowd the processor's cache.
SPARE_BITS = 700  # How far a probability may fall between rescalings, well short of underflow.


class Bank(NamedTuple):
    """Automata side by side. Word `3 * n + s` is n quiet weeks and then the symbol s."""

    tables: WordTables
    first_states: Ints  # Automaton i has the states from `first_states[i]` up to `first_states[i + 1]`.
    stride: int  # How many words can be read between rescalings.

    @classmethod
    def of(cls, automata: Sequence[Automaton], max_length: int) -> "Bank":
        """From each category's control automaton, then each category's positive one."""
        if len(automata) % 2 or not 0 < len(automata) <= 2 * MAX_CATEGORIES:
            raise InputError(f"A bank holds two automata for each of 1 to {MAX_CATEGORIES} categories.")
        if any(automaton.alphabet_size != ALPHABET_SIZE for automaton in automata):
            raise InputError(f"The automata of weekly series have {ALPHABET_SIZE} symbols.")
        first_states = np.cumsum([0, *(automaton.states for automaton in automata)])
        tables = WordTables.of(
            np.concatenate([each.transitions + first_states[i] for i, each in enumerate(automata)]),
            np.concatenate([each.probabilities for each in automata]),
            np.concatenate([each.stationary for each in automata]),
            _spellings(min(max_length, LONGEST_WORD)),
        )
        least = tables.probabilities.min(where=tables.probabilities > 0, initial=0.5)
        return cls(tables, first_states, max(1, int(SPARE_BITS / -math.log2(least))))


def _spellings(longest: int) -> Ints:
    quiet_weeks, symbols = np.divmod(np.arange(longest * ALPHABET_SIZE), ALPHABET_SIZE)
    spellings = np.where(np.arange(longest) < quiet_weeks[:, None], QUIET, ALPHABET_SIZE)
    spellings[:, -1] = symbols
    return spellings


@step
def bank_likelihoods(bank: Bank, weeks: Ints, masks: Ints, active: int, length: int, out: Floats) -> None:
    """Fill `out[cohort, category]` with Algorithm 2, in bits a week, for a series of `length` weeks.

    `weeks[:active]`, ascending, are those with any code; bit c of a week's mask says category c is in it.
    """
    tables, first_states, stride = bank
    longest = len(tables.successors) // ALPHABET_SIZE
    capacity = active + length // longest + 1
    words = np.empty(capacity, np.uint8)
    word_masks = np.empty(capacity, np.int64)
    count = _spell(weeks, masks, active, length, longest, words, word_masks)

    successors, probabilities, stationary = tables
    categories, states = len(first_states) // 2, len(stationary)
    # From each state, the probability of the words from i on. Rows take turns.
    endings = np.empty((2, states))
    for state in range(states):
        endings[count & 1, state] = 1
    for category in range(categories):
        out[0, category] = out[1, category] = 0
    for i in range(count - 1, -1, -1):
        _prepend(successors, probabilities, words[i], 0, states, endings, i & 1)
        mask, word = word_masks[i], np.uint8(words[i] - OTHER_CATEGORY + THIS_CATEGORY)
        while mask:
            category = _lowest_bit(mask)
            mask &= mask - 1
            for automaton in range(category, 2 * categories, categories):
                first, last = first_states[automaton], first_states[automaton + 1]
                _prepend(successors, probabilities, word, first, last, endings, i & 1)
        if i % stride == 0:
            _rescale(first_states, stationary, endings[i & 1], i > 0, length, out)


@inlined_step
def _prepend(
    successors: States,
    probabilities: Floats,
    word: np.uint8,
    first: int,
    last: int,
    endings: Floats,
    row: int,
) -> None:
    for state in range(np.uint64(first), np.uint64(last)):
        endings[row, state] = probabilities[word, state] * endings[row ^ 1, successors[word, state]]


@step
def _lowest_bit(mask: int) -> int:
    bit = 0
    while not mask >> bit & 1:
        bit += 1
    return bit


@step
def _rescale(
    first_states: Ints, stationary: Floats, ending: Floats, goes_on: bool, length: int, out: Floats
) -> None:
    """Move each automaton's probability of the ending, from its stationary distribution, into `out`."""
    for cohort in range(2):
        for category in range(out.shape[1]):
            automaton = cohort * out.shape[1] + category
            first, last = np.uint64(first_states[automaton]), np.uint64(first_states[automaton + 1])
            total = 0.0
            for state in range(first, last):
                total += stationary[state] * ending[state]
            out[cohort, category] -= math.log2(total) / length
            if goes_on and total > 0:
                for state in range(first, last):
                    ending[state] /= total


@step
def _spell(
    weeks: Ints, masks: Ints, active: int, length: int, longest: int, words: Bytes, word_masks: Ints
) -> int:
    """Write the words of a category that never occurs, with the mask of each; return how many."""
    count = week = visit = 0
    while week < length:
        quiet_weeks = (weeks[visit] if visit < active else length) - week
        if visit < active and quiet_weeks < longest:
            words[count], word_masks[count] = ALPHABET_SIZE * quiet_weeks + OTHER_CATEGORY, masks[visit]
            visit += 1
        else:
            quiet_weeks = (quiet_weeks if quiet_weeks < longest else longest) - 1
            words[count], word_masks[count] = ALPHABET_SIZE * quiet_weeks + QUIET, 0
        week += quiet_weeks + 1
        count += 1
    return count
