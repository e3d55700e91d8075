"""Any layout, as a column map describes it."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import polars as pl

from zcor.models.errors import InputError
from zcor.models.icd.codes import SYSTEMS
from zcor.models.readers.attributes import kept_columns
from zcor.models.readers.column_map import ColumnMap, DiagnosisMap, EventMap, FileMap, PatientMap
from zcor.models.readers.columns import FIELD_KINDS
from zcor.models.readers.diagnoses import confirmed
from zcor.models.readers.events import event_rows, one_a_row
from zcor.models.readers.folder import tables_under
from zcor.models.readers.options import Order, ReadOptions
from zcor.models.readers.people import flagged_dead
from zcor.models.readers.pieces import Batch, Reading, divided
from zcor.models.readers.rows import PATIENT_DATES, Remarks, Rows
from zcor.models.readers.tables.sheets import simplified
from zcor.models.readers.tables.table import Column, Kind, Table
from zcor.models.readers.wide import CodeColumn, RowFilter, read_diagnoses
from zcor.models.records.kinds import FIELDS, SETTINGS


def read(path: Path, layout: ColumnMap, options: ReadOptions, remarks: Remarks) -> Iterator[Batch]:
    if not layout.diagnoses or not any(section.birth_date for section in layout.patients):
        raise InputError("the column map needs [diagnoses], and [patients] with a birth_date")
    order = options.date_order
    listed = [table for people in layout.patients for table in _tables(path, people, [_id(people)])]
    kept = kept_columns(options.keep, listed)
    # A file without birth dates, such as one of enrolment, only adds to patients who are already known.
    for people in sorted(layout.patients, key=lambda section: not section.birth_date):
        yield from _patients(path, people, order, kept)
    sections = [(section, partial(_diagnoses, section)) for section in layout.diagnoses]
    for kind in filter(options.needs, FIELDS):
        sections += [(section, partial(_events, kind, section)) for section in getattr(layout, kind)]
    readings = (
        Reading(table, _dates(section), rows)
        for section, rows in sections
        for table in _joined(path, section)
    )
    yield from divided(readings, order, remarks)


def _patients(path: Path, section: PatientMap, order: Order, kept: Sequence[Column]) -> Iterator[Rows]:
    kinds: dict[str, Kind] = {"sex": "text", **dict.fromkeys(PATIENT_DATES, "date"), "birth_date": "birth"}
    kinds |= {"dead": "text", "age": "text"}
    columns = [_id(section)]
    columns += [
        _column(name, header, kind) for name, kind in kinds.items() if (header := getattr(section, name))
    ]
    sexes = dict.fromkeys(section.female or (), "F") | dict.fromkeys(section.male or (), "M")
    for table in _tables(path, section, columns):
        for frame in table.read([*columns, *kept], order):
            people = frame.with_columns(pl.col("sex").replace(sexes)) if section.sex and sexes else frame
            if section.dead:
                people = people.with_columns(dead=flagged_dead(people["dead"], section.dead, table.label))
            if section.age and section.birth_date:
                years = pl.col("age").cast(pl.Float64, strict=False).cast(pl.Int16, strict=False)
                people = people.with_columns(pl.col("birth_date").dt.offset_by(pl.format("{}y", -years)))
            yield Rows("patients" if section.birth_date else "details", people, table.label)


def _diagnoses(section: DiagnosisMap, table: Table, order: Order, remarks: Remarks) -> Iterator[Rows]:
    dates = _dates(section)
    named = section.system is None or section.system in SYSTEMS
    system = section.system if named else _column("system", str(section.system))
    statuses = [_column(section.status, section.status)] if section.status else []
    keep = RowFilter(statuses, partial(confirmed, statuses, remarks))
    others = section.patient_id, section.system, section.status, *section.date
    codes = [
        CodeColumn(_column(f"code {header}", header, "code"), system)
        for header in _matching(table, section.codes, others)
    ]
    yield from read_diagnoses(table, _id(section), dates, codes, order, keep)


def _events(kind: str, section: EventMap, table: Table, order: Order, remarks: Remarks) -> Iterator[Rows]:
    label, *others = FIELDS[kind].names
    dates = _dates(section)
    headers = {name: header for name in (*others, "status") if (header := getattr(section, name))}
    beside = [_column(name, header, FIELD_KINDS.get(name, "text")) for name, header in headers.items()]
    day, written = pl.coalesce(date.name for date in dates), getattr(section, label)
    taken = section.patient_id, *section.date, *headers.values()
    named = [] if written[0] in SETTINGS else _matching(table, written, taken)
    labels = [_column(f"{label} {header}", header, FIELD_KINDS.get(label, "text")) for header in named]
    for rows in event_rows(kind, table, [_id(section), *dates, *labels, *beside], order, remarks):
        frame = rows.frame
        if len(frame) and len(labels) > 1:
            frame = one_a_row(frame, {each.name: day for each in labels}, label, *headers)
        elif len(frame):
            cells = pl.col(labels[0].name) if labels else pl.lit(written[0])
            frame = frame.with_columns(cells.alias(label), date=day)
        yield rows._replace(frame=frame)


def _dates(section: DiagnosisMap | EventMap) -> list[Column]:
    return [_column(f"date {place}", header, "date") for place, header in enumerate(section.date)]


def _joined(path: Path, section: DiagnosisMap | EventMap) -> list[Table]:
    dates = _dates(section)
    tables = _tables(path, section, [_id(section), *dates])
    if not section.join:
        return tables
    key = _column("key", section.join.on)
    other, *more = _tables(path, FileMap(files=[section.join.files], patient_id=""), [key, *dates])
    if more:
        raise InputError(f"several tables match {section.join.files}, and a join takes one")
    return [table.joined(other, key) for table in tables]


def _matching(table: Table, patterns: Sequence[str], taken: Sequence[str | None]) -> list[str]:
    """A wildcard passes over the `taken` columns, as `DX*` must over a `DX_STATUS`."""
    others = {simplified(header) for header in taken if header}
    headers: dict[str, None] = {}
    for pattern in patterns:
        matches = [
            name
            for name in table.header
            if (fnmatchcase(name.strip().lower(), pattern.lower()) and simplified(name) not in others)
            or (simplified(name) == simplified(pattern) and "*" not in pattern)
        ]
        if not matches:
            raise InputError(f"{table.label} has no column {pattern}")
        headers |= dict.fromkeys(matches)
    return list(headers)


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
