"""The Lempel-Ziv estimate of the entropy rate, which the paper calls the correlated entropy.

Γ at position k is one more than the longest match: the longest substring starting at k that lies wholly
inside the first k symbols. Symbols are numbered from 0, and there are no more of them than positions.
"""

from math import log2

import numpy as np
from numpy.typing import NDArray

from zcor.models.compiled import Ints, inlined_step, step
from zcor.models.hashing import ABSENT, find_slot, mix, slots_for

Bits = NDArray[np.uint64]

SHORT = 512
"""Up to this length, matching with sets of bits beats the linear method."""
WORDS = SHORT // 64
BLOCK = 16
"""Loops run over a multiple of this many positions, which leaves their vector instructions no remainder."""
ONE = np.uint64(1)
BELOW = np.array([2 ** min(k, 64) - 1 for k in range(SHORT)], np.uint64)

SPARE, SAME, ENDS = 0, 1, WORDS + 2
WORK_SHAPE = (ENDS + WORDS, 2 * SHORT + 8)  # Rows a power of 2 apart would compete for the processor's cache.
"""Of the zeroed uint64 scratch space that `correlated_entropy` needs."""


@step
def correlated_entropy(symbols: Ints, length: int, work: Bits) -> float:
    """Of the first `length` symbols."""
    matched = (
        _match_by_bits(symbols, length, work) if length <= SHORT else _match_by_automaton(symbols, length)
    )
    return length * log2(length) / (length + matched)


@step
def _match_by_bits(symbols: Ints, length: int, work: Bits) -> int:
    """The sum of the longest matches: for each size, how many positions have a match that long.

    Sets of positions are held 64 to a word, and a word to a row of `work`. Column k of the `SAME` rows holds
    the positions with k's symbol, and of the `ENDS` rows those before k where a match for k ends. The row
    before `ENDS` stays zero, and `SPARE` is left so. Unsigned indices let the loops over k vectorise.
    """
    words, count, padded = (length + 63) // 64, np.uint64(length), np.uint64(-(-length // BLOCK) * BLOCK)
    for word in range(words):
        first = np.uint64(64 * word)
        for k in range(first, min(count, first + np.uint64(64))):
            work[SPARE, np.uint64(symbols[k])] |= ONE << (k - first)
        for k in range(first, count):
            work[SAME + word, k] = work[SPARE, np.uint64(symbols[k])]
        for k in range(padded):
            work[SPARE, k] = 0
        work[SAME + word, count] = 0

    matched = 0
    for size in range(count):
        for word in range(words - 1, -1, -1):
            first = np.uint64(64 * word)
            for k in range(first, padded):
                moved = work[ENDS + word, k] << ONE | work[ENDS + word - 1, k] >> np.uint64(63)
                allowed = moved if size else ~np.uint64(0) * np.uint64(k < count)
                work[ENDS + word, k] = ends = allowed & work[SAME + word, k + size] & BELOW[k - first]
                work[SPARE, k] |= ends
        found = 0
        for k in range(padded):
            found += work[SPARE, k] != 0
            work[SPARE, k] = 0
        if not found:
            break
        matched += found
    return matched


@step
def _match_by_automaton(symbols: Ints, length: int) -> int:
    """The sum of the longest matches in linear time, from the sequence's suffix automaton."""
    states, edges = np.empty((4, 2 * length + 1), np.int64), np.empty((4, 3 * length), np.int64)
    longest, link, first_end, last_edge = states[0], states[1], states[2], states[3]
    key, label, target, sibling = edges[0], edges[1], edges[2], edges[3]
    slots = np.full(slots_for(len(key)), ABSENT)  # Finds an edge by its state and symbol.
    root = whole = count = made = 0
    longest[root], link[root], last_edge[root] = 0, ABSENT, ABSENT

    for end in range(length):
        symbol, state = symbols[end], whole
        whole = count = count + 1
        longest[whole], link[whole], first_end[whole], last_edge[whole] = end + 1, root, end, ABSENT
        while state != ABSENT:
            edge = _edge(slots, key, state, symbol)
            if edge != ABSENT:
                break
            made = _add_edge(slots, edges, last_edge, made, state, symbol, whole)
            state = link[state]
        if state == ABSENT:
            continue
        old = link[whole] = target[edge]
        if longest[old] == longest[state] + 1:
            continue
        clone = count = count + 1
        longest[clone], link[clone], first_end[clone] = longest[state] + 1, link[old], first_end[old]
        link[old] = link[whole] = clone
        copied, last_edge[clone] = last_edge[old], ABSENT
        while copied != ABSENT:
            made = _add_edge(slots, edges, last_edge, made, clone, label[copied], target[copied])
            copied = sibling[copied]
        while state != ABSENT:
            edge = _edge(slots, key, state, symbol)
            if target[edge] != old:
                break
            target[edge], state = clone, link[state]

    # The match at k, less its first symbol, is a match at k + 1.
    state, size, matched = root, 0, 0
    for k in range(length):
        while k + size < length:
            following = target[_edge(slots, key, state, symbols[k + size])]
            if first_end[following] >= k:
                break
            state, size = following, size + 1
        matched += size
        if size:
            size -= 1
            if size == longest[link[state]]:
                state = link[state]
    return matched


@inlined_step
def _edge(slots: Ints, key: Ints, state: int, symbol: int) -> int:
    return int(slots[find_slot(slots, key, mix(state, symbol))])


@inlined_step
def _add_edge(slots: Ints, edges: Ints, last_edge: Ints, edge: int, state: int, symbol: int, to: int) -> int:
    """Returns the next edge's number."""
    edges[0, edge], edges[1, edge] = mix(state, symbol), symbol
    edges[2, edge], edges[3, edge] = to, last_edge[state]
    slots[find_slot(slots, edges[0], edges[0, edge])] = last_edge[state] = edge
    return edge + 1
