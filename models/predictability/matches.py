"""The Lempel-Ziv estimate of the entropy rate, which the paper calls the correlated entropy.

Γ at position k is one more than the longest match: the longest substring starting at k that lies wholly
inside the first k symbols. Symbols are numbered from 0, and there are no more of them than positions.
"""

from math import log2

import numpy as np

from zcor.models.compiled import Floats, Ints, step
from zcor.models.predictability.lanes import LANES, larger, load, plus_one, smaller, store, where_equal, zeros
from zcor.models.predictability.sequence import mix

SHORT = 3000
"""Up to this length, comparing all pairs of positions in vector registers beats the linear method."""

WORK_SHAPE = (3, SHORT, LANES)
"""Of the int16 scratch space that `correlated_entropies` needs."""


@step
def correlated_entropies(sequences: Ints, length: int, work: Ints, entropies: Floats) -> None:
    """Of `LANES` sequences at once: the first `length` symbols of each row."""
    if length <= SHORT:
        _match_by_pairs(sequences, length, work)
    bits = length * log2(length)
    for lane in range(LANES):
        matched = 0
        if length <= SHORT:
            for k in range(length):
                matched += work[2, k, lane]
        else:
            matched = _match_by_automaton(sequences[lane], length)
        entropies[lane] = bits / (length + matched)


@step
def _match_by_pairs(sequences: Ints, length: int, work: Ints) -> None:
    """Leave the longest matches in `work[2]`. Going backwards, follows the match at each distance."""
    symbols, matches, longest_matches = work[0], work[1], work[2]
    for k in range(length):
        for lane in range(LANES):
            symbols[k, lane] = sequences[lane, k]
        store(matches, k, zeros())
    for k in range(length - 1, -1, -1):
        symbol, longest, limit = load(symbols, k), zeros(), zeros()
        for distance in range(1, k + 1):
            limit = plus_one(limit)  # A match ends before k.
            longer = smaller(plus_one(load(matches, distance)), limit)
            match = where_equal(load(symbols, k - distance), symbol, longer)
            store(matches, distance, match)
            longest = larger(longest, match)
        store(longest_matches, k, longest)


@step
def _match_by_automaton(symbols: Ints, length: int) -> int:
    """The sum of the longest matches in linear time, from the sequence's suffix automaton."""
    states = np.empty((2 * length + 1, 4), np.int64)
    longest, link, first_end, last_edge = states[:, 0], states[:, 1], states[:, 2], states[:, 3]
    edges = np.empty((6 * length, 4), np.int64)  # A hash table of (source, symbol), never over half full.
    source, label, target, sibling = edges[:, 0], edges[:, 1], edges[:, 2], edges[:, 3]
    absent, root, no_edge = 0, 1, len(edges)
    for edge in range(len(edges)):
        source[edge] = absent
    longest[root], link[root], last_edge[root] = 0, absent, no_edge

    whole = count = root
    for end in range(length):
        symbol, state = symbols[end], whole
        whole = count = count + 1
        longest[whole], link[whole], first_end[whole], last_edge[whole] = end + 1, root, end, no_edge
        while state != absent:
            edge = _find_edge(edges, state, symbol)
            if source[edge] != absent:
                break
            source[edge], label[edge], target[edge], sibling[edge] = state, symbol, whole, last_edge[state]
            last_edge[state] = edge
            state = link[state]
        if state == absent:
            continue
        old = link[whole] = target[edge]
        if longest[old] == longest[state] + 1:
            continue
        clone = count = count + 1
        longest[clone], link[clone], first_end[clone] = longest[state] + 1, link[old], first_end[old]
        link[old] = link[whole] = clone
        copied, previous = last_edge[old], no_edge
        while copied != no_edge:
            edge = _find_edge(edges, clone, label[copied])
            source[edge], label[edge] = clone, label[copied]
            target[edge], sibling[edge] = target[copied], previous
            copied, previous = sibling[copied], edge
        last_edge[clone] = previous
        while state != absent:
            edge = _find_edge(edges, state, symbol)
            if target[edge] != old:
                break
            target[edge] = clone
            state = link[state]

    # The match at k, less its first symbol, is a match at k + 1.
    state, size, matched = root, 0, 0
    for k in range(length):
        while k + size < length:
            following = target[_find_edge(edges, state, symbols[k + size])]
            if first_end[following] >= k:
                break
            state, size = following, size + 1
        matched += size
        if size:
            size -= 1
            if size == longest[link[state]]:
                state = link[state]
    return matched


@step
def _find_edge(edges: Ints, state: int, symbol: int) -> int:
    """The slot that holds this edge, or the empty one where it belongs."""
    slot = (mix(state, symbol) >> 32) * len(edges) >> 31
    while edges[slot, 0] and (edges[slot, 0] != state or edges[slot, 1] != symbol):
        slot = slot + 1 if slot + 1 < len(edges) else 0
    return slot
