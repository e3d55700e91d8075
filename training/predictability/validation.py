"""The paper's research protocol at one level: n-grams and their controls, cross-validated over patients."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from zcor.models.compiled import Floats, Ints
from zcor.models.predictability.fano import LN2, fano_bound
from zcor.models.predictability.next_diagnoses import tokenise
from zcor.models.predictability.ngrams import BOUNDARY, FIRST_SYMBOL, SEEN
from zcor.training.predictability.accuracy import Accuracy, assess, fit_weights, predictors
from zcor.training.predictability.corpus import Corpus
from zcor.training.predictability.counting import fit, tally
from zcor.training.predictability.folds import estimate, p_value_above_zero
from zcor.training.predictability.settings import ORDER, StudySettings

ARRANGEMENTS = ("real", "shuffled_within", "shuffled_across")
TRAINING_PERCENTS = (70, 80, 90)
PROBES = 5_000
PERCENTILES = (1, *range(5, 100, 5), 99)

TRUSTED_RATIO = 5
"""Miller and Madow's expansion assumes many tokens for each distinct n-gram: at least this many, here."""


@dataclass(frozen=True)
class Fold:
    cross_entropy: Floats
    """[training percent, arrangement, order - 1], in bits a token."""
    accuracy: Accuracy
    joint: Floats
    """[probe, order - 1]: the probed n-grams' shares of the training tokens."""


class Validation:
    """Fits all patients once. Each fold is then taken out of the counts, scored and put back."""

    def __init__(self, corpus: Corpus, level: int, settings: StudySettings) -> None:
        keys = corpus.keys(level)
        token_of_code, vocabulary = tokenise(keys[:0], keys)
        self.alphabet, self.seed, self.folds = len(vocabulary), settings.seed, corpus.folds()
        self.tokens, self.shuffled = corpus.spell(token_of_code), corpus.spell(token_of_code, shuffled=True)
        delta = settings.delta if settings.smoothing == "additive" else 0
        self.model, self.nodes = fit(self.tokens, FIRST_SYMBOL + self.alphabet, ORDER, delta)
        self.probes = self.nodes[np.random.default_rng(self.seed).integers(len(self.tokens), size=PROBES)]

    def run(self, fold: int, threads: Executor) -> Fold:
        """Threads may read the counts together, and all have finished before the counts next change."""
        model = self.model
        held, second, third = (
            (self.tokens[part], self.nodes[part]) for part in (self.folds * 2)[fold : fold + 3]
        )
        controls = (self.shuffled[self.folds[fold]], self._shuffle_across(held[0], fold))
        located = threads.map(model.locate, controls)  # This reads no counts.
        for part in (held, second, third):
            tally(model, *part, -1)
        tokens, nodes = (held[0], *controls), (held[1], *located)
        at_70 = list(threads.map(model.cross_entropy, tokens, nodes))

        tally(model, *third, 1)
        weighing = threads.submit(fit_weights, model, *second)
        at_80, weights = list(threads.map(model.cross_entropy, tokens, nodes)), weighing.result()

        tally(model, *second, 1)
        assessing = threads.submit(assess, model, weights, *held)
        at_90, accuracy = list(threads.map(model.cross_entropy, tokens, nodes)), assessing.result()
        joint = model.counts[self.probes, SEEN] / (len(self.tokens) - len(held[0]))

        tally(model, *held, 1)
        return Fold(np.array([at_70, at_80, at_90]), accuracy, joint)

    def _shuffle_across(self, tokens: Ints, fold: int) -> Ints:
        """Among the held-out patients alone, so that no training token is scored."""
        shuffled, inside = tokens.copy(), tokens != BOUNDARY
        shuffled[inside] = np.random.default_rng([self.seed, fold]).permutation(tokens[inside])
        return shuffled

    def summarise(self, folds: list[Fold]) -> dict[str, Any]:
        bits = np.array([fold.cross_entropy for fold in folds])
        joint = np.array([fold.joint for fold in folds])
        accuracy = np.array([fold.accuracy for fold in folds])
        return {
            "alphabet": self.alphabet,
            "ngrams": [
                {
                    "order": depth + 1,
                    **self._arrangements(bits[..., depth]),
                    "bias": self._bias(depth),
                    "change_across_folds": _changes(joint[..., depth]),
                }
                for depth in range(ORDER)
            ],
            "predictors": {
                name: self._predictor(*accuracy[..., place].T) for place, name in enumerate(predictors(ORDER))
            },
        }

    def _arrangements(self, bits: Floats) -> dict[str, Any]:
        """`bits` is [fold, training percent, arrangement]."""
        found = {}
        for place, name in enumerate(ARRANGEMENTS):
            full, quartiles = bits[:, -1, place], np.percentile(bits[:, :, place], (25, 50, 75), axis=0)
            found[name] = {
                **_derived(estimate(full), self.alphabet + 1),  # The end token is one of the outcomes.
                "quartiles_by_training_percent": dict(zip(TRAINING_PERCENTS, quartiles.T, strict=True)),
            }
            if place:
                excess = full - bits[:, -1, 0]
                found[name] |= {"excess": round(excess.mean(), 9) + 0, "p_value": p_value_above_zero(excess)}
        return found

    def _predictor(self, bits: Floats, top_1: Floats, top_5: Floats) -> dict[str, Any]:
        found = {"top_1": estimate(top_1, 1), "top_5": estimate(top_5, 1)}
        return found if np.isnan(bits).all() else found | _derived(estimate(bits), self.alphabet)

    def _bias(self, depth: int) -> dict[str, Any]:
        """Eq. 17, in bits."""
        first, last = self.model.first_child[[*self.model.start, -1]][depth : depth + 2]
        distinct = np.count_nonzero(self.model.counts[first:last, SEEN])
        bias = (distinct - 1) / (2 * len(self.tokens) * LN2)
        return {
            "distinct": distinct,
            "bits": bias,
            "bits_per_order": bias / (depth + 1),
            "trusted": len(self.tokens) >= TRUSTED_RATIO * distinct,
        }


def _derived(bits: dict[str, float], alphabet: int) -> dict[str, Any]:
    def transformed(function: Callable[[float], float]) -> dict[str, float]:
        low, high = sorted((function(bits["low"]), function(bits["high"])))
        return {"mean": function(bits["mean"]), "low": low, "high": high}

    return {
        "cross_entropy": bits,
        "perplexity": transformed(lambda entropy: 2**entropy),
        "predictability": transformed(lambda entropy: fano_bound(float(entropy), alphabet)),
    }


def _changes(joint: Floats) -> dict[int, float]:
    """Percentiles of the relative change in an n-gram's probability between two folds (Fig. 6)."""
    first, second = np.nonzero(~np.eye(len(joint), dtype=np.bool_))
    before, after = joint[first], joint[second]
    changes = np.sort(abs(after - before)[before > 0] / before[before > 0])
    return {percent: changes[len(changes) * percent // 100] for percent in PERCENTILES}
