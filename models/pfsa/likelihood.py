"""Algorithm 2, exactly, without its matrix products.

A state and a symbol fix the next state, so a sequence is read backwards, a word of several symbols at a
time: from each state, the probability of the words from here on is that of the first word, times that of the
rest from where it leads. Indices are unsigned because Numba then leaves out its test for negative ones.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zcor.models.compiled import Floats, Ints, inlined_step, kernel
from zcor.models.pfsa.sequences import Words

States = NDArray[np.uint16]

SPARE_BITS = 700  # How far a probability may fall between rescalings, well short of underflow.


class WordTables(NamedTuple):
    """Definition 6 for a fixed list of words: where a word leads from each state, and how likely it is."""

    successors: States  # [words, states]
    probabilities: Floats  # [words, states]
    stationary: Floats  # [states]
    stride: int  # How many words can be read between rescalings.

    @classmethod
    def of(
        cls, transitions: Ints, probabilities: Floats, stationary: Floats, spellings: Ints
    ) -> "WordTables":
        """Each row of `spellings` is a word; the symbol one past the alphabet is a blank."""
        states = len(transitions)
        moves = np.concatenate([transitions.T.ravel(), np.arange(states)])
        chances = np.concatenate([probabilities.T.ravel(), np.ones(states)])
        reached, chance = np.arange(states), np.ones(states)
        for symbols in spellings.T:
            edges = symbols[:, None] * states + reached
            reached, chance = moves[edges], chance * chances[edges]
        least = chance.min(where=chance > 0, initial=0.5)
        return cls(reached.astype(np.uint16), chance, stationary, max(1, int(SPARE_BITS / -math.log2(least))))


@inlined_step
def prepend(tables: WordTables, word: np.uint8, first: int, last: int, endings: Floats, row: int) -> None:
    """Fill a row of `endings`, for states `first` to `last - 1`, from the other row and one more word."""
    successors, probabilities, _, _ = tables
    for state in range(np.uint64(first), np.uint64(last)):
        endings[row, state] = probabilities[word, state] * endings[row ^ 1, successors[word, state]]


@inlined_step
def rescale(stationary: Floats, first: int, last: int, endings: Floats, row: int, divide: bool) -> float:
    """-log2 of the row's probability from the stationary distribution. Dividing by it averts underflow."""
    total = 0.0
    for state in range(np.uint64(first), np.uint64(last)):
        total += stationary[state] * endings[row, state]
    for state in range(np.uint64(first), np.uint64(last if divide and total > 0 else first)):
        endings[row, state] /= total
    return -math.log2(total)


def surprisals(tables: WordTables, sequences: Words) -> tuple[Floats, Floats]:
    """-log2 of each sequence's probability, and the posterior probability of each of its starting states."""
    count = len(sequences.starts)
    bits, ratios = np.zeros(count), np.empty((count, len(tables.stationary)))
    _surprisals(tables, sequences, bits, ratios)
    return bits, ratios * tables.stationary


@kernel
def _surprisals(tables: WordTables, sequences: Words, bits: Floats, ratios: Floats) -> None:
    starts, ends, words = sequences
    states = len(tables.stationary)
    endings = np.empty((2, states))
    for sequence in range(len(bits)):
        start, end = starts[sequence], ends[sequence]
        for state in range(states):
            endings[end & 1, state] = 1
        while end > start:
            stop = max(start, end - tables.stride)
            for i in range(end - 1, stop - 1, -1):
                prepend(tables, words[np.uint64(i)], 0, states, endings, i & 1)
            bits[sequence] += rescale(tables.stationary, 0, states, endings, stop & 1, True)
            end = stop
        for state in range(states):
            ratios[sequence, state] = endings[start & 1, state]
