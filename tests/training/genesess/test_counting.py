"""The two counting kernels, each beside its obvious twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.models.pfsa import naive
from zcor.models.pfsa.automaton import Automaton
from zcor.models.pfsa.sequences import Sequences, Words
from zcor.training.genesess.derivatives import Derivatives
from zcor.training.genesess.probabilities import expected_counts

ternary = st.lists(st.lists(st.sampled_from([0, 0, 0, 1, 2]), max_size=40), max_size=5)


def derivatives_of(rows, alphabet_size):
    offsets, symbols = Sequences.of(rows)
    return Derivatives(offsets[:-1], offsets[1:], symbols, alphabet_size)


@given(ternary)
def test_derivatives_count_what_follows_each_context(rows):
    derivatives = derivatives_of(rows, 3)
    joined = [symbol for row in rows for symbol in row]
    for length in range(derivatives.depth + 1):
        for context in {tuple(joined[i : i + length]) for i in range(len(joined) - length)}:
            following = [
                row[i]
                for row in rows
                for i in range(length, len(row))
                if tuple(row[i - length : i]) == context
            ]
            assert derivatives.after(context).counts == [following.count(symbol) for symbol in range(3)]


def test_the_synchronising_context_is_the_most_frequent_vertex():
    """The vertices are 01 and the rarer 11. The most frequent pair, 00, lies between them."""
    source = Automaton([[0, 1], [2, 3]] * 2, [[0.7, 0.3], [0.9, 0.1], [0.6, 0.4], [0.3, 0.7]])
    rows = source.sample(500, 100, seed=0).symbols.reshape(500, 100)
    assert derivatives_of(rows, 2).synchronising_context(0.3) == (0, 1)


@given(naive.automata(3), ternary)
def test_expected_counts_weigh_each_starting_state_by_its_posterior(automaton, rows):
    expected = np.zeros(automaton.probabilities.shape)
    for row in rows:
        weights, counts = automaton.stationary.copy(), np.zeros((automaton.states, *expected.shape))
        for origin in range(automaton.states):
            state = origin
            for symbol in row:
                weights[origin] *= automaton.probabilities[state, symbol]
                counts[origin, state, symbol] += 1
                state = automaton.transitions[state, symbol]
        expected += np.average(counts, axis=0, weights=weights)
    found = expected_counts(automaton, Words.of(Sequences.of(rows), 3))
    assert found == pytest.approx(expected, abs=1e-6)
