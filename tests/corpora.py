"""Labelled notes, and what zcor makes of them, for the tests and the benchmarks."""

import hashlib
import json
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from zcor.models.compiled import Bools
from zcor.models.notes.classifier import load_classifier
from zcor.models.notes.cues import ASSERTIONS
from zcor.models.notes.document import Document
from zcor.models.notes.folders import StayFolder
from zcor.models.notes.phenotypes import Phenotype
from zcor.models.notes.stays import Note, Stay
from zcor.models.notes.vocabulary import load_vocabulary
from zcor.training.notes.search import f1
from zcor.training.notes.train import LearnerSettings, learn

SET_ASIDE_SENTENCES = Path(__file__).parents[1] / "benchmarks" / "data" / "assertions.txt"
WARD_SENTENCES = SET_ASIDE_SENTENCES.with_name("ward.txt")
TASKS = (("negex", "negated", "absent"), ("e3c", "negated", "absent"), ("e3c", "hedged", "possible"))
FINDINGS = {
    "pneumonia": "Pneumonia",
    "cardiomegaly": "Cardiomegaly",
    "pleural effusion": "Pleural Effusion",
    "atelectasis": "Pulmonary Atelectasis",
    "opacity": "Opacity",
}


def is_set_aside(text: str) -> bool:
    """A third of the texts, fixed before any rule was written. Do not read their errors."""
    return hashlib.sha256(text.encode()).digest()[0] % 3 == 0


def assertion_of(text: str, start: int, end: int, *, cues_alone: bool = False) -> str:
    document = Document(text, None if cues_alone else load_classifier(None))
    return ASSERTIONS[document.classify([(start, end)], load_vocabulary(None).phrases).assertions[0]]


def marked_sentences(path: Path) -> Iterator[tuple[str, str, int, int]]:
    """The class, text and span of each line such as `absent: No [fever].`"""
    for line in path.read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            label, marked = line.replace("\\n", "\n").split(": ", 1)
            text = marked.replace("[", "").replace("]", "")
            yield label, text, marked.index("["), marked.index("]") - 1


def class_scores(path: Path) -> dict[str, tuple[int, float]]:
    """Each class's number of sentences, and its F1."""
    labels, found = np.array([(label, assertion_of(*span)) for label, *span in marked_sentences(path)]).T
    return {name: (int((labels == name).sum()), f1(labels == name, found == name)) for name in ASSERTIONS}


def ward_outcomes() -> tuple[Any, Bools, Bools]:
    """Each hard sentence's class, and whether the classifier and the cue rules alone get it right."""
    sentences = list(marked_sentences(WARD_SENTENCES))
    classifier, cues = (
        np.array([assertion_of(*span, cues_alone=alone) == label for label, *span in sentences])
        for alone in (False, True)
    )
    return np.array([label for label, *_ in sentences]), classifier, cues


def mention_outcomes(data: Path, corpus: str, label: str, assertion: str) -> tuple[Bools, Bools, Bools]:
    """Each mention's truth, our verdict, and whether it is set aside."""
    outcomes = [
        (
            row["label"] == label,
            assertion_of(row["text"], row["start"], row["end"]) == assertion,
            is_set_aside(row["text"]),
        )
        for row in _rows(data, corpus)
    ]
    truth, verdicts, aside = np.array(outcomes).T
    return truth, verdicts, aside


def finding_outcomes(data: Path, term: str) -> tuple[Bools, ...]:
    """Each report as a one-note stay: its truth, the model's and both rules' verdicts, and if set aside."""
    rows, day = sorted(_rows(data, "openi"), key=lambda row: row["id"]), date(2024, 1, 1)
    stays = [Stay(row["id"], day, [Note(day, row["text"])]) for row in rows]
    labels = [{0: FINDINGS[term] in row["findings"]} for row in rows]
    outcomes = learn(StayFolder(stays, labels), LearnerSettings(Phenotype(name=term))).outcomes
    return (
        outcomes.labels,
        outcomes.model,
        outcomes.rule,
        outcomes.recent,
        np.array([is_set_aside(row["text"]) for row in rows]),
    )


def _rows(data: Path, corpus: str) -> list[dict[str, Any]]:
    with (data / "notes" / f"{corpus}.jsonl").open(encoding="utf-8") as lines:
        return list(map(json.loads, lines))
