"""Tables of `patients`, `diagnoses` and perhaps other events: a folder, a workbook or one flat table."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import polars as pl

from zcor.models.errors import InputError
from zcor.models.readers.attributes import kept_columns
from zcor.models.readers.columns import (
    DIAGNOSIS_COLUMNS,
    DIAGNOSIS_DATE,
    EVENT_COLUMNS,
    PATIENT_COLUMNS,
    SEX,
)
from zcor.models.readers.diagnoses import diagnosis_rows
from zcor.models.readers.events import event_rows
from zcor.models.readers.options import Order, ReadOptions
from zcor.models.readers.people import death_dates, death_rows, patient_rows
from zcor.models.readers.pieces import Batch, Reading, divided
from zcor.models.readers.rows import Remarks, Rows
from zcor.models.readers.tables.excel import sheet_names
from zcor.models.readers.tables.frames import FrameSheet
from zcor.models.readers.tables.sheets import is_table, suffix_of
from zcor.models.readers.tables.table import Column, Table

SPREADSHEET_ROWS = 1_048_576

_COLUMNS = {"patients": PATIENT_COLUMNS, "diagnoses": DIAGNOSIS_COLUMNS, **EVENT_COLUMNS}
_OTHER_CONTAINERS = (".xls", ".ods", ".dta", ".feather", ".arrow", ".zip", ".bz2", ".xz", ".zst")


def table_files(folder: Path, name: str) -> list[Path]:
    """`name.csv` and the like in any letter case, or the parts in a folder of that name."""
    named = [entry for entry in sorted(folder.iterdir()) if entry.name.lower().partition(".")[0] == name]
    entries = [entry for entry in named if entry.is_dir() or is_table(entry)]
    if not entries and (others := [entry for entry in named if suffix_of(entry) in _OTHER_CONTAINERS]):
        raise InputError(f"{others[0].name} cannot be read; save it as CSV, Parquet or .xlsx")
    if len(entries) > 1:
        raise InputError(f"{folder} has both {entries[0].name} and {entries[1].name}; keep one")
    return tables_under(entries[0]) if entries and entries[0].is_dir() else entries


def open_parts(folder: Path, name: str, columns: Collection[Column], bare_tabs: bool = False) -> list[Table]:
    """Parts of different tables often have the same file names, so messages give the table's name too."""
    return [
        Table.open(file, columns, bare_tabs=bare_tabs, part_of="" if file.parent == folder else name)
        for file in table_files(folder, name)
    ]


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


def read(path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Batch]:
    names = ("patients", "diagnoses", *filter(options.needs, EVENT_COLUMNS))
    tables = {name: _tables(path, name, _COLUMNS[name]) for name in names}
    patients, diagnoses = tables.pop("patients"), tables.pop("diagnoses")
    if not patients and not diagnoses and path.is_file():
        patients = diagnoses = [_flat_table(path)]
    if not patients or not diagnoses:
        where = "table (CSV, Parquet or Excel)" if path.is_dir() else "sheet"
        raise InputError(f"{path} has no {'diagnoses' if patients else 'patients'} {where}")

    yield from _read(patients, diagnoses, tables, options, remarks)

    # A second file of diagnoses must not go unnoticed.
    files = [file.name for file in sorted(path.iterdir()) if is_table(file)] if path.is_dir() else []
    if unused := [name for name in files if name.lower().partition(".")[0] not in _COLUMNS]:
        remarks.note(f"Files that are not used (parts of a table belong in its folder): {', '.join(unused)}")


def read_frames(
    frames: Mapping[str, pl.DataFrame], options: ReadOptions, remarks: Remarks
) -> Iterator[Batch]:
    if not {"patients", "diagnoses"} <= set(frames) <= set(_COLUMNS):
        raise InputError(f"the frames must be patients, diagnoses and perhaps {', '.join(EVENT_COLUMNS)}")
    names = [
        name for name in _COLUMNS if name in frames and (name not in EVENT_COLUMNS or options.needs(name))
    ]
    tables = {name: [Table(FrameSheet(name, frames[name]))] for name in names}
    return _read(tables.pop("patients"), tables.pop("diagnoses"), tables, options, remarks)


def _read(
    patients: list[Table],
    diagnoses: list[Table],
    others: Mapping[str, list[Table]],
    options: ReadOptions,
    remarks: Remarks,
) -> Iterator[Batch]:
    flat, order, kept = patients is diagnoses, options.date_order, kept_columns(options.keep, patients)
    for table in patients:
        yield from patient_rows(table, order, kept)
    readings = [
        Reading(table, [DIAGNOSIS_DATE, *death_dates(table)], partial(_diagnoses, flat))
        for table in diagnoses
    ]
    for kind, tables in others.items():
        dates = [column for column in EVENT_COLUMNS[kind] if column.kind == "date"]
        readings += [Reading(table, dates, partial(_events, kind)) for table in tables]
    yield from divided(readings, order, remarks)

    for kind, tables in {"patients": patients, "diagnoses": [] if flat else diagnoses, **others}.items():
        if len(tables) == 1 and tables[0].last_row == SPREADSHEET_ROWS:
            raise InputError(
                f"{tables[0].label} ends at row {SPREADSHEET_ROWS:,}, where a spreadsheet "
                "cuts off a longer table; use the original file, or Parquet"
            )
        if unread := {name: None for table in tables for name in table.unread()}:
            whole = tables[0].label if len(tables) == 1 else kind
            remarks.note(f"Columns of {whole} that are not used: {', '.join(unread)}")


def _diagnoses(flat: bool, table: Table, order: Order, remarks: Remarks) -> Iterator[Rows]:
    if not flat:
        yield from death_rows(table, order)
    yield from diagnosis_rows(table, order, remarks)


def _events(kind: str, table: Table, order: Order, remarks: Remarks) -> Iterator[Rows]:
    return event_rows(kind, table, EVENT_COLUMNS[kind], order, remarks)


def _tables(path: Path, name: str, columns: Sequence[Column]) -> list[Table]:
    if path.is_dir():
        return open_parts(path, name, columns)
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
