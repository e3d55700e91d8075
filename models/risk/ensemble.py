"""An ensemble: an extractor of features, then members that each read features or earlier members.

The paper's has four LightGBMs and a fifth on their outputs. The default's regressions and LightGBMs end in
`Hazards`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Floats, Ints, kernel
from zcor.models.records.histories import Histories, Patients
from zcor.models.risk.features.events import Concepts
from zcor.models.risk.features.extractor import FIRST_COLUMN, NAMES, Extractor
from zcor.models.risk.features.layout import CATEGORY_COUNT
from zcor.models.risk.features.terms import ASPECT_COUNT, Terms, find_terms
from zcor.models.risk.features.windows import Windows
from zcor.models.risk.hazards import Hazards, incidence_log_odds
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


Member = Trees | Linear


class OtherKind(NamedTuple):
    """A member that reads one kind of event beside diagnoses."""

    concepts: Concepts
    term_weights: Floats


class Others(NamedTuple):
    """For some rows: which of an ensemble's other kinds are known, as bits, and those members' outputs."""

    known: Ints
    outputs: Floats


@dataclass(repr=False)
class Ensemble:
    sexes: tuple[int, ...]
    horizons: tuple[int, ...]
    extractor: Extractor
    members: Sequence[Member]
    hazards: Hazards | None = None
    """Without them, the last members give the log-odds at each horizon."""
    other_kinds: Sequence[OtherKind] = ()

    def __post_init__(self) -> None:
        kinds = [each.concepts.kind for each in self.other_kinds]
        self.names = names = (*NAMES, *kinds, *(member.name for member in self.members))
        place = {name: column for column, name in enumerate(names)}

        def columns(inputs: list[str]) -> Ints:
            return np.array([place[name] for name in inputs], np.int64)

        def prepared(member: Member) -> Forest | tuple[Ints, Floats, Floats]:
            if isinstance(member, Linear):
                return columns(member.inputs), member.weights, member.term_weights
            forest = Forest.parse(member.text)
            used = columns(member.inputs)[forest.used_features]
            return forest._replace(used_features=used, feature_count=len(names))

        self._members = list(map(prepared, self.members))
        self._hazard_columns = columns(self.hazards.inputs if self.hazards else [])
        self._horizons = np.array(self.horizons)
        self.reads_terms = any(isinstance(each, Linear) and len(each.term_weights) for each in self.members)

    def read_others(self, histories: Histories, patient: Ints, as_of: Ints, lookback_days: int) -> Others:
        others = Others(
            np.zeros(len(patient), np.int64), np.zeros((len(patient), len(self.other_kinds)), np.float32)
        )
        for place, (concepts, term_weights) in enumerate(self.other_kinds):
            if (named := histories.others.get(concepts.kind)) is not None:
                no_inputs, no_intercept = np.zeros(0, np.int64), np.zeros(1)
                terms = concepts.terms(named, patient, as_of, lookback_days)
                others.known[named.known[patient]] |= 1 << place
                others.outputs[:, place] = _weigh(
                    no_inputs, no_intercept, term_weights, *terms, others.outputs
                )
        return others

    def run(
        self, windows: Windows, patients: Patients, patient: Ints, others: Others
    ) -> tuple[Floats, Floats]:
        """Each window's log-odds at each horizon, and its defects."""
        features = self.outputs(windows, patients, patient, others)
        if self.hazards is None:
            return features[:, -len(self.horizons) :], features[:, DEFECTS]
        log_odds = incidence_log_odds(
            self.hazards.weights, self._hazard_columns, features, others.known, self._horizons
        )
        return log_odds, features[:, DEFECTS]

    def outputs(self, windows: Windows, patients: Patients, patient: Ints, others: Others) -> Floats:
        """A column for each of `names`: the features, the other kinds, then the members."""
        vocabulary = self.extractor.vocabulary
        features = self.extractor.features(windows, patients, patient, spare=len(self.names) - len(NAMES))
        first_member = len(NAMES) + len(self.other_kinds)
        features[:, len(NAMES) : first_member] = others.outputs
        terms = NO_TERMS
        if self.reads_terms:
            terms = Terms(*find_terms(windows, vocabulary.of_row, len(vocabulary)))
        for column, member in enumerate(self._members, first_member):
            if isinstance(member, Forest):
                features[:, column] = member.raw(features)
            else:
                features[:, column] = _weigh(*member, *terms, features)
        return features


@kernel
def _weigh(
    inputs: Ints,
    weights: Floats,
    term_weights: Floats,
    offsets: Ints,
    terms: Ints,
    values: Floats,
    features: Floats,
) -> Floats:
    """A plain loop, not BLAS, whose rounding would depend on the size of the batch."""
    sums = np.empty(len(features))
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
        sums[i] = total
    return sums
