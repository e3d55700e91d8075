from math import log2

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from tests.models.predictability import naive
from zcor.models.predictability.matches import SHORT, WORK_SHAPE, _match_by_automaton, correlated_entropy


@njit
def both_ways(symbols):
    work, length = np.zeros(WORK_SHAPE, np.uint64), len(symbols)
    correlated_entropy(np.arange(SHORT) % 3, SHORT, work)  # An earlier patient must leave no trace.
    by_automaton = length * log2(length) / (length + _match_by_automaton(symbols, length))
    return correlated_entropy(symbols, length, work), by_automaton


def estimates(sequence):
    return both_ways(np.unique(list(sequence), return_inverse=True)[1])


@pytest.mark.parametrize("length", [2, 61, 64, 65, 128, 129, SHORT, SHORT + 1])
@pytest.mark.parametrize("alphabet", [1, 2, 5, 17])
def test_lengths_around_a_word_and_around_the_change_of_method(alphabet, length):
    sequence = np.random.default_rng(length).integers(alphabet, size=length).tolist()
    assert estimates(sequence) == pytest.approx((naive.correlated_entropy(sequence),) * 2, rel=1e-12)


@pytest.mark.parametrize(
    ("text", "expected"), [("ab", 1), ("aaaa", 1), ("abcd", 2), ("abab", 8 / 7), ("abracadabra", 1.654511)]
)
def test_worked_examples(text, expected):
    assert estimates(text) == pytest.approx((expected, expected), abs=1e-6)


@given(
    st.lists(st.tuples(st.text("abc", min_size=1, max_size=12), st.integers(1, 40)), min_size=2, max_size=5)
)
def test_repetitive_sequences_equal_the_twin(runs):
    text = "".join(motif * repeats for motif, repeats in runs)
    assert estimates(text) == pytest.approx((naive.correlated_entropy(text),) * 2, rel=1e-12)


@given(st.integers(1, 60), st.integers(2, 300), st.integers(0, 2**32))
def test_random_sequences_equal_the_twin(alphabet, length, seed):
    sequence = np.random.default_rng(seed).integers(alphabet, size=length).tolist()
    assert estimates(sequence) == pytest.approx((naive.correlated_entropy(sequence),) * 2, rel=1e-12)


def test_a_very_long_constant_sequence_has_its_closed_form():
    length = 100_000
    total = sum(min(k, length - k) + 1 for k in range(length))
    assert estimates([0] * length)[0] == pytest.approx(length * log2(length) / total)
