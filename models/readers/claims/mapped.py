"""Any layout, as a column map describes it."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import polars as pl

from zcor.models.errors import InputError
from zcor.models.icd.codes import SYSTEMS
from zcor.models.readers.column_map import ColumnMap, DiagnosisMap, FileMap, PatientMap
from zcor.models.readers.diagnoses import confirmed
from zcor.models.readers.folder import tables_under
from zcor.models.readers.options import Order
from zcor.models.readers.people import flagged_dead
from zcor.models.readers.rows import PATIENT_DATES, Remarks, Rows
from zcor.models.readers.tables.table import Column, Kind, Table
from zcor.models.readers.wide import CodeColumn, RowFilter, read_diagnoses


def read(path: Path, layout: ColumnMap, order: Order, remarks: Remarks) -> Iterator[Rows]:
    if not layout.diagnoses or not any(section.birth_date for section in layout.patients):
        raise InputError("the column map needs [diagnoses], and [patients] with a birth_date")
    # A file without birth dates, such as one of enrolment, only adds to patients who are already known.
    for people in sorted(layout.patients, key=lambda section: not section.birth_date):
        yield from _patients(path, people, order)
    for claims in layout.diagnoses:
        yield from _diagnoses(path, claims, order, remarks)
    for drugs in layout.prescriptions:
        columns = [_id(drugs), _column("date", drugs.date, "date"), _column("drug", drugs.drug)]
        for table in _tables(path, drugs, columns):
            yield from (Rows("prescriptions", frame, table.label) for frame in table.read(columns, order))


def _patients(path: Path, section: PatientMap, order: Order) -> Iterator[Rows]:
    kinds: dict[str, Kind] = {"sex": "text", **dict.fromkeys(PATIENT_DATES, "date"), "birth_date": "birth"}
    kinds |= {"dead": "text", "age": "text"}
    columns = [_id(section)]
    columns += [
        _column(name, header, kind) for name, kind in kinds.items() if (header := getattr(section, name))
    ]
    sexes = dict.fromkeys(section.female or (), "F") | dict.fromkeys(section.male or (), "M")
    for table in _tables(path, section, columns):
        for frame in table.read(columns, order):
            people = frame.with_columns(pl.col("sex").replace(sexes)) if section.sex and sexes else frame
            if section.dead:
                people = people.with_columns(dead=flagged_dead(people["dead"], section.dead, table.label))
            if section.age and section.birth_date:
                years = pl.col("age").cast(pl.Float64, strict=False).cast(pl.Int16, strict=False)
                people = people.with_columns(pl.col("birth_date").dt.offset_by(pl.format("{}y", -years)))
            yield Rows("patients" if section.birth_date else "details", people, table.label)


def _diagnoses(path: Path, section: DiagnosisMap, order: Order, remarks: Remarks) -> Iterator[Rows]:
    dates = [_column(f"date {place}", header, "date") for place, header in enumerate(section.date)]
    named = section.system is None or section.system in SYSTEMS
    system = section.system if named else _column("system", str(section.system))
    statuses = [_column(section.status, section.status)] if section.status else []
    keep = RowFilter(statuses, partial(confirmed, statuses, remarks))
    for table in _tables(path, section, [_id(section), *dates]):
        if section.join:
            key = _column("key", section.join.on)
            first, *more = _tables(path, FileMap(files=[section.join.files], patient_id=""), [key, *dates])
            if more:
                raise InputError(f"several tables match {section.join.files}, and a join takes one")
            table = table.joined(first, key)
        headers: dict[str, None] = {}
        for pattern in section.codes:
            matches = [name for name in table.header if fnmatchcase(name.strip().lower(), pattern.lower())]
            if not matches:
                raise InputError(f"{table.label} has no column {pattern}")
            headers |= dict.fromkeys(matches)
        others = {
            str(header).lower()
            for header in (section.patient_id, section.system, section.status, *section.date)
        }
        codes = [
            CodeColumn(_column(f"code {header}", header, "code"), system)
            for header in headers
            if header.strip().lower() not in others
        ]
        yield from read_diagnoses(table, _id(section), dates, codes, order, keep)


def _column(name: str, header: str, kind: Kind = "text") -> Column:
    return Column(name, (header,), kind, required=True, renamed=True)


def _id(section: FileMap) -> Column:
    return _column("patient_id", section.patient_id)


def _tables(path: Path, section: FileMap, columns: Sequence[Column]) -> list[Table]:
    root, present = (path, tables_under(path)) if path.is_dir() else (path.parent, [path])
    files: dict[Path, None] = {}
    for pattern in section.files:
        found = [
            file
            for file in present
            if fnmatchcase(file.relative_to(root).as_posix().lower(), pattern.lower())
        ]
        if not found:
            raise InputError(f"no table in {path} matches {pattern}, which the column map names")
        files |= dict.fromkeys(found)
    return [Table.open(file, columns) for file in files]
