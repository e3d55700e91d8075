"""The concepts that notes affirm, as a table of measurements that a risk model can learn from."""

from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path

import polars as pl

from zcor.models.errors import InputError
from zcor.models.files import atomically
from zcor.models.notes.answers import find_concepts
from zcor.models.notes.classifier import Classifier
from zcor.models.notes.folders import note_rows
from zcor.models.notes.vocabulary import Vocabulary
from zcor.models.readers.options import DateOrder

PREFIX = "note: "
_SCHEMA = pl.Schema({"patient_id": pl.String, "date": pl.Date, "code": pl.String})


def affirmed(
    folder: Path, vocabulary: Vocabulary, classifier: Classifier, order: DateOrder | None
) -> Iterator[list[tuple[str, date, str]]]:
    """For each note, a row for each concept that it says the patient has or had."""
    for note in note_rows(folder, order):
        mentions = find_concepts(str(note["text"] or ""), vocabulary, classifier=classifier)["mentions"]
        concepts = {each["concept"] for each in mentions if each["assertion"] == "present"}
        yield [(note["patient_id"], note["time"], PREFIX + name) for name in filter(None, concepts)]


def write_findings(notes: Iterable[list[tuple[str, date, str]]], output: Path) -> int:
    """Give the number of rows. Ids are written as they are, since they must match the other tables'."""
    if output.suffix.lower() not in (".csv", ".parquet"):
        raise InputError("the output's name must end in .csv or .parquet")
    if output.exists():
        raise InputError(f"{output} exists, and may hold other measurements: choose a new file")
    table = pl.DataFrame([row for note in notes for row in note], _SCHEMA, orient="row")
    table = table.unique().sort(pl.all()).with_columns(value=1)
    with atomically(output) as draft:
        (table.write_csv if output.suffix.lower() == ".csv" else table.write_parquet)(draft)
    return len(table)
