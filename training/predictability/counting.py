"""Fitting n-gram models. The trie is built once, and a fold enters or leaves by changing counts alone."""

import numpy as np

from zcor.models.compiled import Bools, Ints, kernel
from zcor.models.predictability.ngrams import BOUNDARY, ESCAPE, ROOT, SEEN, TOTAL, NGrams, context_of
from zcor.models.store.artifact import MIN_PATIENTS


def fit(tokens: Ints, size: int, order: int, delta: float = 0.0) -> tuple[NGrams, Ints]:
    """The model of these tokens, from an alphabet of `size`, and what `NGrams.locate` would give for them."""
    by_symbol = np.argsort(tokens.astype(np.min_scalar_type(size)), kind="stable")  # A radix sort, if narrow.
    in_order, follows = tokens[by_symbol], tokens[:-1] != BOUNDARY
    nodes = np.empty((order, len(tokens)), np.int32)
    symbols = [np.array([BOUNDARY], np.int32), np.arange(size, dtype=np.int32)]
    children, start = [np.array([size], np.int32)], [ROOT]
    # Until the end, nodes are numbered within their depth, where the start tokens are 0.
    nodes[0], parents = tokens, np.zeros(len(tokens), np.int32)
    for depth in range(1, order):
        np.multiply(nodes[depth - 1, :-1], follows, out=parents[1:])
        families, deeper = np.zeros((len(symbols[-1]), 2), np.int32), np.empty(len(tokens) + 1, np.int32)
        made = _branch(tokens, by_symbol, in_order, parents, families, nodes[depth], deeper)
        start.append(start[-1] + len(symbols[-2]))
        children.append(families[:, 0].copy())
        symbols.append(deeper[:made].copy())
    nodes += np.cumsum([len(part) for part in symbols[:-1]], dtype=np.int32)[:, None]

    symbol, first_child = np.concatenate(symbols), np.cumsum(np.concatenate([[1], *children]), dtype=np.int32)
    counts = np.zeros((len(symbol), 3), np.int32)
    model = NGrams(symbol, counts, first_child, np.array(start, np.int32), float(delta))
    nodes = np.ascontiguousarray(nodes.T)
    tally(model, tokens, nodes, 1)
    return model, nodes


@kernel
def _branch(
    tokens: Ints, by_symbol: Ints, in_order: Ints, parents: Ints, families: Ints, nodes: Ints, symbols: Ints
) -> int:
    """Add a depth to the trie, and return how many nodes it has.

    Taking positions in order of symbol, a parent meets its children in order, so nothing is hashed or sorted.
    """
    children, latest, first = 0, 1, 1  # Columns of `families`: the second is reused for the first child.
    families[0, children], families[0, latest], symbols[0] = 1, BOUNDARY, BOUNDARY  # The start tokens.
    for place in range(len(tokens)):
        position = by_symbol[place]
        parent = parents[position]
        count = families[parent, children]
        count += (count == 0) | (families[parent, latest] != in_order[place])
        families[parent, children], families[parent, latest] = count, in_order[place]
        nodes[position] = count - 1
    made = 0
    for parent in range(len(families)):
        families[parent, first] = made
        made += families[parent, children]
    for position in range(len(tokens)):
        nodes[position] += families[parents[position], first]
        symbols[nodes[position]] = tokens[position]
    return made


@kernel
def tally(model: NGrams, tokens: Ints, nodes: Ints, sign: int) -> None:
    """Add these histories to the model's counts, or with a `sign` of -1 take them out."""
    counts, start = model.counts, model.start
    for position in range(len(tokens)):
        for depth in range(len(start)):
            context, node = context_of(start, tokens, nodes, position, depth), nodes[position, depth]
            before = counts[node, SEEN]
            counts[node, SEEN] = before + sign
            counts[context, TOTAL] += sign
            counts[context, ESCAPE] += sign * ((before == 0) | (before + sign == 0))


@kernel
def common(tokens: Ints, nodes: Ints, count: int) -> Bools:
    """Which of `count` nodes occur in enough patients to be published."""
    latest, patients = np.zeros(count, np.int32), np.zeros(count, np.int32)
    patient = 1
    for position in range(len(tokens)):
        for depth in range(nodes.shape[1]):
            node = nodes[position, depth]
            patients[node] += latest[node] != patient
            latest[node] = patient
        patient += tokens[position] == BOUNDARY
    return patients >= MIN_PATIENTS


def prune(model: NGrams, keep: Bools) -> NGrams:
    """Drop the other n-grams of a Witten-Bell model, whose probability passes to the shorter context."""
    stays = keep.copy()
    stays[: 1 + model.size] = stays[model.start] = True
    place = np.concatenate(([0], np.cumsum(stays))).astype(np.int32)
    first_child = place[model.first_child[np.append(stays[: len(model.first_child) - 1], True)]]

    counts = model.counts[stays]
    counts[:, SEEN] *= keep[stays]
    contexts = counts[: len(first_child) - 1]
    total = np.diff(np.concatenate(([0], np.cumsum(counts[:, SEEN])))[first_child])
    # A context with no child left passes everything on, and needs no count to say so.
    contexts[:, ESCAPE] = (contexts[:, ESCAPE] + contexts[:, TOTAL] - total) * (total > 0)
    contexts[:, TOTAL] = total
    return NGrams(model.symbol[stays], counts, first_child, place[model.start], 0.0)
