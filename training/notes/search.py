"""Choosing features as the paper does: ranking by the t statistic, then a forward-backward greedy search."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack
from sklearn.svm import LinearSVC

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.notes.grams import GRAM_TYPES
from zcor.models.notes.model import ASSERT
from zcor.models.notes.rules import ASSERTION_FEATURES
from zcor.training.notes.instances import Instances

THRESHOLDS = (3, 10, 30, 100, 300, 1000, 3000)
"""How many of a type's best features may be taken."""

CURVE_THRESHOLD = 100
"""How many are taken while its look-back is chosen."""

COST = 0.3
"""LIBLINEAR's C."""

MIN_GAIN = 0.005
"""A smaller gain in F1 is taken for noise."""


COMBINATIONS = {
    "Words": ("w1", "w1+w2", "w1+w2+w3"),
    "Concepts": ("c1", "c1+c2", "c1+c2+c3"),
    "Words and concepts": ("w1+c1", "w1+w2+c1+c2", "w1+w2+w3+c1+c2+c3"),
    "With assertions": (ASSERT, f"{ASSERT}+w1", f"{ASSERT}+c1", f"{ASSERT}+w1+c1"),
}
"""The panels of the paper's Figure 3 (a) to (d), and the feature types that each curve reads."""


class Choice(NamedTuple):
    lookback: int
    threshold: int


Configuration = Mapping[str, Choice]


class LinearModel(NamedTuple):
    configuration: Configuration
    columns: dict[str, Ints]
    weights: dict[str, Floats]
    intercept: float

    def predict(self, instances: Instances) -> Bools:
        margins = np.full(len(instances.labels), self.intercept)
        for name, choice in self.configuration.items():
            margins += instances.features(name, choice.lookback)[:, self.columns[name]] @ self.weights[name]
        return margins > 0


class Search(NamedTuple):
    configuration: Configuration
    lookback_curves: dict[str, list[float]]
    """Each type's F1 alone, at each look-back."""
    steps: list[tuple[str, float]]
    """What was added or removed, and the F1 after it."""


def f1(labels: Bools, predictions: Bools) -> float:
    return 2 * int((labels & predictions).sum()) / max(int(labels.sum() + predictions.sum()), 1)


def t_statistics(features: csr_array, labels: Bools, rows: Bools) -> Floats:
    """Welch's t of each binary feature, between the positive and the negative instances among `rows`."""
    means, errors = [], 1e-12  # A feature that parts the classes perfectly has no variance.
    for group in (rows & labels, rows & ~labels):
        size = int(group.sum())
        mean = group.astype(np.float64) @ features / size
        means.append(mean)
        errors += mean * (1 - mean) / max(size - 1, 1)
    statistics: Floats = (means[0] - means[1]) / np.sqrt(errors)
    return statistics


def _ranking(name: str, features: csr_array, labels: Bools, rows: Bools) -> Ints:
    if name == ASSERT:
        return np.arange(len(ASSERTION_FEATURES))
    return np.argsort(-np.abs(t_statistics(features, labels, rows)), kind="stable")[: max(THRESHOLDS)]


def _liblinear(features: csr_array, labels: Bools) -> tuple[Floats, float]:
    # The primal solver draws no random numbers, so threads cannot disturb one another.
    machine = LinearSVC(C=COST, dual=False, tol=1e-3).fit(features, labels)
    return machine.coef_[0], float(machine.intercept_[0])


def fit(instances: Instances, rows: Bools, configuration: Configuration) -> LinearModel:
    columns, blocks = {}, []
    for name, choice in configuration.items():
        features = instances.features(name, choice.lookback)
        columns[name] = _ranking(name, features, instances.labels, rows)[: choice.threshold]
        blocks.append(features[rows][:, columns[name]])
    weights, intercept = _liblinear(hstack(blocks, "csr", np.float64), instances.labels[rows])
    parts = np.split(weights, np.cumsum([block.shape[1] for block in blocks])[:-1])
    return LinearModel(configuration, columns, dict(zip(configuration, parts, strict=True)), intercept)


