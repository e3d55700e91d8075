"""A file of request bodies. As in the batch route, each stands alone, even if an id comes twice."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from zcor.models.readers.attributes import matched
from zcor.models.readers.json.documents import SUFFIXES, patient_lines
from zcor.models.readers.options import ReadOptions
from zcor.models.readers.rows import KNOWN, PATIENT_DATES, Remarks, Rows
from zcor.models.readers.tables.sheets import suffix_of
from zcor.models.records.kinds import FIELDS, KINDS
from zcor.models.records.quantities import read_quantity
from zcor.models.records.requests import Invalid, PatientRecord, parse_or_invalid

_KEY = {"key": pl.UInt32}
_PATIENTS = pl.Schema(
    {**_KEY, "patient_id": pl.String, "sex": pl.String, **dict.fromkeys(PATIENT_DATES, pl.Date)}
    | {"invalid": pl.String}
    | {KNOWN + kind: pl.Boolean for kind in KINDS}
)
_EVENTS = {
    kind: pl.Schema(
        {**_KEY, "date": pl.Date} | {name: pl.Float64 if name == "value" else pl.String for name in names}
    )
    for kind, names in {
        "diagnoses": ("code", "system"),
        **{kind: FIELDS[kind].names for kind in KINDS},
    }.items()
}


def recognises(path: Path) -> bool:
    return suffix_of(path) in SUFFIXES and path.is_file()


def read(path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Rows]:
    matched(options.keep, ())
    for block in patient_lines(path):
        keys, lines = block.filter(pl.col("line").str.contains(r"\S"))
        for kind, frame in tabulated(map(_parsed, keys, lines), keys).items():
            yield Rows(kind, frame, path.name)


def _parsed(row: int, line: str) -> PatientRecord | Invalid:
    record = parse_or_invalid(line.strip(", \t\r"))
    if isinstance(record, Invalid) and not record.patient_id:
        return Invalid("", f"record {row}: {record.reason}")
    return record


def tabulated(records: Iterable[PatientRecord | Invalid], keys: Iterable[int]) -> dict[str, pl.DataFrame]:
    """Records that are Python objects, as standard rows by kind, the patients first."""
    patients: list[dict[str, object]] = []
    events: dict[str, dict[str, list[object]]] = {
        kind: {name: [] for name in schema} for kind, schema in _EVENTS.items()
    }
    for key, record in zip(keys, records, strict=True):
        if isinstance(record, Invalid):
            patients.append({"key": key, "patient_id": record.patient_id, "invalid": record.reason})
            continue
        known = {KNOWN + kind: record.get(kind) is not None for kind in KINDS}
        patients.append({name: record.get(name) for name in _PATIENTS} | {"key": key, **known})
        for kind, columns in events.items():
            rows: Any = record.get(kind)
            if rows and "value" in columns:
                rows = list(map(_with_number, rows))
            for name, cells in columns.items() if rows else ():
                cells += [key] * len(rows) if name == "key" else [row.get(name) for row in rows]
    frames = {kind: pl.DataFrame(columns, _EVENTS[kind]) for kind, columns in events.items()}
    return {"patients": pl.DataFrame(patients, _PATIENTS), **frames}


def _with_number(event: dict[str, Any]) -> dict[str, Any]:
    """Read as in a request, where no other patient's values can say what a comma means."""
    value, unit = read_quantity(event["value"], event.get("unit") or "")
    return event | {"value": value, "unit": unit}
