"""A file of request bodies. As in the batch route, each stands alone, even if an id comes twice."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from zcor.models.readers.json.documents import SUFFIXES, patient_lines
from zcor.models.readers.json.plain import Plain, read_plain
from zcor.models.readers.options import ReadOptions
from zcor.models.readers.rows import PATIENT_DATES, Remarks, Rows
from zcor.models.readers.tables.sheets import ROW, suffix_of
from zcor.models.records.requests import Invalid, PatientRecord, parse_or_invalid

_KEY = {"key": pl.UInt32}
_PATIENTS = pl.Schema(
    {**_KEY, "patient_id": pl.String, "sex": pl.String, **dict.fromkeys(PATIENT_DATES, pl.Date)}
    | {"invalid": pl.String}
)
_DIAGNOSES = pl.Schema({**_KEY, "code": pl.String, "system": pl.String, "date": pl.Date})
_PRESCRIPTIONS = pl.Schema({**_KEY, "drug": pl.String, "date": pl.Date})


def recognises(path: Path) -> bool:
    return suffix_of(path) in SUFFIXES and path.is_file()


def read(path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Rows]:
    for block, lines in patient_lines(path):
        frames = read_plain(block, lines)
        others = lines.join(frames.patients, left_on=ROW, right_on="key", how="anti")
        others = others.filter(pl.col("line").str.contains(r"\S"))
        if len(others):
            records = [_parsed(row, line) for row, line in others.iter_rows()]
            more = tabulated(records, others[ROW].to_list())
            frames = Plain(*(pl.concat(pair, how="diagonal") for pair in zip(frames, more, strict=True)))
        yield Rows("patients", frames.patients.sort("key"), path.name)
        yield Rows("diagnoses", frames.diagnoses, path.name)
        yield Rows("prescriptions", frames.prescriptions, path.name)


def _parsed(row: int, line: str) -> PatientRecord | Invalid:
    record = parse_or_invalid(line.rstrip(", \t\r"))
    if isinstance(record, Invalid) and not record.patient_id:
        return Invalid("", f"record {row}: {record.reason}")
    return record


def tabulated(records: Sequence[PatientRecord | Invalid], keys: Sequence[int]) -> Plain:
    """Records that are already Python objects, as standard rows."""
    patients, diagnoses, prescriptions = [], [], []
    for key, record in zip(keys, records, strict=True):
        if isinstance(record, Invalid):
            patients.append({"key": key, "patient_id": record.patient_id, "invalid": record.reason})
            continue
        patients.append({name: record.get(name) for name in _PATIENTS} | {"key": key})
        diagnoses += [(key, row["code"], row.get("system"), row.get("date")) for row in record["diagnoses"]]
        prescriptions += [(key, row["drug"], row.get("date")) for row in record.get("prescriptions") or ()]
    return Plain(
        pl.DataFrame(patients, _PATIENTS),
        pl.DataFrame(diagnoses, _DIAGNOSES, orient="row"),
        pl.DataFrame(prescriptions, _PRESCRIPTIONS, orient="row"),
    )
