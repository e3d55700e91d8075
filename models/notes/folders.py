"""A folder of `stays`, `notes` and `labels` tables."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Any

from zcor.models.errors import InputError
from zcor.models.notes.stays import MAX_DAYS, Note, Stay, element_of
from zcor.models.readers.folder import table_files
from zcor.models.readers.options import DateOrder
from zcor.models.readers.tables.sheets import ROW
from zcor.models.readers.tables.table import Column, read_table

_PATIENT = Column("patient_id", ("subject_id", "person_id", "patient", "mrn"), required=True)


def _time_columns(name: str, *synonyms: str) -> list[Column]:
    """The calendar day, and the same cell as written, for its time and offset."""
    return [
        Column(name, synonyms, "date", required=True),
        Column("as_written", (name, *synonyms), "raw", renamed=True),
    ]


_STAYS = [
    _PATIENT,
    *_time_columns("admitted_at", "admittime", "admission_time", "admission_date"),
    Column("simulated"),
]
_NOTES = [
    _PATIENT,
    *_time_columns("time", "charttime", "note_datetime", "note_date", "date"),
    Column("text", ("note_text",), "raw", required=True),
]
_LABELS = [_PATIENT, Column("day", required=True), Column("label", required=True)]

_CLOCK = re.compile(r"[ T]([01]?\d|2[0-3]):([0-5]\d)[:.\d]* ?(?:([ap])m)?", re.IGNORECASE)

_YES, _NO = "1 true t yes y positive pos present", "0 false f no n negative neg absent"
_TRUTH = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)

Labels = dict[int, bool]
"""A stay's labelled elements of the timeline."""


@dataclass(repr=False)
class StayFolder:
    stays: list[Stay]
    labels: list[Labels]
    """For each stay. Once positive, they stay positive."""
    simulated: bool = False
    remarks: list[str] = field(default_factory=list)


def read_folder(folder: Path, *, labelled: bool, order: DateOrder | None = None) -> StayFolder:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder of stays and notes tables")
    notes: dict[str, list[Note]] = {}
    data = StayFolder([], [])
    for where, row in _rows(folder, "stays", _STAYS, order):
        if row["patient_id"] in notes:
            raise InputError(f"{where}: this patient_id already has a stay; give each stay an id of its own")
        stay = Stay(row["patient_id"], _time(row, "admitted_at"), notes.setdefault(row["patient_id"], []))
        data.stays.append(stay)
        data.simulated |= bool(_truth(row.get("simulated") or ""))
    if not data.stays:
        raise InputError(f"the stays table of {folder} has no rows")
    places = {stay.patient_id: place for place, stay in enumerate(data.stays)}

    empty = 0
    for where, row in _rows(folder, "notes", _NOTES, order):
        note = Note(_time(row, "time"), str(row["text"] or ""))
        if data.stays[_stay_of(where, row, places)].day_of(note.time) >= MAX_DAYS:
            raise InputError(f"{where}: the note's time is {MAX_DAYS:,} days or more after admitted_at")
        notes[row["patient_id"]].append(note)
        empty += not note.text.strip()

    written = sum(map(len, notes.values()))
    timelines = [stay.timeline() for stay in data.stays]
    data.remarks.append(f"Read {len(data.stays):,} stays and {written:,} notes.")
    counts = {
        "Notes with no text": empty,
        "Notes left out, written before the eve of admission": written
        - sum(len(day) for timeline in timelines for day in timeline.values()),
        "Stays with no notes": timelines.count({}),
    }
    data.labels = [{} for _ in data.stays]
    if labelled:
        counts["Negative labels made positive, since an earlier day was"] = _read_labels(
            folder, places, data.labels
        )
        counts["Stays left out, with no label"] = data.labels.count({})
    data.remarks += [f"{what}: {count:,}." for what, count in counts.items() if count]
    return data


def note_rows(folder: Path, order: DateOrder | None) -> Iterator[dict[str, Any]]:
    """The `patient_id`, day (as `time`) and `text` of each note, with no need of a stay."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder with a notes table")
    return (row for _, row in _rows(folder, "notes", _NOTES, order))


def _read_labels(folder: Path, places: dict[str | None, int], labels: list[Labels]) -> int:
    given: dict[tuple[int, int], bool] = {}
    for where, row in _rows(folder, "labels", _LABELS, None):
        if (day := whole_number(row["day"])) is None:
            raise InputError(f"{where}: day must be a whole number of days since admission, from 0")
        if (label := _truth(row["label"])) is None:
            raise InputError(f"{where}: label must be 1 or 0, true or false, yes or no, positive or negative")
        if given.setdefault((_stay_of(where, row, places), day), label) != label:
            raise InputError(f"{where}: an earlier row gives this patient and day the other label")
    changed = 0
    for (place, number), label in sorted(given.items()):
        earlier = any(labels[place].values())
        changed += earlier and not label
        labels[place][element_of(number)] = label or earlier
    return changed


def _rows(
    folder: Path, name: str, columns: Sequence[Column], order: DateOrder | None
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row of a table, which is one file or a folder of parts, with the words that say where it is."""
    if not (files := table_files(folder, name)):
        raise InputError(f"{folder} must have one {name} table, such as {name}.csv, and has none")
    needed = [column for column in columns if column.required and column.kind != "raw"]
    for path in files:
        for batch in read_table(path, columns, order):
            for row in batch.iter_rows(named=True):
                where = f"{path.name}, row {row[ROW]}"
                for column in needed:
                    if row[column.name] is None:
                        cause = "is empty, or is no date" if column.kind == "date" else "is empty"
                        raise InputError(f"{where}: {column.name} {cause}")
                yield where, row


def _stay_of(where: str, row: dict[str, Any], places: dict[str | None, int]) -> int:
    if row["patient_id"] not in places:
        raise InputError(f"{where}: this patient_id is not in the stays table")
    return places[row["patient_id"]]


def _time(row: dict[str, Any], column: str) -> date | datetime:
    written = str(row["as_written"]).strip()
    with suppress(ValueError):
        if (time := datetime.fromisoformat(written)).tzinfo:
            return time
    day: date = row[column]
    if clock := _CLOCK.search(written):  # It orders the notes of one day.
        hour = int(clock[1]) % 12 + 12 * (clock[3].lower() == "p") if clock[3] else int(clock[1])
        return datetime(day.year, day.month, day.day, hour, int(clock[2]))
    return day


def whole_number(cell: str, limit: int = MAX_DAYS) -> int | None:
    with suppress(ValueError):
        if (number := float(cell.replace(",", "."))).is_integer() and 0 <= number < limit:
            return int(number)
    return None


def _truth(cell: str) -> bool | None:
    return _TRUTH.get(cell.lower(), _TRUTH.get(str(whole_number(cell))))
