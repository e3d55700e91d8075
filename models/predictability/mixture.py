"""The mixed model: the population's n-grams beside the patient's own history, since patients repeat codes.

Its components are the n-gram model of each order, each code's share of the patient's last 8, 64 and 1,024
codes, and what has followed the latest code in this patient. Their weights depend on how long the history
is so far. All probabilities are conditional on there being another diagnosis.

A token past the n-grams' alphabet is a code that only this history knows. The first time, it costs what
`UNKNOWN` does; from then on the patient's own components predict it.
"""

from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Floats, Ints, kernel, step
from zcor.models.predictability.ngrams import ABSENT, BOUNDARY, ROOT, SEEN, NGrams, context_of, smoothing

WINDOWS = (8, 64, 1024)
MEMORY = WINDOWS[-1]
LONGEST = len(WINDOWS) - 1
OWN_COMPONENTS = len(WINDOWS) + 1

STAGES = np.array([0, 1, 4, 16, 64, 256])
"""The lengths of history at which a new row of weights begins."""


class Reading(NamedTuple):
    """Tokens, with what the kernels need to know at each position."""

    tokens: Ints
    nodes: Ints
    past: Ints
    """How many codes of the same history come before."""
    stage: Ints

    @staticmethod
    def of(tokens: Ints, nodes: Ints) -> "Reading":
        after = np.arange(1, len(tokens) + 1)
        past = np.zeros(len(tokens), np.int64)
        past[1:] = (after - np.maximum.accumulate(after * (tokens == BOUNDARY)))[:-1]
        return Reading(tokens, nodes, past, STAGES.searchsorted(past, side="right") - 1)


def components(model: NGrams, reading: Reading) -> Floats:
    """[position, component]: each token's probability. The rows of end tokens mean nothing."""
    population = model.probabilities(reading.tokens, reading.nodes, continuing=True)
    own = np.zeros((len(population), OWN_COMPONENTS))
    _own_components(reading.tokens, reading.past, own)
    population[(reading.tokens >= model.size) & (own[:, LONGEST] > 0)] = 0
    return np.concatenate((population, own), axis=1)


def mixed(parts: Floats, weights: Floats, reading: Reading) -> Floats:
    """Each token's probability, from its `components`."""
    return np.einsum("pc,pc->p", parts, weights[reading.stage])  # type: ignore[no-any-return]


@kernel
def forecast(model: NGrams, weights: Floats, reading: Reading, position: int, out: Floats) -> None:
    """Fill `out[n - 1]` with each order's distribution at a position, end token included, then the mixed one.

    `out` has a column for every token, and comes zeroed past the n-grams' alphabet.
    """
    symbols, counts, first_child, start, delta = model
    tokens, nodes, past, stage = reading
    order, size = len(start), first_child[ROOT + 1] - first_child[ROOT]
    weight, blend = weights[stage[position]], out[order]
    blend.fill(0)
    for earlier in range(position - min(past[position], MEMORY), position):
        if not blend[tokens[earlier]]:
            shares = _own_shares(tokens, position, past[position], tokens[earlier])
            for part in range(OWN_COMPONENTS):
                blend[tokens[earlier]] += weight[order + part] * shares[part]

    for depth in range(order):
        context = context_of(start, tokens, nodes, position, depth)
        each, shorter, floor = smoothing(counts, context, size, delta)
        row, below = out[depth], out[max(depth - 1, 0)]
        for token in range(size):
            row[token] = (below[token] * shorter if depth else shorter / size) + floor
        if context != ABSENT:
            for child in range(first_child[context], first_child[context + 1]):
                row[symbols[child]] += counts[child, SEEN] * each
        scale = weight[depth] / (1 - row[BOUNDARY])
        for token in range(size):
            blend[token] += row[token] * scale
    blend[BOUNDARY] = 0


@kernel
def _own_components(tokens: Ints, past: Ints, out: Floats) -> None:
    for position in range(len(tokens)):
        if past[position]:
            shares = _own_shares(tokens, position, past[position], tokens[position])
            for part in range(OWN_COMPONENTS):
                out[position, part] = shares[part]


@step
def _own_shares(tokens: Ints, position: int, past: int, token: int) -> tuple[float, float, float, float]:
    """A token's probability under each of the patient's own components."""
    recent = _share(tokens, position, min(past, WINDOWS[0]), token)
    middle = _share(tokens, position, min(past, WINDOWS[1]), token)
    longest = _share(tokens, position, min(past, MEMORY), token)
    latest, chances, followed = tokens[position - 1], 0, 0
    for earlier in range(position - min(past, MEMORY), position - 1):
        same = tokens[np.uint64(earlier)] == latest
        chances += same
        followed += same & (tokens[np.uint64(earlier + 1)] == token)
    return recent, middle, longest, (followed + longest) / (chances + 1)


@step
def _share(tokens: Ints, position: int, window: int, token: int) -> float:
    count = 0
    for earlier in range(position - window, position):
        count += tokens[np.uint64(earlier)] == token  # An unsigned index lets the compiler vectorise.
    return count / window
