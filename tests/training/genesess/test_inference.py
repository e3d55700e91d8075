import numpy as np
import pytest

from zcor.models.errors import LimitError
from zcor.models.pfsa.automaton import Automaton
from zcor.models.pfsa.sequences import Sequences
from zcor.training.genesess import infer, refit


def binary(transitions, ones):
    return Automaton(transitions, [[1 - one, one] for one in ones])


SOURCES = {
    "independent": Automaton([[0, 0, 0]], [[0.6, 0.1, 0.3]]),
    "markov": binary([[0, 1], [0, 1]], [0.2, 0.65]),
    # Some of its states predict the next symbol alike, and differ only in where they lead.
    "third order": binary(
        [[2 * q % 8, (2 * q + 1) % 8] for q in range(8)], [0.3, 0.7, 0.7, 0.3, 0.1, 0.3, 0.9, 0.5]
    ),
    # The last three are no Markov chains of any order, and the last two never synchronise.
    "even process": binary([[0, 1], [0, 0]], [0.5, 1]),
    "parity": binary([[0, 1], [1, 0]], [0.15, 0.75]),
    "period three": binary([[1, 1], [2, 2], [0, 0]], [0.1, 0.9, 0.4]),
}


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("seed", range(3))
def test_known_automata_are_recovered_from_short_sequences(name, seed):
    source = SOURCES[name]
    found = infer(source.sample(5000, 104, seed), source.alphabet_size, seed)
    held_out = source.sample(2000, 104, seed + 100)
    assert (found.log_likelihood(held_out) - source.log_likelihood(held_out)).mean() < 0.005
    assert source.divergence(found) < 0.005
    assert found.states == source.states


def test_one_long_sequence_is_enough():
    source = SOURCES["even process"]
    assert source.divergence(infer(source.sample(1, 20_000, 0), 2, 0)) < 0.005


def test_order_among_rare_symbols_is_found():
    source = Automaton([[0, 1, 0], [0, 1, 0]], [[0.897, 0.003, 0.1], [0.88, 0.02, 0.1]])
    found = infer(source.sample(20_000, 104, 0), 3, 0)
    after_the_symbol = found.transitions[found.stationary.argmax(), 1]
    assert found.probabilities[after_the_symbol, 1] == pytest.approx(0.02, abs=0.006)


def test_sequences_are_never_joined():
    """Joined, these would show every 1 followed by a 0."""
    found = infer(Sequences.of([[0], [1]] * 2000), 2, 0)
    assert found.probabilities == pytest.approx(np.array([[0.5, 0.5]]))


@pytest.mark.parametrize("seed", range(10))
def test_noise_in_a_small_sample_spawns_no_states(seed):
    source = Automaton([[0, 0, 0]], [[0.85, 0.01, 0.14]])
    assert infer(source.sample(20, 104, seed), 3, seed).states == 1


@pytest.mark.parametrize("sequences", [[], [[]], [[0]], [[0] * 104] * 50, [[0, 2] * 50] * 50])
def test_no_history_is_impossible_whatever_the_data(sequences):
    assert infer(Sequences.of(sequences), 3, 0).probabilities.min() > 0


def test_same_data_and_seed_give_the_same_automaton():
    sequences = SOURCES["third order"].sample(200, 104, 0)
    first, second = infer(sequences, 2, 7), infer(sequences, 2, 7)
    assert np.array_equal(first.transitions, second.transitions)
    assert np.array_equal(first.probabilities, second.probabilities)


def test_states_are_capped():
    assert 1 < infer(SOURCES["third order"].sample(2000, 104, 0), 2, 0, max_states=4).states <= 4


def test_a_large_alphabet_is_refused():
    with pytest.raises(LimitError, match="at most 32"):
        infer(Sequences.of([[0]]), 33, 0)


@pytest.mark.parametrize("start", ["parity", "even process"])
def test_refit_keeps_the_structure_and_learns_the_probabilities(start):
    source = binary(SOURCES[start].transitions, [0.3, 0.6])
    found = refit(SOURCES[start], source.sample(3000, 104, 0))
    assert np.array_equal(found.transitions, source.transitions)
    assert found.probabilities == pytest.approx(source.probabilities, abs=0.01)
