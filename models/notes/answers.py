"""The shapes of the answers. Offsets count characters (code points), and ends are exclusive."""

from collections.abc import Sequence
from typing import Literal, get_args

from typing_extensions import TypedDict

from zcor.models.notes.classifier import Classifier, load_classifier
from zcor.models.notes.cues import ASSERTIONS, Assertion
from zcor.models.notes.document import Document
from zcor.models.notes.stays import LeftOut
from zcor.models.notes.vocabulary import Vocabulary

Temporality = Literal["current", "historical"]
TEMPORALITIES: tuple[Temporality, ...] = get_args(Temporality)


class ConceptMention(TypedDict):
    start: int
    end: int
    text: str
    concept: str | None
    code: str | None
    assertion: Assertion
    temporality: Temporality


class ConceptsAnswer(TypedDict):
    mentions: list[ConceptMention]


class Mention(TypedDict):
    note: int
    day: int
    start: int
    end: int
    text: str
    assertion: Assertion
    temporality: Temporality


class Passage(TypedDict):
    note: int
    day: int
    start: int
    end: int
    text: str
    term_start: int
    term_end: int
    assertion: Assertion | None
    temporality: Temporality | None
    weight: float | None


class Day(TypedDict):
    day: int
    verdict: Literal["positive", "negative"]
    score: float
    notes: int
    assertions: dict[Assertion, int]
    passages: list[Passage]


class NoteReading(TypedDict):
    note: int
    day: int | None
    left_out: LeftOut | None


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
    method: Literal["recent_evidence", "assertion_majority", "trained_model"]
    model: ModelName | None
    days: list[Day]
    mentions: list[Mention]
    notes: list[NoteReading]
    notices: list[Notice]


def find_concepts(
    text: str,
    vocabulary: Vocabulary,
    spans: Sequence[tuple[int, int]] | None = None,
    classifier: Classifier | None = None,
) -> ConceptsAnswer:
    """The concepts in `text` with their assertions, or the assertions of exactly `spans`."""
    document = Document(text, classifier or load_classifier(None))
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
            "temporality": TEMPORALITIES[historical],
        }
        for start, end, concept, assertion, historical in found.rows()
    ]
    return {"mentions": mentions}
