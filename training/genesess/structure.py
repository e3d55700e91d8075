"""Step two: states and transitions, grown from the synchronising context."""

from operator import mul

import numpy as np

from zcor.models.compiled import Ints
from zcor.models.pfsa.chains import closed_components, transition_matrix
from zcor.training.genesess.derivatives import MIN_OCCURRENCES, Context, Derivatives


class _State:
    """An identifier, with its own derivative and those one symbol further on (Definition 2, order two).

    The paper compares the first alone, which merges states that differ only in where they lead.
    """

    def __init__(self, identifier: Context, derivatives: Derivatives) -> None:
        self.identifier = identifier
        self.successors = [(*identifier, symbol) for symbol in range(derivatives.alphabet_size)]
        self.future = [derivatives.after(each) for each in (identifier, *self.successors)]
        self.counts = [count for derivative in self.future for count in derivative.counts]
        self.logs = [log for derivative in self.future for log in derivative.logs]
        self.is_rare = self.future[0].occurrences < MIN_OCCURRENCES

    def resembles(self, other: "_State", epsilon: float) -> bool:
        pairs = zip(self.future, other.future, strict=True)
        return all(ours.resembles(theirs, epsilon) for ours, theirs in pairs)

    def fit(self, other: "_State") -> float:
        """The log-probability, from the other state, of what followed this one."""
        return float(sum(map(mul, self.counts, other.logs)))


def find_structure(derivatives: Derivatives, epsilon: float, max_states: int) -> tuple[Ints, Ints]:
    """Lines 5 to 19: the transitions, and the symbols counted after each state's identifier."""
    states = [_State(derivatives.synchronising_context(epsilon), derivatives)]
    transitions = [
        [_destination(derivatives, context, states, epsilon, max_states) for context in state.successors]
        for state in states  # The list grows as it is read, which makes the search breadth-first.
    ]
    return _strongly_connected(np.array(transitions), np.array([state.future[0].counts for state in states]))


def _destination(
    derivatives: Derivatives, context: Context, states: list[_State], epsilon: float, max_states: int
) -> int:
    """The state that the context leads to, which is added to `states` if it is a new one."""
    candidate = _State(context, derivatives)
    if candidate.is_rare:
        while candidate.is_rare and candidate.identifier:
            candidate = _State(candidate.identifier[1:], derivatives)
    elif len(states) < max_states and not any(candidate.resembles(state, epsilon) for state in states):
        states.append(candidate)
        return len(states) - 1
    return max(range(len(states)), key=lambda index: candidate.fit(states[index]))


def _strongly_connected(transitions: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """Line 19: of the components that no transition leaves, the one whose identifiers occur most."""
    components = closed_components(transition_matrix(transitions, np.ones(transitions.shape)))
    kept = max(components, key=lambda states: int(counts[states].sum()))
    # States are ordered by their counts, so that equal structures from different starts compare equal.
    kept = kept[np.argsort(counts[kept, 0] / (counts[kept].sum(axis=1) + 1), kind="stable")]
    labels = np.zeros(len(transitions), np.int64)
    labels[kept] = np.arange(len(kept))
    return labels[transitions[kept]], counts[kept]
