"""A probabilistic finite-state automaton (Definition 4), with its entropy rate and divergence (Theorem 1)."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from zcor.models.compiled import Floats, Ints
from zcor.models.errors import InputError
from zcor.models.pfsa.chains import closed_components, stationary_distribution, transition_matrix
from zcor.models.pfsa.likelihood import WordTables, surprisals
from zcor.models.pfsa.sequences import MAX_ALPHABET, Sequences, Words, vocabulary

MAX_STATES = 64


class Automaton:
    """In state q, symbol s comes with chance `probabilities[q, s]` and leads to `transitions[q, s]`."""

    def __init__(self, transitions: ArrayLike, probabilities: ArrayLike) -> None:
        self.transitions: Ints = np.array(transitions, np.int64)
        self.probabilities: Floats = np.array(probabilities, np.float64)
        if self.transitions.ndim != 2 or self.transitions.shape != self.probabilities.shape:
            raise InputError("An automaton needs a transition and a probability for each state and symbol.")
        self.states, self.alphabet_size = self.transitions.shape
        if not (1 <= self.states <= MAX_STATES and 1 <= self.alphabet_size <= MAX_ALPHABET):
            raise InputError(f"An automaton has 1 to {MAX_STATES} states and 1 to {MAX_ALPHABET} symbols.")
        if not 0 <= self.transitions.min() <= self.transitions.max() < self.states:
            raise InputError("A transition of the automaton leads to a state that it does not have.")
        if not (self.probabilities.min() >= 0 and abs(self.probabilities.sum(axis=1) - 1).max() < 1e-6):
            raise InputError("The probabilities of each state must be non-negative and sum to 1.")
        matrix = transition_matrix(self.transitions, self.probabilities)
        if len(closed_components(matrix)[0]) < self.states:
            raise InputError("Every state of an automaton must be reachable from every other.")
        self.stationary = stationary_distribution(matrix)

    def __repr__(self) -> str:
        return f"Automaton(states={self.states}, alphabet_size={self.alphabet_size})"

    @cached_property
    def word_tables(self) -> WordTables:
        spellings = vocabulary(self.alphabet_size)
        return WordTables.of(self.transitions, self.probabilities, self.stationary, spellings)

    def entropy_rate(self) -> float:
        """Eq. 17, in bits a symbol."""
        return float(self.stationary @ _cross_entropies(self.probabilities, self.probabilities))

    def divergence(self, other: "Automaton") -> float:
        """The Kullback-Leibler divergence of `other` from this process (Eq. 18), in bits a symbol.

        Both automata read this one's symbols, so pairs of their states form a Markov chain. Where it has
        several closed components, the likelihood is soon all on the one that fits best: the joint pairs.
        """
        if other.alphabet_size != self.alphabet_size:
            raise InputError("A divergence needs two automata over the same alphabet.")
        ours, theirs = np.divmod(np.arange(self.states * other.states), other.states)
        pair_transitions = self.transitions[ours] * other.states + other.transitions[theirs]
        matrix = transition_matrix(pair_transitions, self.probabilities[ours])
        costs = _cross_entropies(self.probabilities[ours], other.probabilities[theirs])
        cross_entropy = min(
            float(stationary_distribution(matrix[np.ix_(pairs, pairs)]) @ costs[pairs])
            for pairs in closed_components(matrix)
        )
        return max(cross_entropy - self.entropy_rate(), 0.0)

    def log_likelihood(self, sequences: Sequences) -> Floats:
        """Algorithm 2 for each sequence, in bits a symbol: infinite if impossible, NaN if empty."""
        sequences = sequences.checked(self.alphabet_size)
        bits, _ = surprisals(self.word_tables, Words.of(sequences, self.alphabet_size))
        with np.errstate(invalid="ignore"):
            return np.divide(bits, np.diff(sequences.offsets))

    def sample(self, count: int, length: int, seed: int) -> Sequences:
        """Independent sequences, each from a state drawn from the stationary distribution."""
        random = np.random.default_rng(seed)
        cumulative = self.probabilities.cumsum(axis=1)
        cumulative /= cumulative[:, -1:]
        states = random.choice(self.states, count, p=self.stationary / self.stationary.sum())
        symbols = np.empty((count, length), np.uint8)
        for position in range(length):
            symbols[:, position] = (cumulative[states] <= random.random((count, 1))).sum(axis=1)
            states = self.transitions[states, symbols[:, position]]
        return Sequences(np.arange(count + 1) * length, symbols.ravel())


def _cross_entropies(actual: Floats, assumed: Floats) -> Floats:
    """The bits a symbol, row by row, of coding draws from `actual` as though they came from `assumed`."""
    with np.errstate(divide="ignore"):
        bits: Floats = -(actual * np.log2(np.where(actual > 0, assumed, 1))).sum(axis=1)
    return bits
