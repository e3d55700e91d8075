"""The likelihoods of a patient's weekly series (Eq. 1) under the automata of every category at once.

The series are never written out. All categories share the weeks without codes, so a series is read as words
of some quiet weeks and then one more week, and the cost follows the number of weeks with codes. Each word is
read for every state of every automaton in one loop, and again for the few categories that occur in it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Floats, Ints, step
from zcor.models.errors import InputError
from zcor.models.pfsa.automaton import Automaton
from zcor.models.pfsa.likelihood import WordTables, prepend, rescale
from zcor.models.pfsa.sequences import Bytes

QUIET, THIS_CATEGORY, OTHER_CATEGORY = range(3)
ALPHABET_SIZE = 3
MAX_CATEGORIES = 63  # The bits of a mask.
LONGEST_WORD = 16  # Weeks. Longer words would save few look-ups and crowd the processor's cache.


class Bank(NamedTuple):
    """Automata side by side. Word `3 * n + s` is n quiet weeks and then the symbol s."""

    tables: WordTables
    first_states: Ints  # Automaton i has the states from `first_states[i]` up to `first_states[i + 1]`.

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
        return cls(tables, first_states)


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
    tables, first_states = bank
    longest = len(tables.successors) // ALPHABET_SIZE
    capacity = active + length // longest + 1
    words = np.empty(capacity, np.uint8)
    word_masks = np.empty(capacity, np.int64)
    count = _spell(weeks, masks, active, length, longest, words, word_masks)

    categories, states = len(first_states) // 2, len(tables.stationary)
    # From each state, the probability of the words from i on. The two rows alternate.
    endings = np.empty((2, states))
    for state in range(states):
        endings[count & 1, state] = 1
    for category in range(categories):
        out[0, category] = out[1, category] = 0
    for i in range(count - 1, -1, -1):
        prepend(tables, words[i], 0, states, endings, i & 1)
        mask, word = word_masks[i], np.uint8(words[i] - OTHER_CATEGORY + THIS_CATEGORY)
        while mask:
            category = _lowest_bit(mask)
            mask &= mask - 1
            for automaton in range(category, 2 * categories, categories):
                first, last = first_states[automaton], first_states[automaton + 1]
                prepend(tables, word, first, last, endings, i & 1)
        if i % tables.stride == 0:
            for cohort in range(2):
                for category in range(categories):
                    automaton = cohort * categories + category
                    first, last = first_states[automaton], first_states[automaton + 1]
                    bits = rescale(tables.stationary, first, last, endings, i & 1, i > 0)
                    out[cohort, category] += bits / length


@step
def _lowest_bit(mask: int) -> int:
    bit = 0
    while not mask >> bit & 1:
        bit += 1
    return bit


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
