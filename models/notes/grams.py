"""Word and concept n-grams: the learner's features, as keys for counting and as text for people."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Ints
from zcor.models.notes.cues import ASSERTIONS
from zcor.models.notes.document import Document
from zcor.models.notes.tokens import CAPITALISED, NUMBER, WORD, fold, tokenise
from zcor.models.notes.vocabulary import Vocabulary

GRAM_TYPES = ("w1", "w2", "w3", "c1", "c2", "c3")
"""The paper's names: `w` for words or `c` for concepts, and the length."""

_MIX = 0x2545F4914F6CDD1D


class Units(NamedTuple):
    """A note's words, or its concepts with their assertions."""

    keys: Ints
    starts: Ints
    ends: Ints
    runs: Ints
    """An n-gram's units belong to one run."""

    def grams(self, length: int) -> tuple[Ints, Ints]:
        """Each n-gram's key and first unit."""
        firsts = np.flatnonzero(self.runs[: max(len(self.runs) - length + 1, 0)] == self.runs[length - 1 :])
        return _combine([self.keys[firsts + offset] for offset in range(length)]), firsts


def _combine(columns: Sequence[Ints]) -> Ints:
    keys = columns[0]
    for column in columns[1:]:
        keys = keys * _MIX + column
    return keys


@cache
def _titles() -> Ints:
    return tokenise("dr mr mrs ms miss prof").keys


def words(document: Document) -> Units:
    """Without punctuation, anything that has a digit, and the capitalised names that follow a title."""
    tokens = document.tokens
    places = np.flatnonzero(tokens.shapes & WORD)
    shapes, sentences = tokens.shapes[places], np.cumsum(document.begins != 0)[places]
    titled = (tokens.keys[places, None] == _titles()).any(axis=1)
    named = np.zeros(len(places), np.bool_)
    for _ in ("given name", "family name"):
        named[1:] = (
            (titled | named)[:-1] & (shapes[1:] & CAPITALISED != 0) & (sentences[1:] == sentences[:-1])
        )
    kept = ~named & (shapes & NUMBER == 0)
    places = places[kept]
    return Units(tokens.keys[places], tokens.starts[places], tokens.ends[places], sentences[kept])


def concepts(document: Document, vocabulary: Vocabulary) -> Units:
    starts, ends, found, assertions, _ = document.find(vocabulary.phrases)
    return Units(found * len(ASSERTIONS) + assertions + 1, starts, ends, np.zeros_like(starts))


def units_of(document: Document, vocabulary: Vocabulary) -> dict[str, Units]:
    return {"w": words(document), "c": concepts(document, vocabulary)}


def spell(gram_type: str, first: int, units: Units, text: str, vocabulary: Vocabulary) -> list[str]:
    """An n-gram as a model stores it: `["left", "base"]` or `["absent: fever", "present: cough"]`."""
    places = range(first, first + int(gram_type[1]))
    if gram_type[0] == "w":
        return [fold(text[units.starts[place] : units.ends[place]]) for place in places]
    pairs = (divmod(int(units.keys[place]) - 1, len(ASSERTIONS)) for place in places)
    return [f"{ASSERTIONS[assertion]}: {vocabulary.names[concept]}" for concept, assertion in pairs]


def keys_of(gram_type: str, spellings: Sequence[Sequence[str]], vocabulary: Vocabulary) -> Ints:
    """The inverse of `spell`."""
    units = [unit for spelling in spellings for unit in spelling]
    if gram_type[0] == "w":
        keys = tokenise(" ".join(units)).keys
    else:
        names = (f"{assertion}: {name}" for name in vocabulary.names for assertion in ASSERTIONS)
        known = {name: key for key, name in enumerate(names, 1)}
        keys = np.array([known[unit] for unit in units], np.int64)
    return _combine(list(keys.reshape(len(spellings), int(gram_type[1])).T))
