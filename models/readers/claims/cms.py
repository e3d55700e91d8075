"""Medicare files as CMS ships them: DE-SynPUF, and research files (RIF) with long column names."""

import re
from collections.abc import Iterator
from datetime import date
from functools import partial
from pathlib import Path

import polars as pl

from zcor.models.errors import InputError
from zcor.models.readers.attributes import kept_columns, spelt_out
from zcor.models.readers.claims.enrolment import ENROLMENT_COLUMNS, YEAR, observed_periods
from zcor.models.readers.claims.events import DISPENSED, drug_rows, service_dates, service_rows
from zcor.models.readers.folder import tables_under
from zcor.models.readers.options import Order, ReadOptions
from zcor.models.readers.pieces import Batch, Reading, divided
from zcor.models.readers.rows import Remarks, Rows
from zcor.models.readers.tables.table import Column, Table
from zcor.models.readers.wide import CodeColumn, RowFilter, read_diagnoses
from zcor.models.records.kinds import DRUGS, PROCEDURES, VISITS

_ID = Column("patient_id", ("BENE_ID", "DESYNPUF_ID"), required=True, renamed=True)
_BIRTH = Column("birth_date", ("BENE_BIRTH_DT",), "birth", required=True, renamed=True)
_SEX = Column("sex", ("BENE_SEX_IDENT_CD", "SEX_IDENT_CD"), required=True, renamed=True)
_BENEFICIARY = (
    _ID,
    _BIRTH,
    _SEX,
    Column("death_date", ("BENE_DEATH_DT", "DEATH_DT"), "date", renamed=True),
    *ENROLMENT_COLUMNS,
)
_SEXES = {"1": "M", "2": "F"}
_RACES = {
    "0": "Unknown",
    "1": "White",
    "2": "Black",
    "3": "Other",
    "4": "Asian",
    "5": "Hispanic",
    "6": "North American Native",
}
_ATTRIBUTES = (
    _SEX,
    Column("race", ("BENE_RACE_CD",)),
    Column("state", ("SP_STATE_CODE", "STATE_CODE")),
    Column("county", ("BENE_COUNTY_CD", "COUNTY_CD")),
    Column("postal_code", ("BENE_ZIP_CD", "ZIP_CD")),
)

_DATES = (
    Column("discharge", ("NCH_BENE_DSCHRG_DT", "DSCHRG_DT"), "date", renamed=True),
    Column("CLM_THRU_DT", kind="date"),
    Column("CLM_FROM_DT", kind="date"),
    Column("ADMSN_DT", kind="date"),  # MedPAR gives no discharge for a stay that goes on.
)
_DIAGNOSIS = re.compile(r"(.*dgnse?|rsnvisit)cd([0-9]*)|(dgnse?)([0-9]+)cd")  # The second is MedPAR's.
_FINAL, _CHANGE = Column("FINAL_ACTION"), Column("DML_IND")


def recognises(path: Path) -> bool:
    return path.is_dir() and any(_open(file).has(_ID) for file in tables_under(path)[:100])


def read(path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Batch]:
    tables = [_open(file) for file in tables_under(path)]
    claims = [table for table in tables if table.has(_ID) and _codes(table)]
    people = [table for table in tables if table.has(_ID) and table.has(_BIRTH) and table not in claims]
    if not people or not claims:
        missing = "claims file (with DGNS_CD columns)" if people else "beneficiary file (with BENE_BIRTH_DT)"
        raise InputError(f"{path} has CMS files but no {missing}")
    drugs = [table for table in tables if all(map(table.has, (_ID, *DISPENSED)))]
    if others := [table.label for table in tables if table not in (*claims, *people, *drugs)]:
        remarks.note(f"Files that are not used: {', '.join(others)}")

    years = {table: _year(table) for table in people}
    first_year = min(filter(None, years.values()), default=None)
    kept = kept_columns(options.keep, people, *_ATTRIBUTES)
    for table, year in years.items():
        if year is None:
            remarks.note(f"{table.label} does not say which year it covers, so its enrolment is not used.")
        for frame in table.read([*_BENEFICIARY, *kept], options.date_order):
            named = spelt_out(frame, options.keep, sex=_SEXES, race=_RACES)
            yield Rows("patients", named.with_columns(pl.col("sex").replace(_SEXES)), table.label)
            if year and first_year:
                yield Rows("details", observed_periods(frame, year, first_year), table.label)
    if first_year:
        remarks.note("Observation is the months in both Parts A and B and outside Medicare Advantage.")

    services = options.needs(PROCEDURES) or options.needs(VISITS)
    readings = [Reading(table, DISPENSED[:1], _drugs) for table in drugs if options.needs(DRUGS)]
    for table in claims:
        dates = [*_DATES, *service_dates(table)] if services else _DATES
        readings.append(Reading(table, dates, partial(_claims, first_year, services)))
    yield from divided(readings, options.date_order, remarks)


