"""Algorithm 2 as printed, and random automata to try it on."""

import numpy as np
from hypothesis import strategies as st

from zcor.models.pfsa.automaton import Automaton


def log_likelihood(automaton, sequence):
    states, alphabet_size = automaton.transitions.shape
    gamma = np.zeros((alphabet_size, states, states))
    for (state, symbol), target in np.ndenumerate(automaton.transitions):
        gamma[symbol, state, target] = automaton.probabilities[state, symbol]
    values, vectors = np.linalg.eig(gamma.sum(axis=0).T)
    belief = vectors[:, np.argmin(abs(values - 1))].real
    belief /= belief.sum()
    bits = 0.0
    for symbol in sequence:
        chance = belief @ automaton.probabilities[:, symbol]
        bits -= np.log2(chance)
        belief = belief @ gamma[symbol] / chance
    return bits / len(sequence)


@st.composite
def automata(draw, alphabet_size, max_states=7):
    """One symbol goes round all the states, which connects them. Some automata never synchronise."""
    states = draw(st.integers(1, max_states))
    anywhere = st.lists(st.integers(0, states - 1), min_size=states, max_size=states)
    columns = [draw(anywhere | st.permutations(range(states))) for _ in range(alphabet_size)]
    columns[draw(st.integers(0, alphabet_size - 1))] = np.roll(np.arange(states), -1)
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    weights = random.random((states, alphabet_size)) ** draw(st.sampled_from([1, 4])) + 1e-4
    return Automaton(np.transpose(columns), weights / weights.sum(axis=1, keepdims=True))
