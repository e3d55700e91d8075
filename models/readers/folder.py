"""Tables of `patients`, `diagnoses` and perhaps `prescriptions`: a folder, a workbook or one flat table."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import polars as pl

from zcor.models.errors import InputError
from zcor.models.readers.columns import (
    CODE,
    DIAGNOSIS_COLUMNS,
    DIAGNOSIS_DATE,
    PATIENT_COLUMNS,
    PATIENT_ID,
    PRESCRIPTION_COLUMNS,
    SEX,
    SYSTEM,
)
from zcor.models.readers.options import DateOrder, ReadOptions
from zcor.models.readers.rows import Remarks, Rows
from zcor.models.readers.tables.excel import sheet_names
from zcor.models.readers.tables.sheets import is_table, suffix_of
from zcor.models.readers.tables.table import Column, Table
from zcor.models.readers.wide import CodeColumn, RowFilter, read_diagnoses

SPREADSHEET_ROWS = 1_048_576

_NAMES = ("patients", "diagnoses", "prescriptions")
_OTHER_CONTAINERS = (".xls", ".ods", ".sas7bdat", ".dta", ".feather", ".arrow", ".zip", ".bz2", ".xz", ".zst")
_NUMBERED = re.compile(r"((dx|diag|diagnosis|icd|icd9|icd10)(cm)?(code|cd)?|code)[0-9]{1,2}")
_ONE_SYSTEM = re.compile(r"icd(9|10)")


def table_files(folder: Path, name: str) -> list[Path]:
    """`name.csv` and the like in any letter case, or the parts in a folder of that name."""
    named = [entry for entry in sorted(folder.iterdir()) if entry.name.lower().partition(".")[0] == name]
    entries = [entry for entry in named if entry.is_dir() or is_table(entry)]
    if not entries and (others := [entry for entry in named if suffix_of(entry) in _OTHER_CONTAINERS]):
        raise InputError(f"{others[0].name} cannot be read; save it as CSV, Parquet or .xlsx")
    if len(entries) > 1:
        raise InputError(f"{folder} has both {entries[0].name} and {entries[1].name}; keep one")
    return tables_under(entries[0]) if entries and entries[0].is_dir() else entries


def tables_under(folder: Path) -> list[Path]:
    """Hidden folders, such as Spark's `_temporary`, hold no data."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if is_table(path) and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    ]


def recognises(path: Path) -> bool:
    return (
        any(table_files(path, name) for name in ("patients", "diagnoses"))
        if path.is_dir()
        else is_table(path)
    )


def read(path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Rows]:
    patients = _tables(path, "patients", PATIENT_COLUMNS)
    diagnoses = _tables(path, "diagnoses", DIAGNOSIS_COLUMNS)
    prescriptions = _tables(path, "prescriptions", PRESCRIPTION_COLUMNS)
    if flat := not patients and not diagnoses and path.is_file():
        patients = diagnoses = [_flat_table(path)]
    if not patients or not diagnoses:
        where = "table (CSV, Parquet or Excel)" if path.is_dir() else "sheet"
        raise InputError(f"{path} has no {'diagnoses' if patients else 'patients'} {where}")

    for table in patients:
        for frame in table.read(PATIENT_COLUMNS, options.date_order):
            yield Rows("patients", _patients(frame, table.label), table.label)
    for table in diagnoses:
        yield from _diagnoses(table, options.date_order)
    if len(diagnoses) == 1 and diagnoses[0].last_row == SPREADSHEET_ROWS:
        raise InputError(
            f"{diagnoses[0].label} ends at row {SPREADSHEET_ROWS:,}, where a spreadsheet "
            "cuts off a longer table; use the original file, or Parquet"
        )
    for table in prescriptions:
        for frame in table.read(PRESCRIPTION_COLUMNS, options.date_order):
            yield Rows("prescriptions", frame, table.label)

    # A second file of diagnoses, or a misspelt date of death, must not go unnoticed.
    files = [file.name for file in sorted(path.iterdir()) if is_table(file)] if path.is_dir() else []
    if unused := [name for name in files if name.lower().partition(".")[0] not in _NAMES]:
        remarks.note(f"Files that are not used (parts of a table belong in its folder): {', '.join(unused)}")
    for tables in (patients, [] if flat else diagnoses, prescriptions):
        if unread := {name: None for table in tables for name in table.unread()}:
            remarks.note(f"Columns of {tables[0].label} that are not used: {', '.join(unread)}")


def _patients(frame: pl.DataFrame, label: str) -> pl.DataFrame:
    if frame["sex"].str.contains("^[0-9]+$").all() and frame["sex"].count():
        raise InputError(
            f"{label} gives sex as numbers, whose meaning differs between systems; "
            "write F and M, or say which is which in a --column-map"
        )
    if "simulated" not in frame.columns:
        return frame
    return frame.with_columns(pl.col("simulated").str.to_lowercase().is_in(["true", "t", "1", "yes"]))


def _diagnoses(table: Table, order: DateOrder | None) -> Iterator[Rows]:
    """Numbered columns (`dx1`, `dx2`) are several diagnoses. `icd10` beside `icd9` is one, written twice."""
    best = next((header for header in CODE.headers if header in table.names), None)
    spellings = [
        name for name in CODE.headers if name in table.names and (name == best or _ONE_SYSTEM.match(name))
    ]
    numbered = [name for name in table.names if _NUMBERED.fullmatch(name) and name not in spellings]
    columns = [Column(f"code {name}", (name,), "code", renamed=True) for name in (*spellings, *numbered)]
    codes = [CodeColumn(column, SYSTEM) for column in columns or [CODE]]
    repeats = [] if numbered else [column.name for column in columns]
    keep = RowFilter((), partial(_first_filled, repeats))
    return read_diagnoses(table, PATIENT_ID, [DIAGNOSIS_DATE], codes, order, keep)


def _first_filled(names: Sequence[str], frame: pl.DataFrame) -> pl.DataFrame:
    for place, name in enumerate(names[1:], 1):
        earlier = pl.any_horizontal(pl.col(names[:place]).str.strip_chars().fill_null("") != "")
        frame = frame.with_columns(pl.when(~earlier).then(name))
    return frame


def _tables(path: Path, name: str, columns: Sequence[Column]) -> list[Table]:
    if path.is_dir():
        return [Table.open(file, columns) for file in table_files(path, name)]
    sheets = sheet_names(path) if suffix_of(path) == ".xlsx" else []
    return [Table.open(path, columns, sheet) for sheet in sheets if sheet.strip().lower().startswith(name)]


def _flat_table(path: Path) -> Table:
    table = Table.open(path, (*PATIENT_COLUMNS, *DIAGNOSIS_COLUMNS))
    if not table.has(SEX) or not table.has(DIAGNOSIS_DATE):
        raise InputError(
            f"{path.name} alone needs the columns patient_id, sex, birth_date, date and code; "
            "otherwise name the folder that holds patients.* and diagnoses.*"
        )
    return table
