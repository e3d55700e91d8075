"""Following a phenotype through a stay. Notes are read a day at a time, so no day can see a later one."""

import math
from collections import Counter, deque
from typing import NamedTuple

import numpy as np

from zcor.models.errors import InputError, LimitError
from zcor.models.notes.answers import (
    TEMPORALITIES,
    Day,
    Mention,
    NoteReading,
    Notice,
    Passage,
    PhenotypeAnswer,
    Temporality,
)
from zcor.models.notes.cues import ASSERTIONS, Assertion
from zcor.models.notes.document import Document, check_size
from zcor.models.notes.grams import units_of
from zcor.models.notes.model import NotesModel
from zcor.models.notes.rules import Rule, RuleName, Tally
from zcor.models.notes.stays import LAST_ELEMENT, MAX_DAYS, Note, Stay, element_of

MENTION_PASSAGES, FEATURE_PASSAGES = 5, 3

_RULES: dict[RuleName, str] = {
    "recent_evidence": "the recent-evidence rule: positive when the notes affirm it at least as much as they "
    "deny or doubt it, with later notes counting for more",
    "assertion_majority": "the assertion-majority rule: positive when `present` is the most frequent "
    "assertion about the phenotype so far",
}
_RETRAIN = Notice(
    code="retrain",
    message="This model reads notes with the cue rules that it was trained on, which often misread ward "
    "language and mark nothing as historical. Train it again to use the assertion classifier.",
)
_DEMO = Notice(
    code="demo_model", message="This model was trained on synthetic stays. It is not for patient care."
)


class _Place(NamedTuple):
    note: int
    day: int
    start: int
    end: int


class _Reading:
    """What the notes so far say of the phenotype, and the verdict of the rule."""

    def __init__(self, judge: Rule | NotesModel) -> None:
        self.mentions: list[Mention] = []
        self.documents: dict[int, Document] = {}
        self.tally = Tally(judge.phenotype)
        self._judge, self._tokens = judge, 0
        self._latest: dict[tuple[Assertion, Temporality], deque[tuple[int, _Place]]] = {}

    def read(self, place: int, day: int, note: Note) -> None:
        document = self.documents[place] = Document(note.text, self._judge.classifier)
        found = self._judge.phenotype.find(document)
        self._tokens += len(document.begins)
        check_size(self._tokens, len(self.mentions) + len(found.starts))
        self.tally.add(day, note.time, found)
        for start, end, _, number, historical in found.rows():
            assertion, temporality = ASSERTIONS[number], TEMPORALITIES[historical]
            latest = self._latest.setdefault((assertion, temporality), deque(maxlen=MENTION_PASSAGES))
            latest.append((len(self.mentions), _Place(place, day, start, end)))
            self.mentions.append(
                Mention(
                    note=place,
                    day=day,
                    start=start,
                    end=end,
                    text=note.text[start:end],
                    assertion=assertion,
                    temporality=temporality,
                )
            )

    def judge(self, day: int) -> tuple[bool, float, list[Passage]]:
        if isinstance(self._judge, Rule) and self._judge.name == "recent_evidence":
            return *self.tally.recent(), self._recent_passages()
        present, *others = self.tally.counts(day)
        score = present / (present + max(others)) if present else 0.0
        return self.tally.majority(day) == "present", score, self.mention_passages(day, LAST_ELEMENT)

    def _recent_passages(self) -> list[Passage]:
        """The latest mentions, those that have a vote first."""
        places = [
            (self.tally.votes(marks[0], marks[1] == "historical"), order, place, marks)
            for marks, latest in self._latest.items()
            for order, place in latest
        ]
        return [
            self.passage(place, *marks)
            for *_, place, marks in sorted(places, reverse=True)[:MENTION_PASSAGES]
        ]

    def mention_passages(self, day: int, lookback: int) -> list[Passage]:
        """The latest mentions in the window, those of the most frequent class first."""
        majority, earliest = self.tally.majority(day, lookback), element_of(day) - lookback
        places = [
            (marks[0] != majority, -place.day, ASSERTIONS.index(marks[0]), order, place, marks)
            for marks, latest in self._latest.items()
            for order, place in latest
            if place.day >= earliest
        ]
        return [self.passage(place, *marks) for *_, place, marks in sorted(places)[:MENTION_PASSAGES]]

    def passage(
        self,
        place: _Place,
        assertion: Assertion | None = None,
        temporality: Temporality | None = None,
        weight: float | None = None,
    ) -> Passage:
        document = self.documents[place.note]
        start, end = document.passage(place.start, place.end)
        return Passage(
            note=place.note,
            day=place.day,
            start=start,
            end=end,
            text=document.text[start:end],
            term_start=place.start,
            term_end=place.end,
            assertion=assertion,
            temporality=temporality,
            weight=weight,
        )


