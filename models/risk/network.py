"""A network: an extractor, then layers that each read named columns of one matrix and add their own.

Both recipes are networks. The paper's has four LightGBMs and a final one; the default has linear layers too.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Floats, Ints, kernel
from zcor.models.records.histories import Patients
from zcor.models.risk.features.extractor import FIRST_COLUMN, NAMES, Extractor, plain_features
from zcor.models.risk.features.layout import CATEGORY_COUNT
from zcor.models.risk.features.terms import ASPECT_COUNT, Terms, find_terms
from zcor.models.risk.features.windows import Windows
from zcor.models.risk.trees import Forest

DEFECTS = slice(FIRST_COLUMN["automata"], FIRST_COLUMN["automata"] + CATEGORY_COUNT)
NO_TERMS = Terms(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros((0, ASPECT_COUNT), np.float32))


class Trees(NamedTuple):
    name: str
    text: str
    """LightGBM's own format, which names the inputs."""

    @property
    def inputs(self) -> list[str]:
        return "".join(re.findall("^feature_names=(.*)", self.text, re.MULTILINE)).split()


class Linear(NamedTuple):
    name: str
    inputs: list[str]
    weights: Floats
    """One for each input, then the intercept."""
    term_weights: Floats
    """[terms, aspects], or no rows."""


Layer = Trees | Linear


@dataclass(repr=False)
class Network:
    sexes: tuple[int, ...]
    horizons: tuple[int, ...]
    extractor: Extractor
    layers: Sequence[Layer]
    """The last ones give the log-odds at each horizon."""

    def __post_init__(self) -> None:
        self._wiring = Wiring(self.layers, [layer.name for layer in self.layers])
        self._reads_terms = any(isinstance(each, Linear) and len(each.term_weights) for each in self.layers)

    def run(self, windows: Windows, patients: Patients, patient: Ints) -> tuple[Floats, Floats]:
        """Each window's log-odds at each horizon, and its defects."""
        vocabulary = self.extractor.vocabulary
        features = plain_features(windows, vocabulary.categories, patients, patient, len(self.layers))
        self.extractor.write(windows, features)
        terms = NO_TERMS
        if self._reads_terms:
            terms = Terms(*find_terms(windows, vocabulary.of_row, len(vocabulary)))
        self._wiring.apply(features, terms)
        return features[:, -len(self.horizons) :], features[:, DEFECTS]


class Wiring:
    """Layers with their names resolved to columns: the features, then one for each of `outputs`."""

    def __init__(self, layers: Sequence[Layer], outputs: Sequence[str]) -> None:
        columns = {name: column for column, name in enumerate((*NAMES, *outputs))}
        self._steps: dict[int, Forest | tuple[Ints, Floats, Floats]] = {}
        for layer in layers:
            inputs = np.array([columns[name] for name in layer.inputs], np.int64)
            if isinstance(layer, Trees):
                forest = Forest.parse(layer.text)
                used = inputs[forest.used_features]
                self._steps[columns[layer.name]] = forest._replace(
                    used_features=used, feature_count=len(columns)
                )
            else:
                self._steps[columns[layer.name]] = inputs, layer.weights, layer.term_weights

    def apply(self, features: Floats, terms: Terms) -> None:
        for column, step in self._steps.items():
            if isinstance(step, Forest):
                features[:, column] = step.raw(features)
            else:
                _weigh(*step, *terms, features, column)


@kernel
def _weigh(
    inputs: Ints,
    weights: Floats,
    term_weights: Floats,
    offsets: Ints,
    terms: Ints,
    values: Floats,
    features: Floats,
    column: int,
) -> None:
    """A plain loop, not BLAS, whose rounding would depend on the size of the batch."""
    for i in range(len(features)):
        total = weights[-1]
        for k in range(len(inputs)):
            total += weights[k] * features[i, inputs[k]]
        if len(term_weights):
            for place in range(offsets[i], offsets[i + 1]):
                part = 0.0
                for aspect in range(ASPECT_COUNT):
                    part += term_weights[terms[place], aspect] * values[place, aspect]
                total += part
        features[i, column] = total