class _Validation:
    """Cross-validated F1 of configurations. Each fold ranks features without its test instances."""

    def __init__(self, instances: Instances, folds: Ints) -> None:
        """Instances of a negative fold are not used."""
        self._instances, self._used = instances, folds >= 0
        self._labels, folds = instances.labels[self._used], folds[self._used]
        self._tests = [folds == fold for fold in np.unique(folds)]
        self._ranked: dict[str, tuple[int, list[csr_array]]] = {}
        self._scores: dict[frozenset[tuple[str, Choice]], float] = {}

    def f1(self, configuration: Configuration) -> float:
        if (key := frozenset(configuration.items())) not in self._scores:
            predictions = np.empty_like(self._labels)
            for fold, test in enumerate(self._tests):
                blocks = [
                    self._best_first(name, choice.lookback)[fold][:, : choice.threshold]
                    for name, choice in configuration.items()
                ]
                features = hstack(blocks, "csr", np.float64)
                weights, intercept = _liblinear(features[~test], self._labels[~test])
                predictions[test] = (features @ weights)[test] + intercept > 0
            self._scores[key] = f1(self._labels, predictions)
        return self._scores[key]

    def _best_first(self, name: str, lookback: int) -> list[csr_array]:
        if name not in self._ranked or self._ranked[name][0] != lookback:
            features = self._instances.features(name, lookback)[self._used]
            ranked = [features[:, _ranking(name, features, self._labels, ~test)] for test in self._tests]
            self._ranked[name] = lookback, ranked
        return self._ranked[name][1]


def combined_curves(instances: Instances, folds: Ints) -> dict[str, list[float]]:
    """The F1 of each of `COMBINATIONS` whose types have features, at each look-back."""
    validation = _Validation(instances, folds)
    empty = {name for name, grams in instances.grams.items() if not len(grams.keys)}
    curves: dict[str, list[float]] = {
        name: [] for names in COMBINATIONS.values() for name in names if empty.isdisjoint(name.split("+"))
    }
    for days in instances.lookbacks:
        for name, curve in curves.items():
            curve.append(validation.f1(dict.fromkeys(name.split("+"), Choice(days, CURVE_THRESHOLD))))
    return curves


def search(instances: Instances, folds: Ints) -> Search:
    validation = _Validation(instances, folds)
    sizes = {ASSERT: len(ASSERTION_FEATURES)} | {name: len(instances.grams[name].keys) for name in GRAM_TYPES}
    curves = {
        name: [
            validation.f1({name: Choice(days, min(CURVE_THRESHOLD, size))}) for days in instances.lookbacks
        ]
        for name, size in sizes.items()
        if size
    }
    options = {
        name: [
            Choice(int(np.argmax(curve)), most) for most in sorted({min(n, sizes[name]) for n in THRESHOLDS})
        ]
        for name, curve in curves.items()
    }
    options[ASSERT] = options[ASSERT][-1:]

    chosen = {ASSERT: options[ASSERT][0]}
    steps = [(f"start with {ASSERT}", validation.f1(chosen))]
    while additions := [(name, choice) for name in options if name not in chosen for choice in options[name]]:
        added, choice = max(additions, key=lambda addition: validation.f1(chosen | dict([addition])))
        if validation.f1(chosen | {added: choice}) < validation.f1(chosen) + MIN_GAIN:
            break
        chosen[added] = choice
        steps.append((f"add the best {choice.threshold:,} of {added}", validation.f1(chosen)))
        for name in [name for name in chosen if name != added]:
            fewer = {other: kept for other, kept in chosen.items() if other != name}
            if validation.f1(fewer) >= validation.f1(chosen) + MIN_GAIN:
                chosen = fewer
                steps.append((f"remove {name}", validation.f1(chosen)))
    return Search(chosen, curves, steps)
