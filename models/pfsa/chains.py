"""What automata need to know of a Markov chain: where it ends up, and how long it stays in each state."""

import numpy as np

from zcor.models.compiled import Floats, Ints


def transition_matrix(transitions: Ints, probabilities: Floats) -> Floats:
    """Eq. 7: the chance of moving from each state to each state, whatever the symbol."""
    states = len(transitions)
    cells = np.arange(states)[:, None] * states + transitions
    sums = np.bincount(cells.ravel(), probabilities.ravel(), states * states)
    return np.asarray(sums, np.float64).reshape(states, states)


def closed_components(matrix: Floats) -> list[Ints]:
    """The strongly connected sets of states that no edge leaves. There is always at least one."""
    reach = np.sign(matrix + np.eye(len(matrix)))
    for _ in range((len(matrix) - 1).bit_length()):
        reach = np.sign(reach @ reach)
    is_closed = (reach <= reach.T).all(axis=1)
    is_first = reach.argmax(axis=1) == np.arange(len(matrix))
    return [np.flatnonzero(row) for row in reach[is_closed & is_first]]


def stationary_distribution(matrix: Floats) -> Floats:
    """The one distribution that a strongly connected chain leaves unchanged, periodic or not."""
    states = len(matrix)
    solution: Floats = np.linalg.solve(matrix.T - np.eye(states) + 1, np.ones(states))
    return solution.clip(min=0)