class _ModelReading(_Reading):
    """Also where each of a model's n-grams was last seen, and the model's verdict."""

    def __init__(self, model: NotesModel) -> None:
        super().__init__(model)
        self._model = model
        self._seen = {
            name: np.full((len(_Place._fields), len(grams.weights)), -1)
            for name, grams in model.grams.items()
        }

    def read(self, place: int, day: int, note: Note) -> None:
        super().read(place, day, note)
        units = units_of(self.documents[place], self._model.vocabulary)
        for name, grams in self._model.grams.items():
            sequence, length = units[name[0]], int(name[1])
            keys, firsts = sequence.grams(length)
            known, features = grams.find(keys)
            # Concepts may lie far apart, so the first stands for them all.
            firsts, shown = firsts[known], length if name[0] == "w" else 1
            notes, days, starts, ends = self._seen[name]
            notes[features], days[features] = place, day
            starts[features], ends[features] = sequence.starts[firsts], sequence.ends[firsts + shown - 1]

    def judge(self, day: int) -> tuple[bool, float, list[Passage]]:
        margin, lookback = self._model.intercept, LAST_ELEMENT
        if assertions := self._model.assertions:
            lookback = assertions.lookback
            features = self.tally.features(day, lookback)[: len(assertions.weights)]
            margin += float(np.dot(assertions.weights, features))
        active = {
            name: grams.weights * (self._seen[name][1] >= max(element_of(day) - grams.lookback, 0))
            for name, grams in self._model.grams.items()
        }
        margin += sum(float(weights.sum()) for weights in active.values())
        sign = 1 if margin > 0 else -1
        strongest = sorted(
            (-sign * float(weights[feature]), name, feature)
            for name, weights in active.items()
            for feature in np.argsort(-sign * weights, kind="stable")[:FEATURE_PASSAGES].tolist()
            if sign * weights[feature] > 0
        )
        passages = self.mention_passages(day, lookback) + [
            self.passage(_Place(*self._seen[name][:, feature].tolist()), weight=round(-sign * pull, 4))
            for pull, name, feature in strongest[:FEATURE_PASSAGES]
        ]
        return margin > 0, (1 + math.tanh(margin / 2)) / 2, passages


def follow(stay: Stay, judge: Rule | NotesModel, at_least: int = 0) -> PhenotypeAnswer:
    """Each day's verdict up to `as_of`, or else to the last note and `at_least` that day."""
    timeline = stay.timeline()
    last_day = max([at_least, *timeline]) if stay.as_of is None else stay.day_of(stay.as_of)
    if last_day < 0:
        raise InputError("as_of is before the day of admission")
    if last_day >= MAX_DAYS:
        raise LimitError(f"a stay is followed for at most {MAX_DAYS:,} days: check admitted_at and the times")
    reading = _ModelReading(judge) if isinstance(judge, NotesModel) else _Reading(judge)
    days = []
    for day in range(last_day + 1):
        notes = timeline.get(day, [])
        for note in notes:
            reading.read(note, day, stay.notes[note])
        positive, score, passages = reading.judge(day)
        days.append(
            Day(
                day=day,
                verdict="positive" if positive else "negative",
                score=round(score, 6),
                notes=len(notes),
                assertions=dict(zip(ASSERTIONS, reading.tally.counts(day), strict=True)),
                passages=passages,
            )
        )
    days_of = {note: day for day, notes in timeline.items() for note in notes}
    readings = [
        NoteReading(note=note, day=days_of.get(note), left_out=stay.left_out(stay.notes[note]))
        for note in stay.in_order()
    ]
    answer = PhenotypeAnswer(
        patient_id=stay.patient_id,
        phenotype=judge.phenotype.name,
        method=judge.name if isinstance(judge, Rule) else "trained_model",
        model=None,
        days=days,
        mentions=reading.mentions,
        notes=readings,
        notices=_about(judge) + _left_out(readings),
    )
    if isinstance(judge, NotesModel):
        manifest = judge.artifact.manifest
        answer["model"] = {"name": manifest.name, "version": manifest.version, "demo": manifest.demo}
    return answer


def _about(judge: Rule | NotesModel) -> list[Notice]:
    if isinstance(judge, Rule):
        message = f"No trained model was used. The verdict is {_RULES[judge.name]}."
        return [Notice(code="no_trained_model", message=message)]
    return [_DEMO] * judge.artifact.manifest.demo + [_RETRAIN] * (judge.classifier is None)


def _left_out(readings: list[NoteReading]) -> list[Notice]:
    notices, counts = [], Counter(reading["left_out"] for reading in readings)
    if later := counts["after_as_of"]:
        message = f"Notes left out since they are, or may be, later than as_of: {later:,}."
        notices.append(Notice(code="notes_after_as_of", message=message))
    if early := counts["before_admission"]:
        message = f"Notes left out since they were written before the eve of admission: {early:,}."
        notices.append(Notice(code="notes_before_admission", message=message))
    if not counts[None]:
        notices.append(Notice(code="no_notes", message="No note was read, so the verdict is no evidence."))
    return notices