def _drugs(table: Table, order: Order, _remarks: Remarks) -> Iterator[Rows]:
    return drug_rows(table, _ID, order, _not_withdrawn(Remarks()))


def _claims(
    first_year: int | None, services: bool, table: Table, order: Order, remarks: Remarks
) -> Iterator[Rows]:
    if not any(map(table.has, _DATES)):
        raise InputError(f"{table.label} has no column CLM_THRU_DT (or DSCHRG_DT)")
    for rows in read_diagnoses(table, _ID, _DATES, _codes(table), order, _not_withdrawn(remarks)):
        yield rows
        if first_year:
            yield Rows("details", _seen_before(rows.frame, first_year), table.label)
    if services:  # Withdrawn claims are counted once, with their diagnoses.
        yield from service_rows(table, _ID, order, _not_withdrawn(Remarks()))


def _not_withdrawn(remarks: Remarks) -> RowFilter:
    return RowFilter((_FINAL, _CHANGE), partial(_standing, remarks))


def _open(file: Path) -> Table:
    return Table.open(file, (*_BENEFICIARY, *_DATES))


def _year(table: Table) -> int | None:
    """The earliest reference year in the file, or else the one year in its name."""
    if table.has(YEAR):
        years = (frame[YEAR.name].cast(pl.Int32, strict=False).drop_nulls() for frame in table.read([YEAR]))
        return min((int(found.sort()[0]) for found in years if len(found)), default=None)
    named = re.findall(r"(?<![0-9])(?:19|20)[0-9]{2}(?![0-9])", table.label)
    return int(named[0]) if len(named) == 1 else None


def _codes(table: Table) -> list[CodeColumn]:
    """Each diagnosis column. SynPUF names the system in the header; RIF has a version column beside it."""
    return [
        CodeColumn(Column(name, kind="code"), "icd9" if "icd9" in name else _version(at))
        for name in table.names
        if (at := _DIAGNOSIS.fullmatch(name))
    ]


def _version(code: re.Match[str]) -> Column:
    return Column(f"{code[1] or code[3]}vrsncd{code[2] or code[4] or ''}")


def _standing(remarks: Remarks, claims: pl.DataFrame) -> pl.DataFrame:
    kept = claims
    for name, withdrawn in ((_FINAL.name, "N"), (_CHANGE.name, "DELETE")):
        if name in claims.columns:
            kept = kept.remove(pl.col(name) == withdrawn)
    remarks.count("Deleted or superseded claim rows left out", len(claims) - len(kept))
    return kept


def _seen_before(diagnoses: pl.DataFrame, first_year: int) -> pl.DataFrame:
    """Enrolment before the first beneficiary file is unknown, not absent, so claims stand in for it."""
    eve = date(first_year - 1, 12, 31)
    earlier = diagnoses.filter(pl.col("date").is_between(date(1966, 7, 1), eve))  # Medicare began then.
    starts = earlier.group_by("patient_id", maintain_order=True).agg(observation_start=pl.col("date").min())
    return starts.with_columns(observation_end=eve)
