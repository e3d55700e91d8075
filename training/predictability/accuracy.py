"""Fitting the mixed model's weights, and testing it beside the simpler ways to predict a diagnosis."""

from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Floats, Ints, kernel
from zcor.models.predictability.mixture import STAGES, Reading, components, forecast, mixed
from zcor.models.predictability.ngrams import BOUNDARY, FIRST_SYMBOL, ROOT, NGrams, mean_bits

WEIGHING_TOKENS = 200_000
ROWS_PER_STAGE = 5_000
ROUNDS = 50
RANKED = 5_000
"""Ranking visits the whole alphabet, so it is done at no more than this many evenly spaced positions."""

MISSED = 2**30


class Accuracy(NamedTuple):
    """One entry for each of `predictors`."""

    cross_entropy: Floats
    """Bits a diagnosis. NaN for a predictor that gives no probabilities."""
    top_1: Floats
    top_5: Floats


def predictors(order: int) -> list[str]:
    return [*(f"{n}-gram" for n in range(1, order + 1)), "mixed", "commonest"]


def fit_weights(model: NGrams, tokens: Ints, nodes: Ints) -> Floats:
    """[stage, component], by expectation-maximisation on histories that the n-grams have not seen."""
    reading = Reading.of(tokens[:WEIGHING_TOKENS], nodes[:WEIGHING_TOKENS])
    parts = components(model, reading)
    weights = np.zeros((len(STAGES), parts.shape[1]))
    for stage in range(len(STAGES)):
        usable = slice(None) if stage else slice(model.order)  # The first code has no history of its own.
        rows = np.flatnonzero((reading.stage == stage) & (reading.tokens != BOUNDARY))
        observed = np.ascontiguousarray(parts[_spread(rows, ROWS_PER_STAGE), usable].T)
        # The prior keeps a stage with little data near the previous one, and every weight above zero.
        prior = 0.05 + 5 * weights[stage - 1, usable]
        weight = np.full(len(observed), 1 / len(observed))
        for _ in range(ROUNDS):
            inverse = 1 / np.einsum("c,cp->p", weight, observed)
            weight = prior + weight * np.einsum("cp,p->c", observed, inverse)
            weight /= weight.sum()
        weights[stage, usable] = weight
    return weights


def assess(model: NGrams, weights: Floats, tokens: Ints, nodes: Ints) -> Accuracy:
    """Predict each diagnosis of held-out histories from those before it."""
    reading, diagnoses = Reading.of(tokens, nodes), np.flatnonzero(tokens != BOUNDARY)
    parts = components(model, reading)
    chances = np.column_stack((parts[:, : model.order], mixed(parts, weights, reading)))[diagnoses]
    with np.errstate(divide="ignore"):  # An n-gram cannot repeat a code that its alphabet lacks.
        bits = mean_bits(chances)
    places = ranks(model, weights, reading, _spread(diagnoses, RANKED))
    return Accuracy(np.append(bits, np.nan), (places < 1).mean(axis=0), (places < 5).mean(axis=0))


def _spread(positions: Ints, most: int) -> Ints:
    return positions if len(positions) <= most else positions[np.arange(most) * len(positions) // most]


@kernel
def ranks(model: NGrams, weights: Floats, reading: Reading, positions: Ints) -> Ints:
    """[position, predictor]: how many diagnoses it prefers to the true one. Positions ascend."""
    tokens, count = reading.tokens, len(model.start) + 2
    size = model.first_child[ROOT + 1] - model.first_child[ROOT]
    scores = np.zeros((count, max(size, tokens.max() + 1)))
    commonest, out = scores[count - 1], np.empty((len(positions), count), np.int64)
    counted = 0
    for row in range(len(positions)):
        position, truth = positions[row], tokens[positions[row]]
        begin = position - reading.past[position]
        if counted <= begin:
            counted = begin
            commonest.fill(0)
        while counted < position:
            # The fraction breaks ties in favour of the latest.
            commonest[tokens[counted]] = int(commonest[tokens[counted]]) + 1 + counted / len(tokens)
            counted += 1
        forecast(model, weights, reading, position, scores)
        for predictor in range(len(scores)):
            diagnoses, true = scores[predictor][FIRST_SYMBOL:], truth - FIRST_SYMBOL
            score, better = diagnoses[true], 0
            for other in range(len(diagnoses)):
                better += (diagnoses[other] > score) | ((diagnoses[other] == score) & (other < true))
            out[row, predictor] = better if score > 0 else MISSED
    return out
