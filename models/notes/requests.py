"""The bodies of the notes routes, and the work that answers them."""

from datetime import date, datetime
from typing import Annotated, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from zcor.models.errors import InputError, LimitError
from zcor.models.notes.answers import ConceptsAnswer, PhenotypeAnswer, find_concepts
from zcor.models.notes.classifier import Classifier
from zcor.models.notes.follow import follow
from zcor.models.notes.model import NotesModel
from zcor.models.notes.phenotypes import PNEUMONIA, Phenotype
from zcor.models.notes.rules import DEFAULT_RULE, Rule, RuleName
from zcor.models.notes.stays import Note, Stay
from zcor.models.notes.vocabulary import Vocabulary
from zcor.models.records.parsing import FEW_FIELDS

MAX_CHARACTERS = 5_000_000
"""Of a text, of a stay's notes together, and of a request's spans together."""
MAX_NOTES = 20_000
MAX_SPANS = 200_000


def parse_time(text: object) -> date | datetime:
    try:
        if isinstance(text, str):
            return (date if len(text) <= len("2024-03-01") else datetime).fromisoformat(text)
    except ValueError:
        pass  # Its message would quote the value.
    raise ValueError("give a date or a time such as 2024-03-01 or 2024-03-01T14:30")


Time = Annotated[
    date | datetime,
    PlainValidator(parse_time),
    WithJsonSchema({"type": "string", "description": "An ISO 8601 date or time, with or without an offset."}),
]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)
    _few_fields = model_validator(mode="before")(FEW_FIELDS.func)

    def __repr_args__(self) -> list[tuple[str, object]]:
        return []  # The fields are patient data.


class Span(_Body):
    start: int = Field(ge=0, strict=True)
    end: int = Field(ge=0, strict=True)


class ConceptsRequest(_Body):
    text: str
    spans: list[Span] | None = Field(
        None, max_length=MAX_SPANS, fail_fast=True, description="Classify exactly these, in this order."
    )

    def answer(self, vocabulary: Vocabulary, classifier: Classifier) -> ConceptsAnswer:
        _limit(len(self.text), "text has")
        if self.spans is None:
            return find_concepts(self.text, vocabulary, None, classifier)
        for place, span in enumerate(self.spans):
            if not span.start < span.end <= len(self.text):
                raise InputError(f"/spans/{place}: start must be less than end, and end within the text")
        _limit(sum(span.end - span.start for span in self.spans), "the spans together have")
        return find_concepts(
            self.text, vocabulary, [(span.start, span.end) for span in self.spans], classifier
        )


class NoteRecord(_Body):
    time: Time
    text: str
    type: str | None = Field(None, description="Not used: every note is read by its time, whatever its type.")


class StayRequest(_Body):
    patient_id: str | None = Field(None, min_length=1, max_length=256)
    admitted_at: Time
    as_of: Time | None = Field(None, description="Nothing later is read. A date means the end of that day.")
    phenotype: Annotated[Phenotype, FEW_FIELDS] | None = Field(
        None, description="Decide this by a rule, in place of a model."
    )
    rule: RuleName | None = Field(
        None, description=f"Decide by this rule, in place of a model. Default: {DEFAULT_RULE}."
    )
    notes: list[NoteRecord] = Field(max_length=MAX_NOTES, fail_fast=True)

    @field_validator("phenotype", mode="before", json_schema_input_type=Phenotype | str | None)
    @classmethod
    def _by_name(cls, phenotype: object) -> object:
        return {"name": phenotype} if isinstance(phenotype, str) else phenotype

    @model_validator(mode="after")
    def _comparable(self) -> Self:
        if isinstance(self.as_of, datetime):
            times = [self.as_of, *(note.time for note in self.notes)]
            if len({time.tzinfo is None for time in times if isinstance(time, datetime)}) > 1:
                raise ValueError("give as_of and the notes' times all with an offset, or all without")
        return self

    def by_rule(self, vocabulary: Vocabulary, classifier: Classifier) -> PhenotypeAnswer:
        phenotype = self.phenotype or PNEUMONIA
        answer = self.answer(Rule(phenotype.with_synonyms(vocabulary), classifier, self.rule or DEFAULT_RULE))
        if not answer["mentions"]:
            phenotype.query_if_unknown(vocabulary)
        return answer

    def answer(self, judge: Rule | NotesModel) -> PhenotypeAnswer:
        _limit(sum(len(note.text) for note in self.notes), "the notes together have")
        notes = [Note(note.time, note.text) for note in self.notes]
        return follow(Stay(self.patient_id, self.admitted_at, notes, self.as_of), judge)


def _limit(characters: int, subject: str) -> None:
    if characters > MAX_CHARACTERS:
        raise LimitError(f"{subject} more than {MAX_CHARACTERS:,} characters")
