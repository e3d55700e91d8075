"""The shapes of the answers. Offsets count characters (code points), and ends are exclusive."""

from collections.abc import Sequence
from typing import Literal

from typing_extensions import TypedDict

from zcor.models.notes.cues import ASSERTIONS, Assertion
from zcor.models.notes.document import Document
from zcor.models.notes.vocabulary import Vocabulary


class ConceptMention(TypedDict):
    start: int
    end: int
    text: str
    concept: str | None
    code: str | None
    assertion: Assertion


class ConceptsAnswer(TypedDict):
    mentions: list[ConceptMention]


class Mention(TypedDict):
    note: int
    day: int
    start: int
    end: int
    text: str
    assertion: Assertion


class Passage(TypedDict):
    note: int
    day: int
    start: int
    end: int
    text: str
    term_start: int
    term_end: int
    assertion: Assertion | None
    weight: float | None


class Day(TypedDict):
    day: int
    verdict: Literal["positive", "negative"]
    score: float
    notes: int
    assertions: dict[Assertion, int]
    passages: list[Passage]


class ModelName(TypedDict):
    name: str
    version: str
    demo: bool


class Notice(TypedDict):
    code: str
    message: str


class PhenotypeAnswer(TypedDict):
    patient_id: str | None
    phenotype: str
    method: Literal["assertion_majority", "trained_model"]
    model: ModelName | None
    days: list[Day]
    mentions: list[Mention]
    notices: list[Notice]


def find_concepts(
    text: str, vocabulary: Vocabulary, spans: Sequence[tuple[int, int]] | None = None
) -> ConceptsAnswer:
    """The concepts in `text` with their assertions, or the assertions of exactly `spans`."""
    document = Document(text)
    found = (
        document.find(vocabulary.phrases) if spans is None else document.classify(spans, vocabulary.phrases)
    )
    names, codes = vocabulary.names, vocabulary.codes
    mentions: list[ConceptMention] = [
        {
            "start": start,
            "end": end,
            "text": text[start:end],
            "concept": names[concept] if concept >= 0 else None,
            "code": codes[concept] if concept >= 0 else None,
            "assertion": ASSERTIONS[assertion],
        }
        for start, end, concept, assertion in found.rows()
    ]
    return {"mentions": mentions}
