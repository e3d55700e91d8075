"""Algorithm 2, exactly, without its matrix products.

A state and a symbol fix the next state, so a sequence has one path from each starting state, and its
probability is the sum over those paths, weighted by the stationary distribution. Paths that meet stay
together: once all have met, one table look-up for each word is the whole cost. Indices are unsigned because
Numba then leaves out its test for negative ones.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zcor.models.compiled import Floats, Ints, inlined_step, kernel, step
from zcor.models.pfsa.sequences import Bytes, Words

States = NDArray[np.uint16]

# Probabilities are multiplied, and scaled up by this power of two before they can underflow.
RESCALE_BITS = 256
RESCALE = 2.0**RESCALE_BITS


class WordTables(NamedTuple):
    """Definition 6 for a fixed list of words: where a word leads from each state, and how likely it is."""

    successors: States  # [words, states]
    probabilities: Floats  # [words, states]
    stationary: Floats  # [states]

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
        return cls(reached.astype(np.uint16), chance, stationary)


class Paths(NamedTuple):
    """Working space: the state that the path from each starting state has reached, and its weight."""

    states: States
    weights: Floats


@step
def new_paths(tables: WordTables) -> Paths:
    return Paths(np.empty(len(tables.stationary), np.uint16), np.empty(len(tables.stationary), np.float64))


@inlined_step
def synchronise(
    tables: WordTables, first: int, last: int, words: Bytes, start: int, end: int, paths: Paths
) -> tuple[int, float, float]:
    """Follow the paths from states `first` to `last - 1` until they have all met or the words end.

    Returns the position reached, the paths' total weight, and the bits by which that has been scaled up.
    """
    successors, probabilities, stationary = tables
    states, weights = paths
    low, high = np.uint64(first), np.uint64(last)
    for path in range(low, high):
        states[path] = path
        weights[path] = stationary[path]
    position, total, bits = start, 1.0, 0.0
    apart = last - first > 1
    while apart and position < end:
        word = words[np.uint64(position)]
        position += 1
        leader = successors[word, states[low]]
        total, apart = 0.0, False
        for path in range(low, high):
            weights[path] *= probabilities[word, states[path]]
            states[path] = successors[word, states[path]]
            total += weights[path]
            apart |= states[path] != leader
        while total < 1 / RESCALE and total > 0:
            for path in range(low, high):
                weights[path] *= RESCALE
            total *= RESCALE
            bits += RESCALE_BITS
    return position, total, bits


@inlined_step
def surprisal(
    tables: WordTables, first: int, last: int, words: Bytes, start: int, end: int, paths: Paths
) -> float:
    """-log2 of the probability of `words[start:end]` under the automaton of states `first` to `last - 1`."""
    met, probability, bits = synchronise(tables, first, last, words, start, end, paths)
    state = paths.states[first]
    for position in range(np.uint64(met), np.uint64(end)):
        probability *= tables.probabilities[words[position], state]
        state = tables.successors[words[position], state]
        while probability < 1 / RESCALE and probability > 0:
            probability *= RESCALE
            bits += RESCALE_BITS
    return bits - math.log2(probability)


def surprisals(tables: WordTables, sequences: Words) -> Floats:
    """The `surprisal` of each sequence under one automaton."""
    bits = np.empty(len(sequences.starts))
    _surprisals(tables, sequences, 0, len(tables.stationary), bits)
    return bits


@kernel
def _surprisals(tables: WordTables, sequences: Words, first: int, last: int, bits: Floats) -> None:
    starts, ends, words = sequences
    paths = new_paths(tables)
    for sequence in range(len(bits)):
        bits[sequence] = surprisal(tables, first, last, words, starts[sequence], ends[sequence], paths)
