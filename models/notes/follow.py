"""Following a phenotype through a stay. Notes are read a day at a time, so no day can see a later one."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from zcor.models.errors import InputError, LimitError
from zcor.models.notes.answers import Day, Mention, Notice, Passage, PhenotypeAnswer
from zcor.models.notes.cues import ASSERTIONS, Assertion
from zcor.models.notes.document import Document, check_size
from zcor.models.notes.grams import units_of
from zcor.models.notes.model import NotesModel
from zcor.models.notes.phenotypes import Phenotype, Tally
from zcor.models.notes.stays import LAST_ELEMENT, MAX_DAYS, Stay, element_of

MENTION_PASSAGES, FEATURE_PASSAGES = 5, 3

_NO_MODEL = Notice(
    code="no_trained_model",
    message="No trained model was used. The verdict is the assertion-majority rule: positive when `present` "
    "is the most frequent assertion about the phenotype so far.",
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

    def __init__(self, phenotype: Phenotype) -> None:
        self.phenotype = phenotype
        self.mentions: list[Mention] = []
        self.documents: dict[int, Document] = {}
        self.tally = Tally()
        self._tokens = 0
        self._latest = {assertion: deque[_Place](maxlen=MENTION_PASSAGES) for assertion in ASSERTIONS}

    def read(self, note: int, day: int, text: str) -> None:
        document = self.documents[note] = Document(text)
        found = self.phenotype.find(document)
        self._tokens += len(document.begins)
        check_size(self._tokens, len(self.mentions) + len(found.starts))
        self.tally.add(day, found)
        for start, end, _, place in found.rows():
            assertion = ASSERTIONS[place]
            self._latest[assertion].append(_Place(note, day, start, end))
            self.mentions.append(
                Mention(note=note, day=day, start=start, end=end, text=text[start:end], assertion=assertion)
            )

    def judge(self, day: int) -> tuple[bool, float, list[Passage]]:
        present, *others = self.tally.counts(day)
        score = present / (present + max(others)) if present else 0.0
        return self.tally.majority(day) == "present", score, self.mention_passages(day, LAST_ELEMENT)

    def mention_passages(self, day: int, lookback: int) -> list[Passage]:
        """The latest mentions in the window, those of the most frequent class first."""
        majority, earliest = self.tally.majority(day, lookback), element_of(day) - lookback
        places = [(name, place) for name, latest in self._latest.items() for place in latest]
        places = [(name, place) for name, place in places if place.day >= earliest]
        places.sort(key=lambda entry: (entry[0] != majority, -entry[1].day))
        return [self.passage(place, name, None) for name, place in places[:MENTION_PASSAGES]]

    def passage(self, place: _Place, assertion: Assertion | None, weight: float | None) -> Passage:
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
            weight=weight,
        )


class _ModelReading(_Reading):
    """Also where each of a model's n-grams was last seen, and the model's verdict."""

    def __init__(self, model: NotesModel) -> None:
        super().__init__(model.phenotype)
        self._model = model
        self._seen = {
            name: np.full((len(_Place._fields), len(grams.weights)), -1)
            for name, grams in model.grams.items()
        }

    def read(self, note: int, day: int, text: str) -> None:
        super().read(note, day, text)
        units = units_of(self.documents[note], self._model.vocabulary)
        for name, grams in self._model.grams.items():
            sequence, length = units[name[0]], int(name[1])
            keys, firsts = sequence.grams(length)
            known, features = grams.find(keys)
            # Concepts may lie far apart, so the first stands for them all.
            firsts, shown = firsts[known], length if name[0] == "w" else 1
            notes, days, starts, ends = self._seen[name]
            notes[features], days[features] = note, day
            starts[features], ends[features] = sequence.starts[firsts], sequence.ends[firsts + shown - 1]

    def judge(self, day: int) -> tuple[bool, float, list[Passage]]:
        margin, lookback = self._model.intercept, LAST_ELEMENT
        if assertions := self._model.assertions:
            lookback = assertions.lookback
            margin += float(np.dot(assertions.weights, self.tally.features(day, lookback)))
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
            self.passage(_Place(*self._seen[name][:, feature].tolist()), None, round(-sign * pull, 4))
            for pull, name, feature in strongest[:FEATURE_PASSAGES]
        ]
        return margin > 0, (1 + math.tanh(margin / 2)) / 2, passages


def follow(stay: Stay, judge: Phenotype | NotesModel, at_least: int = 0) -> PhenotypeAnswer:
    """Each day's verdict up to `as_of`, or else to the last note and `at_least` that day.

    A phenotype, which the rule decides, must already have its synonyms.
    """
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
            reading.read(note, day, stay.notes[note].text)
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
    manifest = judge.artifact.manifest if isinstance(judge, NotesModel) else None
    notices = [_NO_MODEL] if manifest is None else [_DEMO] if manifest.demo else []
    return PhenotypeAnswer(
        patient_id=stay.patient_id,
        phenotype=reading.phenotype.name,
        method="trained_model" if manifest else "assertion_majority",
        model={"name": manifest.name, "version": manifest.version, "demo": manifest.demo}
        if manifest
        else None,
        days=days,
        mentions=reading.mentions,
        notices=notices + _left_out(stay, sum(map(len, timeline.values()))),
    )


def _left_out(stay: Stay, read: int) -> list[Notice]:
    notices = []
    if later := sum(map(stay.is_later, stay.notes)):
        message = f"Notes left out since they are, or may be, later than as_of: {later:,}."
        notices.append(Notice(code="notes_after_as_of", message=message))
    if early := len(stay.notes) - read - later:
        message = f"Notes left out since they were written before the eve of admission: {early:,}."
        notices.append(Notice(code="notes_before_admission", message=message))
    if not read:
        notices.append(Notice(code="no_notes", message="No note was read, so the verdict is no evidence."))
    return notices
