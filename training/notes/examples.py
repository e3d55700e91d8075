"""Labelled mentions: the project's own in `sentences/`, and a site's from a table."""

import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from zcor.models.errors import InputError
from zcor.models.files import read_toml
from zcor.models.notes.cues import ASSERTIONS, Assertion
from zcor.models.notes.folders import whole_number
from zcor.models.readers.tables.sheets import ROW
from zcor.models.readers.tables.table import Column, read_table

SENTENCES = Path(__file__).with_name("sentences")

DRAWS = 24
"""Sentences drawn from each pattern of the grammar."""

_SLOT = re.compile(r"\$(\w+)|<([^<>]*)>")
_MARKED = re.compile(r"\{([^{}|]+)\|(\w+)( historical)?\}")

_COLUMNS = [
    Column("text", ("note_text", "sentence"), "raw", required=True),
    Column("start", required=True),
    Column("end", required=True),
    Column("assertion", ("label",), required=True),
    Column("temporality"),
    Column("patient_id", ("subject_id", "person_id", "patient", "mrn")),
]
_TEMPORALITIES = {"": None, "current": False, "historical": True}


class Label(NamedTuple):
    start: int
    end: int
    assertion: Assertion
    historical: bool | None
    """None where it is not known."""


class Example(NamedTuple):
    text: str
    labels: list[Label]
    patient: str = ""


def read_marked(line: str) -> Example:
    """A line such as `No {fever|absent}. {Pneumonia|present historical} in 1985.`"""
    parts = _MARKED.split(line.replace("\\n", "\n").replace("\\t", "\t"))
    text, labels = parts[0], []
    for at in range(1, len(parts), 4):
        term, name, past, rest = parts[at : at + 4]
        assertion = ASSERTIONS[ASSERTIONS.index(name)]
        historical = None if assertion == "not_patient" else bool(past)
        labels.append(Label(len(text), len(text) + len(term), assertion, historical))
        text += term + rest
    return Example(text, labels)


def shipped_examples() -> list[Example]:
    lines = [
        line for file in sorted(SENTENCES.glob("*.txt")) for line in file.read_text("utf-8").splitlines()
    ]
    return [read_marked(line) for line in lines if line and not line.startswith("//")]


def from_grammar() -> list[Example]:
    """Sentences drawn from `grammar.toml`, which crosses the common constructions with one another."""
    grammar, draw = read_toml(SENTENCES / "grammar.toml"), random.Random(0)
    parts = {name: re.split(r"\n| \| ", choices.strip("\n")) for name, choices in grammar["parts"].items()}

    def fill(slot: re.Match[str]) -> str:
        if slot[2] is not None:
            return _SLOT.sub(fill, draw.choice(slot[2].split("~")))
        return _SLOT.sub(fill, draw.choice(parts[slot[1]]))

    lines = [
        " ".join(_SLOT.sub(fill, pattern).split())
        for patterns in grammar["sentences"].values()
        for pattern in patterns.strip().splitlines()
        for _ in range(DRAWS)
    ]
    return [read_marked(line[0].upper() + line[1:]) for line in dict.fromkeys(lines)]


def in_company(examples: Sequence[Example]) -> list[Example]:
    """Each example again between two others, as it would stand in a note."""
    draw = random.Random(0)
    neighbours = [
        text
        for text, labels, _ in examples
        if re.fullmatch(r"[^:\n<\[]+\.", text) and all(label.assertion != "not_patient" for label in labels)
    ]
    joined = []
    for text, labels, _ in examples:
        gap = draw.choice([" ", "\n"]) if text.endswith(".") and "\n" not in text else "\n\n"
        before = (
            draw.choice(["", "", "Assessment: ", "HPI: ", "Plan:\n", "Findings: "])
            + draw.choice(neighbours)
            + gap
        )
        moved = [
            label._replace(start=label.start + len(before), end=label.end + len(before)) for label in labels
        ]
        joined.append(Example(before + text + gap + draw.choice(neighbours), moved))
    return joined


def read_mentions(path: Path) -> list[Example]:
    """A table with a row for each mention. With no `patient_id`, each text counts as a patient."""
    examples: dict[tuple[str, str], Example] = {}
    for batch in read_table(path, _COLUMNS, None):
        for row in batch.iter_rows(named=True):
            where, text = f"{path.name}, row {row[ROW]}", str(row["text"] or "")
            start, end = (whole_number(row[side] or "", len(text) + 1) for side in ("start", "end"))
            if start is None or end is None or not any(map(str.isalnum, text[start:end])):
                raise InputError(f"{where}: start and end must be the offsets of some words in text")
            name = re.sub(r"[ -]", "_", (row["assertion"] or "").lower())
            if name not in ASSERTIONS:
                raise InputError(f"{where}: assertion must be one of {', '.join(ASSERTIONS)}")
            if (temporality := (row.get("temporality") or "").lower()) not in _TEMPORALITIES:
                raise InputError(f"{where}: temporality must be current, historical or empty")
            patient = row.get("patient_id") or text
            label = Label(start, end, ASSERTIONS[ASSERTIONS.index(name)], _TEMPORALITIES[temporality])
            examples.setdefault((patient, text), Example(text, [], patient)).labels.append(label)
    if not examples:
        raise InputError(f"{path.name} has no rows")
    return [
        example._replace(labels=sorted(example.labels, key=lambda label: label[:3]))
        for _, example in sorted(examples.items())
    ]
