import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.models.pfsa import naive
from zcor.models.errors import InputError
from zcor.models.pfsa.automaton import Automaton
from zcor.models.pfsa.sequences import Sequences

EVEN = Automaton([[0, 1], [0, 0]], [[0.5, 0.5], [0, 1]])
PARITY = Automaton([[0, 1], [1, 0]], [[0.8, 0.2], [0.3, 0.7]])
COIN = Automaton([[0, 0]], [[0.5, 0.5]])


@given(st.data(), st.sampled_from([1, 2, 3, 4, 16]))
def test_likelihood_equals_algorithm_2(data, alphabet_size):
    automaton = data.draw(naive.automata(alphabet_size))
    sequence = st.lists(st.integers(0, alphabet_size - 1), min_size=1, max_size=60)
    sequences = data.draw(st.lists(sequence, max_size=4))
    expected = [naive.log_likelihood(automaton, each) for each in sequences]
    assert automaton.log_likelihood(Sequences.of(sequences)) == pytest.approx(expected, abs=1e-9)


def test_likelihood_equals_the_reference_values(reference_data):
    models = json.loads((reference_data / "pfsa" / "zedsuite_llk.json").read_text())["models"]
    assert models
    for model in models:
        automaton = Automaton(model["transitions"], model["probabilities"])
        found = automaton.log_likelihood(Sequences.of(case["sequence"] for case in model["cases"]))
        expected = [np.inf if case["algorithm2"] is None else case["algorithm2"] for case in model["cases"]]
        assert found == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("automaton", [COIN, PARITY])
def test_long_sequences_do_not_underflow(automaton):
    sequences = COIN.sample(1, 5000, seed=0)
    expected = naive.log_likelihood(automaton, sequences.symbols)
    assert automaton.log_likelihood(sequences) == pytest.approx([expected], abs=1e-9)


def test_impossible_and_empty_sequences():
    found = EVEN.log_likelihood(Sequences.of([[0, 1, 0], [], [0, 1, 1, 0]]))
    assert found == pytest.approx([np.inf, np.nan, np.log2(12) / 4], nan_ok=True)


def test_entropy_rate_and_divergence_of_the_even_process():
    assert EVEN.entropy_rate() == pytest.approx(2 / 3)
    assert EVEN.divergence(COIN) == pytest.approx(1 / 3)
    assert COIN.divergence(EVEN) == np.inf


def test_relabelled_states_do_not_diverge_though_they_never_synchronise():
    relabelled = Automaton(PARITY.transitions, PARITY.probabilities[::-1])
    assert PARITY.divergence(relabelled) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    "model",
    [
        PARITY,
        Automaton([[0, 1], [0, 1]], [[0.9, 0.1], [0.4, 0.6]]),
        Automaton([[0, 1], [1, 0]], [[0.4, 0.6], [0.6, 0.4]]),
        Automaton([[1, 1], [2, 2], [0, 0]], [[0.9, 0.1], [0.2, 0.8], [0.5, 0.5]]),
    ],
)
@pytest.mark.parametrize("source", [EVEN, PARITY])
def test_likelihood_converges_to_entropy_plus_divergence(source, model):
    """Theorem 2."""
    found = model.log_likelihood(source.sample(100, 4000, seed=1)).mean()
    assert found == pytest.approx(source.entropy_rate() + source.divergence(model), abs=0.02)


@pytest.mark.parametrize(
    ("transitions", "probabilities", "cause"),
    [
        ([[0, 0]], [[1.0]], "for each state and symbol"),
        ([[0, 1]], [[0.5, 0.5]], "does not have"),
        ([[0, -1]], [[0.5, 0.5]], "does not have"),
        ([[0, 0]], [[0.5, 0.6]], "sum to 1"),
        ([[0, 0]], [[np.nan, 1]], "sum to 1"),
        ([[0, 1], [1, 1]], [[0.5, 0.5]] * 2, "reachable"),
    ],
)
def test_malformed_automata_are_refused(transitions, probabilities, cause):
    with pytest.raises(InputError, match=cause):
        Automaton(transitions, probabilities)


@pytest.mark.parametrize(
    ("offsets", "symbols", "cause"),
    [([0, 2], [0, 2], "between 0 and 1"), ([0, 3], [0, 1], "offsets"), ([0, 2, 1], [0, 1], "offsets")],
)
def test_malformed_sequences_are_refused(offsets, symbols, cause):
    with pytest.raises(InputError, match=cause):
        COIN.log_likelihood(Sequences(np.array(offsets), np.array(symbols)))
