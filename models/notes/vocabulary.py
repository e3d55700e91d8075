"""Concepts, and the terms that name them."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from zcor.models.notes import sources
from zcor.models.notes.patterns import expand, read_data
from zcor.models.notes.phrases import Phrases
from zcor.models.notes.sources import Entry
from zcor.models.notes.tokens import tokenise


class Vocabulary:
    def __init__(self, entries: Iterable[Entry]) -> None:
        """An entry whose name is already a term joins that term's concept."""
        self.names: list[str] = []
        self.codes: list[str | None] = []
        self.terms: list[list[str]] = []
        known: dict[str, int] = {}
        for code, name, terms in entries:
            concept = known.setdefault(name, len(self.names))
            if concept == len(self.names):
                self.names.append(name)
                self.codes.append(code)
                self.terms.append([])
            self.codes[concept] = self.codes[concept] or code
            for term in terms:
                if known.setdefault(term.lower(), concept) == concept:
                    self.terms[concept].append(term)
        concepts = np.repeat(np.arange(len(self.names)), list(map(len, self.terms)))
        self.phrases = with_plurals(list(chain.from_iterable(self.terms)), concepts.tolist())

    def concept_of(self, term: str) -> int:
        """Or -1."""
        tokens = tokenise(term)
        return int(self.phrases.values_of(tokens, np.array([0]), np.array([len(tokens.keys) - 1]))[0])

    def synonyms(self, term: str) -> list[str]:
        """The terms of the concept that `term` names, if it names one, and of its narrower kinds."""
        if (concept := self.concept_of(term)) < 0:
            return []
        kinds = _ward()["kinds"].get(self.names[concept], [])
        return [*self.terms[concept], *chain.from_iterable(map(self.synonyms, kinds))]

    def is_chronic(self, term: str) -> bool:
        name = self.names[concept] if (concept := self.concept_of(term)) >= 0 else term.lower()
        return bool(re.search(rf"\b(?:{'|'.join(expand(_ward()['chronic'], {}))})\b", name))

    def nearest(self, term: str) -> str | None:
        """The name that `term` may be a misspelling of."""
        term = term.lower()
        names = [name for name in self.names if name[0] == term[0] and abs(len(name) - len(term)) <= 2]
        return next(iter(get_close_matches(term, names, 1, 0.8)), None)

    def entries(self, concepts: Iterable[int]) -> list[Entry]:
        return [(self.codes[concept], self.names[concept], self.terms[concept]) for concept in concepts]


@cache
def _ward() -> dict[str, Any]:
    return read_data("ward.toml")


def with_plurals(terms: Sequence[str], values: list[int]) -> Phrases:
    return Phrases([*terms, *map(_plural, terms)], values * 2)


def _plural(term: str) -> str:
    if len(term) <= 3 or not term[-1].islower():
        return term
    if term[-1] == "y" and term[-2] not in "aeou":
        return term[:-1] + "ies"
    if term.endswith("sis"):
        return term[:-2] + "es"
    return term + ("es" if term.endswith(("s", "x", "sh")) else "s")


@cache
def load_vocabulary(mrconso: Path | None) -> Vocabulary:
    """Ward language, then the user's UMLS if there is one, then the open vocabularies."""
    licensed = sources.umls(mrconso) if mrconso else ()
    return Vocabulary(chain(sources.ward_language(), licensed, sources.open_vocabularies()))
