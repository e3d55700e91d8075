"""The ZCoR lab's JSON, whose patients have a `DX_record` and may have any other fields."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from zcor.models.errors import InputError
from zcor.models.readers.attributes import matched
from zcor.models.readers.json import bodies
from zcor.models.readers.json.documents import patient_lines
from zcor.models.readers.options import ReadOptions
from zcor.models.readers.rows import KNOWN, PATIENT_DATES, Remarks, Rows
from zcor.models.readers.tables.dates import DateColumn, parse_dates
from zcor.models.readers.tables.sheets import ROW, text_blocks
from zcor.models.records.kinds import DRUGS

_EVENTS = pl.List(pl.Struct({"date": pl.String, "code": pl.String}))
_PATIENT = pl.Struct(
    dict.fromkeys(("patient_id", "sex", *PATIENT_DATES), pl.String)
    | {"DX_record": _EVENTS, "RX_record": _EVENTS}
)
_NUMBER_AS_CODE = r'"code"\s*:\s*[0-9]+\.'


def recognises(path: Path) -> bool:
    if not bodies.recognises(path):
        return False
    return b'"DX_record"' in next(text_blocks(path, 1 << 20), b"")


def read(path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Rows]:
    def dates(name: str) -> DateColumn:
        label = f"{path.name}, field {name}"
        return DateColumn(label, options.date_order, partial(_all_dates, path, name), name == "birth_date")

    matched(options.keep, ())
    patient_dates = {name: dates(name) for name in PATIENT_DATES}
    diagnosis_dates, drug_dates = {"date": dates("DX_record")}, {"date": dates("RX_record")}
    for patients in _patients(path):
        known = pl.col("RX_record").is_not_null().alias(KNOWN + DRUGS)
        facts = parse_dates(patients.with_columns(known).drop("DX_record", "RX_record"), patient_dates)
        yield Rows("patients", facts, path.name)
        yield Rows("diagnoses", parse_dates(_events(patients, "DX_record"), diagnosis_dates), path.name)
        drugs = _events(patients, "RX_record").rename({"code": "drug"})
        yield Rows(DRUGS, parse_dates(drugs, drug_dates), path.name)


def _patients(path: Path) -> Iterator[pl.DataFrame]:
    for block in patient_lines(path):
        lines = block.filter(pl.col("line").str.contains(r"\S"))
        if len(damaged := lines.filter(pl.col("line").str.contains(_NUMBER_AS_CODE))):
            raise InputError(f"{path.name}, record {damaged[ROW][0]}: a code is a number, which loses zeros")
        try:
            yield lines.select(pl.col("line").str.json_decode(_PATIENT).struct.unnest(), key=ROW)
        except pl.exceptions.PolarsError:
            raise InputError(
                f"{path.name}, record {_first_unreadable(lines)}: not in the lab's layout"
            ) from None


def _first_unreadable(lines: pl.DataFrame) -> int:
    while len(lines) > 1:
        half = len(lines) // 2
        try:
            lines["line"].head(half).str.json_decode(_PATIENT)
            lines = lines.slice(half)
        except pl.exceptions.PolarsError:
            lines = lines.head(half)
    return int(lines[ROW][0])


def _events(patients: pl.DataFrame, name: str) -> pl.DataFrame:
    return patients.select("key", name).explode(name, empty_as_null=False, keep_nulls=False).unnest(name)


def _all_dates(path: Path, name: str) -> Iterator[pl.Series]:
    for patients in _patients(path):
        yield patients[name] if name in PATIENT_DATES else _events(patients, name)["date"]
