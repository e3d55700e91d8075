"""The paper's data instances, one for each labelled (stay, day), and their features at every look-back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from zcor.models.compiled import Bools, Ints
from zcor.models.notes.classifier import Classifier
from zcor.models.notes.document import Document
from zcor.models.notes.folders import Labels
from zcor.models.notes.grams import GRAM_TYPES, spell, units_of
from zcor.models.notes.model import ASSERT
from zcor.models.notes.rules import Rule, Tally
from zcor.models.notes.stays import LAST_ELEMENT, Stay, element_of
from zcor.models.notes.vocabulary import Vocabulary
from zcor.models.progress import Progress, silent

ELEMENTS = LAST_ELEMENT + 1
_NONE = np.empty(0, np.int64)


class Grams(NamedTuple):
    keys: Ints
    """Sorted. Only those seen in enough patients."""
    seen: csr_array
    """A row for each element of each stay, and a column for each key."""


@dataclass(frozen=True, repr=False)
class Instances:
    stays: Ints
    days: Ints
    labels: Bools
    assertions: Bools
    """[instance, look-back, assertion feature]"""
    grams: dict[str, Grams]

    @property
    def lookbacks(self) -> range:
        """Longer ones would see no more."""
        return range(int(self.days.max()) + 1)

    def features(self, feature_type: str, lookback: int) -> csr_array:
        """1 where a feature occurs in the instance's day or the `lookback` days before it."""
        if feature_type == ASSERT:
            return csr_array(self.assertions[:, lookback], dtype=np.float64)
        seen = self.grams[feature_type].seen
        rows, back = np.nonzero(np.arange(lookback + 1) <= self.days[:, None])
        elements = self.stays[rows] * ELEMENTS + self.days[rows] - back
        places = (rows.astype(np.int32), elements.astype(np.int32))  # LIBLINEAR takes no wider index.
        windows = csr_array((np.ones(len(rows), np.int8), places), shape=(len(self.days), seen.shape[0]))
        return (windows @ seen).sign()


def _documents(stay: Stay, classifier: Classifier | None) -> Iterator[tuple[int, date, Document]]:
    for day, notes in stay.timeline().items():
        for note in notes:
            yield day, stay.notes[note].time, Document(stay.notes[note].text, classifier)


def common_concepts(
    stays: Sequence[Stay], vocabulary: Vocabulary, min_patients: int, progress: Progress = silent
) -> Vocabulary:
    """The part of the vocabulary that a model may keep."""
    patients = np.zeros(len(vocabulary.names), np.int64)
    for stay in progress(stays, "Finding concepts"):
        found = [document.find(vocabulary.phrases).concepts for *_, document in _documents(stay, None)]
        patients[np.concatenate([_NONE, *found])] += 1  # Adds one, however often a concept occurs.
    return Vocabulary(vocabulary.entries(np.flatnonzero(patients >= min_patients).tolist()))


def build_instances(
    stays: Sequence[Stay],
    labels: Sequence[Labels],
    rule: Rule,
    vocabulary: Vocabulary,
    min_patients: int,
    progress: Progress = silent,
) -> Instances:
    keys: dict[str, list[Ints]] = {name: [] for name in GRAM_TYPES}
    assertions = []
    for stay, labelled in zip(progress(stays, "Reading notes"), labels, strict=True):
        elements: list[list[tuple[int, date, Document]]] = [[] for _ in range(ELEMENTS)]
        for day, time, document in _documents(stay, rule.classifier):
            elements[element_of(day)].append((day, time, document))
        tally = Tally(rule.phenotype)
        for element, documents in enumerate(elements):
            for day, time, document in documents:
                tally.add(day, time, rule.phenotype.find(document))
            if element in labelled:
                assertions.append([tally.features(element, lookback) for lookback in range(ELEMENTS)])
            units = [units_of(document, vocabulary) for *_, document in documents]
            for name in GRAM_TYPES:
                found = [each[name[0]].grams(int(name[1]))[0] for each in units]
                keys[name].append(_distinct(np.concatenate(found)) if found else _NONE)
    rows = [(stay, day, label) for stay, days in enumerate(labels) for day, label in sorted(days.items())]
    places, days, truth = np.array(rows, np.int64).T
    grams = {name: _common_grams(keys.pop(name), min_patients) for name in GRAM_TYPES}
    return Instances(places, days, truth == 1, np.array(assertions), grams)


def _distinct(keys: Ints) -> Ints:
    """Several times quicker than `np.unique` on a note's worth of keys."""
    keys = np.sort(keys)
    return keys[np.flatnonzero(keys != np.append(keys[1:], keys[-1:] + 1))]


def _common_grams(elements: list[Ints], min_patients: int) -> Grams:
    by_stay = [
        _distinct(np.concatenate(elements[at : at + ELEMENTS])) for at in range(0, len(elements), ELEMENTS)
    ]
    keys, patients = np.unique(np.concatenate(by_stay), return_counts=True)
    keys = keys[patients >= min_patients]
    found = np.concatenate(elements)
    columns = keys.searchsorted(found)
    kept = np.append(keys, 0)[columns] == found
    rows = np.repeat(np.arange(len(elements), dtype=np.int32), [len(element) for element in elements])
    places = (rows[kept], columns[kept].astype(np.int32))
    return Grams(keys, csr_array((np.ones(kept.sum(), np.int8), places), shape=(len(elements), len(keys))))


def spell_grams(
    stays: Sequence[Stay], vocabulary: Vocabulary, classifier: Classifier | None, wanted: dict[str, Ints]
) -> dict[str, list[list[str]]]:
    """The text of each wanted key, from the first note that has it."""
    spellings: dict[str, dict[int, list[str]]] = {name: {} for name in wanted}
    missing = {name: set(keys.tolist()) for name, keys in wanted.items()}
    for *_, document in (entry for stay in stays for entry in _documents(stay, classifier)):
        if not any(missing.values()):
            break
        units = units_of(document, vocabulary)
        for name in wanted:
            keys, firsts = units[name[0]].grams(int(name[1]))
            for key, first in zip(keys.tolist(), firsts.tolist(), strict=True):
                if key in missing[name]:
                    missing[name].remove(key)
                    spellings[name][key] = spell(name, first, units[name[0]], document.text, vocabulary)
    return {name: [spellings[name][key] for key in keys.tolist()] for name, keys in wanted.items()}
