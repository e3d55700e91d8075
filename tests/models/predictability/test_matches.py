from math import log2

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from tests.models.predictability import naive
from zcor.models.predictability.lanes import LANES
from zcor.models.predictability.matches import SHORT, WORK_SHAPE, _match_by_automaton, correlated_entropies


@njit
def both_ways(sequences):
    work, entropies, length = np.full(WORK_SHAPE, 7, np.int16), np.empty(LANES), sequences.shape[1]
    correlated_entropies(sequences, length, work, entropies)
    return entropies, length * log2(length) / (length + _match_by_automaton(sequences[0], length))


def estimates(sequence):
    _, numbers = np.unique(list(sequence), return_inverse=True)
    in_lanes, by_automaton = both_ways(np.tile(numbers, (LANES, 1)))
    return in_lanes[0], by_automaton


@pytest.mark.parametrize("length", [2, 61, SHORT, SHORT + 1])
def test_each_lane_has_its_own_sequence(length):
    alphabets = np.arange(2, LANES + 2)[:, None]
    sequences = np.random.default_rng(length).integers(alphabets, size=(LANES, length))
    expected = [naive.correlated_entropy(row) for row in sequences.tolist()]
    assert both_ways(sequences)[0] == pytest.approx(expected, rel=1e-12)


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
