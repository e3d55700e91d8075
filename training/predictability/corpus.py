"""The histories that n-gram models learn from: a random sample of patients, so that memory is bounded."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Floats, Ints
from zcor.models.icd.hierarchy import symbols
from zcor.models.predictability.ngrams import BOUNDARY
from zcor.models.predictability.sequence import sequences
from zcor.models.records.histories import Histories
from zcor.training.cohorts.splits import split_patients

FOLDS = 10
SLACK = 1.25
"""How far past its limit the sample grows before it is cut back."""


class Drawn(NamedTuple):
    """Histories that are not empty, each with a random draw. The lowest draws make the sample."""

    draws: Floats
    lengths: Ints
    codes: Ints
    """[2, codes]: in their real order, and with each patient's visits shuffled."""

    @staticmethod
    def of(histories: Histories, seed: int) -> "Drawn":
        lengths, real = sequences(histories)
        _, shuffled = sequences(histories, shuffle=1 + seed % 2**30)
        draws = split_patients(histories.ids, seed).draw
        return Drawn(draws[lengths > 0], lengths[lengths > 0], np.stack((real, shuffled)))

    @staticmethod
    def concatenate(parts: Sequence["Drawn"]) -> "Drawn":
        return Drawn(*(np.concatenate(columns, axis=-1) for columns in zip(*parts, strict=True)))

    def take(self, patients: Ints) -> "Drawn":
        lengths = self.lengths[patients]
        rows = np.repeat(np.cumsum(self.lengths)[patients] - np.cumsum(lengths), lengths)
        rows += np.arange(len(rows))
        return Drawn(self.draws[patients], lengths, self.codes.take(rows, axis=1))


@dataclass(frozen=True, repr=False)
class Corpus:
    """Patients in random order, so that any run of them is a random sample."""

    offsets: Ints
    """Where each history starts, counting the boundaries."""
    codes: Ints
    """The distinct codes."""
    places: Ints
    """[2, tokens], real and shuffled: 0 for a boundary, else 1 + a place in `codes`."""

    @staticmethod
    def of(drawn: Drawn) -> "Corpus":
        offsets = np.concatenate(([0], np.cumsum(drawn.lengths + 1)))
        inside = np.ones(offsets[-1], np.bool_)
        inside[offsets[1:] - 1] = False
        codes, places = np.unique(drawn.codes[0]), np.zeros((2, len(inside)), np.int32)
        for row, sequence in zip(places, drawn.codes, strict=True):
            row[inside] = codes.searchsorted(sequence) + 1
        return Corpus(offsets, codes, places)

    @property
    def patients(self) -> int:
        return len(self.offsets) - 1

    @property
    def diagnoses(self) -> int:
        return int(self.offsets[-1]) - self.patients

    def folds(self) -> list[slice]:
        """The tokens of each tenth of the patients."""
        edges = self.offsets[np.arange(FOLDS + 1) * self.patients // FOLDS].tolist()
        return [slice(*pair) for pair in pairwise(edges)]

    def keys(self, level: int) -> Ints:
        return symbols(self.codes, level)

    def spell(self, token_of_code: Ints, *, shuffled: bool = False) -> Ints:
        """The histories as tokens, given a token for each of `codes`."""
        tokens = np.concatenate(([BOUNDARY], token_of_code)).astype(np.int32)
        return tokens[self.places[int(shuffled)]]  # type: ignore[no-any-return]


class Sampler:
    """Keeps the patients with the lowest draws, as many as fit in `limit` codes, whatever their order."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.cutoff = 1.0
        self.parts: list[Drawn] = []
        self.held = 0

    def add(self, drawn: Drawn) -> None:
        self.parts.append(drawn.take(np.flatnonzero(drawn.draws < self.cutoff)))
        self.held += self.parts[-1].codes.shape[1]
        if self.held > SLACK * self.limit:
            self._cut()

    def finish(self) -> Corpus:
        self._cut()
        return Corpus.of(self.parts.pop())

    def _cut(self) -> None:
        drawn = Drawn.concatenate(self.parts)
        self.parts.clear()
        order = np.argsort(drawn.draws, kind="stable")
        fitting = np.cumsum(drawn.lengths[order]).searchsorted(self.limit, side="right")
        if fitting < len(order):
            self.cutoff = drawn.draws[order[fitting]]
        self.parts.append(drawn.take(order[:fitting]))
        self.held = self.parts[0].codes.shape[1]
