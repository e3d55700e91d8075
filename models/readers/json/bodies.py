"""A file of request bodies. As in the batch route, each stands alone, even if an id comes twice."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from zcor.models.readers.json.documents import SUFFIXES, patient_lines
from zcor.models.readers.options import ReadOptions
from zcor.models.readers.rows import PATIENT_DATES, Remarks, Rows
from zcor.models.readers.tables.sheets import suffix_of
from zcor.models.records.requests import Invalid, PatientRecord, parse_or_invalid

_KEY = {"key": pl.UInt32}
_PATIENTS = pl.Schema(
    {**_KEY, "patient_id": pl.String, "sex": pl.String, **dict.fromkeys(PATIENT_DATES, pl.Date)}
    | {"invalid": pl.String}
)
_EVENTS = {
    "diagnoses": pl.Schema({**_KEY, "code": pl.String, "system": pl.String, "date": pl.Date}),
    "prescriptions": pl.Schema({**_KEY, "drug": pl.String, "date": pl.Date}),
}


def recognises(path: Path) -> bool:
    return suffix_of(path) in SUFFIXES and path.is_file()


def read(path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Rows]:
    for block in patient_lines(path):
        keys, lines = block.filter(pl.col("line").str.contains(r"\S"))
        patients, diagnoses, prescriptions = tabulated(map(_parsed, keys, lines), keys)
        yield Rows("patients", patients, path.name)
        yield Rows("diagnoses", diagnoses, path.name)
        yield Rows("prescriptions", prescriptions, path.name)


def _parsed(row: int, line: str) -> PatientRecord | Invalid:
    record = parse_or_invalid(line.strip(", \t\r"))
    if isinstance(record, Invalid) and not record.patient_id:
        return Invalid("", f"record {row}: {record.reason}")
    return record


def tabulated(records: Iterable[PatientRecord | Invalid], keys: Iterable[int]) -> list[pl.DataFrame]:
    """Records that are Python objects, as standard rows of patients, diagnoses and prescriptions."""
    patients: list[dict[str, object]] = []
    events: dict[str, dict[str, list[object]]] = {
        kind: {name: [] for name in schema} for kind, schema in _EVENTS.items()
    }
    for key, record in zip(keys, records, strict=True):
        if isinstance(record, Invalid):
            patients.append({"key": key, "patient_id": record.patient_id, "invalid": record.reason})
            continue
        patients.append({name: record.get(name) for name in _PATIENTS} | {"key": key})
        for kind, columns in events.items():
            rows: Any = record.get(kind) or ()
            for name, cells in columns.items():
                cells += [key] * len(rows) if name == "key" else [row.get(name) for row in rows]
    return [pl.DataFrame(patients, _PATIENTS), *map(pl.DataFrame, events.values(), _EVENTS.values())]
