"""Step three: how often each state emits each symbol.

The paper walks one long sequence from a random state, where a wrong start soon stops mattering. With many
short sequences it matters every time, and for an automaton that never synchronises it ruins the estimate. So
each starting state's path is counted by its posterior weight, and the count is repeated until it settles.
"""

import numpy as np

from zcor.models.compiled import Floats, Ints, kernel
from zcor.models.pfsa.automaton import Automaton
from zcor.models.pfsa.likelihood import States, surprisals
from zcor.models.pfsa.sequences import Sequences, Words, vocabulary

MAX_ROUNDS = 8
SETTLED_BITS = 1e-4  # A round that gains less than this for each symbol is the last.
NEGLIGIBLE_WEIGHT = 1e-9


def refit(automaton: Automaton, sequences: Sequences) -> Automaton:
    """The same states and transitions, with probabilities estimated from these sequences."""
    words = Words.of(sequences.checked(automaton.alphabet_size), automaton.alphabet_size)
    # Every symbol gets a tiny probability, so that an impossible sequence is still counted.
    possible = 0.999999 * automaton.probabilities + 0.000001 / automaton.alphabet_size
    return estimate(Automaton(automaton.transitions, possible), words)


def estimate(automaton: Automaton, words: Words, rounds: int = MAX_ROUNDS) -> Automaton:
    """Lines 20 to 25, by expectation-maximisation from the automaton's present probabilities."""
    for _ in range(rounds):
        counts = expected_counts(automaton, words)
        previous, automaton = automaton, Automaton(automaton.transitions, smoothed(counts))
        gain = (counts * np.log2(automaton.probabilities / previous.probabilities)).sum()
        if gain <= SETTLED_BITS * counts.sum():
            break
    return automaton


def smoothed(counts: Floats | Ints) -> Floats:
    """Add one observation to each state, shared out like the symbols overall, so that none is impossible."""
    overall = counts.sum(axis=0) + 0.5
    padded = counts + overall / overall.sum()
    probabilities: Floats = padded / padded.sum(axis=1, keepdims=True)
    return probabilities


def expected_counts(automaton: Automaton, words: Words) -> Floats:
    """The expected number of times that each state emits each symbol."""
    states, alphabet_size = automaton.states, automaton.alphabet_size
    word_counts = np.zeros(automaton.word_tables.probabilities.shape)
    _, posteriors = surprisals(automaton.word_tables, words)
    _count_words(automaton.word_tables.successors, words, posteriors, word_counts)

    moves = np.column_stack([automaton.transitions, np.arange(states)]).ravel()  # A blank keeps the state.
    counts = np.zeros(len(moves))
    word, state = np.nonzero(word_counts)
    weights = word_counts[word, state]
    for symbols in vocabulary(alphabet_size)[word].T:
        edges = state * (alphabet_size + 1) + symbols
        counts += np.bincount(edges, weights, len(moves))
        state = moves[edges]
    return counts.reshape(states, -1)[:, :alphabet_size]


@kernel
def _count_words(successors: States, sequences: Words, posteriors: Floats, counts: Floats) -> None:
    """Paths from different origins that meet stay together, and are then counted as one."""
    starts, ends, words = sequences
    states, weights = np.empty(posteriors.shape[1], np.uint16), np.empty(posteriors.shape[1])
    for sequence in range(len(starts)):
        paths = 0
        for origin in range(len(states)):
            states[paths], weights[paths] = origin, posteriors[sequence, origin]
            paths += weights[paths] > NEGLIGIBLE_WEIGHT
        for position in range(np.uint64(starts[sequence]), np.uint64(ends[sequence])):
            word, kept = words[position], 0
            for path in range(paths):
                counts[word, states[path]] += weights[path]
                reached = successors[word, states[path]]
                if kept and reached == states[kept - 1]:
                    weights[kept - 1] += weights[path]
                else:
                    states[kept], weights[kept] = reached, weights[path]
                    kept += 1
            paths = kept
