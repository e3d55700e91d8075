"""A phenotype, defined by its terms, and the paper's rule that decides it from their assertions."""

from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from zcor.models.notes.cues import ASSERTIONS
from zcor.models.notes.document import Document, Mentions
from zcor.models.notes.phrases import MAX_TOKENS, Phrases
from zcor.models.notes.stays import LAST_ELEMENT, element_of
from zcor.models.notes.tokens import WORD, tokenise
from zcor.models.notes.vocabulary import Vocabulary, with_plurals

MAX_TERMS = 1_000

ASSERTION_FEATURES = ("majority", *ASSERTIONS)
"""The paper's feature, and whether each class occurs at all."""


def _findable(term: str) -> str:
    shapes = tokenise(term).shapes
    if not (shapes & WORD).any() or len(shapes) > MAX_TOKENS:
        raise ValueError(f"a term has 1 to {MAX_TOKENS} words")
    return term.strip()


Term = Annotated[str, Field(max_length=200), AfterValidator(_findable)]


class Phenotype(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Term
    terms: tuple[Term, ...] = Field(
        (), max_length=MAX_TERMS, fail_fast=True, description="The name alone if left out."
    )
    exclude: tuple[Term, ...] = Field(
        (),
        max_length=MAX_TERMS,
        fail_fast=True,
        description="Longer phrases that hold a term and mean something else.",
    )

    def with_synonyms(self, vocabulary: Vocabulary) -> "Phenotype":
        own = self.terms or (self.name,)
        excluded = {term.lower() for term in self.exclude}
        synonyms = [
            name for term in own for name in vocabulary.synonyms(term) if name.lower() not in excluded
        ]
        return self.model_copy(update={"terms": tuple(dict.fromkeys([*own, *synonyms]))})

    def find(self, document: Document) -> Mentions:
        mentions = document.find(_phrases(self.terms, self.exclude))
        wanted = mentions.concepts == 1
        return Mentions(*(column[wanted] for column in mentions))


PNEUMONIA = Phenotype.model_construct(name="pneumonia")


@lru_cache(64)
def _phrases(terms: tuple[str, ...], exclude: tuple[str, ...]) -> Phrases:
    return with_plurals([*exclude, *terms], [0] * len(exclude) + [1] * len(terms))


class Tally:
    """How often each class was asserted of the phenotype, in each element of the timeline."""

    def __init__(self) -> None:
        self._counts = [[0] * len(ASSERTIONS) for _ in range(LAST_ELEMENT + 1)]
        self._latest_day = [-1] * len(ASSERTIONS)

    def add(self, day: int, mentions: Mentions) -> None:
        """Days come in order."""
        for assertion in mentions.assertions.tolist():
            self._counts[element_of(day)][assertion] += 1
            self._latest_day[assertion] = day

    def counts(self, day: int, lookback: int = LAST_ELEMENT) -> list[int]:
        element = element_of(day)
        return [
            sum(column)
            for column in zip(*self._counts[max(element - lookback, 0) : element + 1], strict=True)
        ]

    def majority(self, day: int, lookback: int = LAST_ELEMENT) -> str | None:
        """The most frequent class. A tie goes to the one asserted on the later day, and then to `present`."""
        counts = self.counts(day, lookback)
        winner = max(range(len(counts)), key=lambda place: (counts[place], self._latest_day[place]))
        return ASSERTIONS[winner] if counts[winner] else None

    def features(self, day: int, lookback: int) -> list[bool]:
        return [self.majority(day, lookback) == "present", *map(bool, self.counts(day, lookback))]
