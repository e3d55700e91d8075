"""n-gram models of every order up to some n, in one trie (Eqs. 9 to 11).

Histories are *tokens*: int32 symbols end to end, each history followed by `BOUNDARY`. Predicted, that is the
end token; in a context, it is the start token, repeated as often as the order needs.
"""

from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Floats, Ints, kernel, step

BOUNDARY, UNKNOWN, FIRST_SYMBOL = 0, 1, 2
ROOT, ABSENT = 0, -1
SEEN, TOTAL, ESCAPE = range(3)

BLOCK = 256
"""This many tokens' counts are read in a loop of their own, so that the cache misses overlap."""


class NGrams(NamedTuple):
    """A node is an n-gram, and its children continue it. Nodes are in order of depth, then of text."""

    symbol: Ints
    """Each node's last symbol."""
    counts: Ints
    """Three columns, side by side because a node is the next token's context:

    `SEEN`, how often the node occurred; `TOTAL`, how often one of its children followed it; and `ESCAPE`,
    its weight for the shorter context, which is its distinct continuations and any count pruned from it.
    """
    first_child: Ints
    """A context's children are `first_child[node]:first_child[node + 1]`. The root has every symbol."""
    start: Ints
    """The first node of each depth from 0 to n - 1, which is that many start tokens."""
    delta: float
    """What additive smoothing adds to each count, or 0 for Witten-Bell."""

    @property
    def order(self) -> int:
        return len(self.start)

    @property
    def size(self) -> int:
        """The number of symbols, with `BOUNDARY` and `UNKNOWN`."""
        return int(self.first_child[ROOT + 1] - self.first_child[ROOT])

    def locate(self, tokens: Ints) -> Ints:
        """[position, n - 1]: the node of the n-gram that ends there. A symbol past `size` is `UNKNOWN`."""
        nodes = np.empty((len(tokens), self.order), np.int32)
        _locate(self, tokens, nodes)
        return nodes

    def probabilities(self, tokens: Ints, nodes: Ints, *, continuing: bool = False) -> Floats:
        """[position, n - 1]: each token's probability; if `continuing`, given that the history goes on."""
        out = np.empty(nodes.shape)
        _probabilities(self, tokens, nodes, continuing, out)
        return out

    def cross_entropy(self, tokens: Ints, nodes: Ints) -> Floats:
        """Bits a token under each order, end tokens included (Eq. 15)."""
        return mean_bits(self.probabilities(tokens, nodes))


def mean_bits(probabilities: Floats) -> Floats:
    """Of each column. NumPy's own mean is several times slower on so few columns."""
    return np.asarray(-np.einsum("pc->c", np.log2(probabilities)) / len(probabilities))


# These steps avoid branches, with which Numba would count references to their arrays at every call.


@step
def context_of(start: Ints, tokens: Ints, nodes: Ints, position: int, depth: int) -> int:
    """The node of the `depth` symbols before a position."""
    begins = (depth == 0) | (position == 0) | (tokens[position - 1] == BOUNDARY)
    return begins * start[depth] + (1 - begins) * nodes[position - 1, depth - 1]  # type: ignore[no-any-return]


@step
def smoothing(counts: Ints, context: int, size: int, delta: float) -> tuple[float, float, float]:
    """P = count * `each` + P(shorter context) * `shorter` + `floor`, for either kind of smoothing."""
    total = counts[context, TOTAL] * (context != ABSENT)
    escape = (counts[context, ESCAPE] + (total == 0)) * (delta == 0)  # An unseen context passes all on.
    each = 1 / (total + escape + delta * size)
    return each, escape * each, delta * each


@kernel
def _locate(model: NGrams, tokens: Ints, nodes: Ints) -> None:
    symbols, _, first_child, start, _ = model
    size = first_child[ROOT + 1] - first_child[ROOT]
    for position in range(len(tokens)):
        nodes[position, 0] = first_child[ROOT] + (tokens[position] if tokens[position] < size else UNKNOWN)
    # Searches of one depth are independent, so the processor overlaps their reads of memory.
    for depth in range(1, len(start)):
        for position in range(len(tokens)):
            nodes[position, depth] = ABSENT
            context = context_of(start, tokens, nodes, position, depth)
            if context == ABSENT:
                continue
            wanted = symbols[nodes[position, 0]]
            child, span = first_child[context], first_child[context + 1] - first_child[context]
            while span > 1:
                half = span >> 1
                child += half * (symbols[child + half] <= wanted)
                span -= half
            if span and symbols[child] == wanted:
                nodes[position, depth] = child


@kernel
def _probabilities(model: NGrams, tokens: Ints, nodes: Ints, continuing: bool, out: Floats) -> None:
    symbols, counts, first_child, start, delta = model
    size = first_child[ROOT + 1] - first_child[ROOT]
    for first in range(0, len(tokens), BLOCK):
        last = min(first + BLOCK, len(tokens))
        for position in range(first, last):
            for depth in range(len(start)):
                node = nodes[position, depth]
                out[position, depth] = counts[node, SEEN] * (node != ABSENT)
        for position in range(first, last):
            probability = ending = 1 / size
            for depth in range(len(start)):
                context = context_of(start, tokens, nodes, position, depth)
                each, shorter, floor = smoothing(counts, context, size, delta)
                probability = out[position, depth] * each + probability * shorter + floor
                out[position, depth] = probability
                if continuing:
                    ending = ending * shorter + floor
                    if (
                        context != ABSENT
                        and counts[context, TOTAL]
                        and symbols[first_child[context]] == BOUNDARY
                    ):
                        ending += counts[first_child[context], SEEN] * each
                    out[position, depth] /= 1 - ending
