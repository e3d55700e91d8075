"""A phenotype, defined by its terms."""

from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from zcor.models.errors import InputError
from zcor.models.notes.document import Document, Mentions
from zcor.models.notes.phrases import MAX_TOKENS, Phrases
from zcor.models.notes.tokens import WORD, tokenise
from zcor.models.notes.vocabulary import Vocabulary, with_plurals

MAX_TERMS = 1_000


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
    chronic: bool | None = Field(
        None, description="Whether a history of it means having it. The vocabulary says if left out."
    )

    def with_synonyms(self, vocabulary: Vocabulary) -> "Phenotype":
        own = self.terms or (self.name,)
        excluded = {term.lower() for term in self.exclude}
        synonyms = [
            name for term in own for name in vocabulary.synonyms(term) if name.lower() not in excluded
        ]
        chronic = all(map(vocabulary.is_chronic, own)) if self.chronic is None else self.chronic
        return self.model_copy(update={"terms": tuple(dict.fromkeys([*own, *synonyms])), "chronic": chronic})

    def query_if_unknown(self, vocabulary: Vocabulary) -> None:
        """For when no note mentions it. A bare name that no vocabulary has either may be misspelt."""
        if not self.terms and not vocabulary.synonyms(self.name):
            guess = (
                f'Did you mean "{near}"? If not'
                if (near := vocabulary.nearest(self.name))
                else "If it is spelt right"
            )
            raise InputError(f"the phenotype is in no vocabulary and in no note. {guess}, give it as a term")

    def find(self, document: Document) -> Mentions:
        mentions = document.find(_phrases(self.terms, self.exclude))
        wanted = mentions.concepts == 1
        return Mentions(*(column[wanted] for column in mentions))


PNEUMONIA = Phenotype.model_construct(name="pneumonia")


@lru_cache(64)
def _phrases(terms: tuple[str, ...], exclude: tuple[str, ...]) -> Phrases:
    return with_plurals([*exclude, *terms], [0] * len(exclude) + [1] * len(terms))
