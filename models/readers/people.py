"""A table of patients, with every column that says when they were born or whether they have died."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from zcor.models.errors import InputError
from zcor.models.readers.columns import BIRTH_DATE, DEATH_DATE, PATIENT_COLUMNS, PATIENT_ID, named
from zcor.models.readers.options import Order
from zcor.models.readers.rows import Rows
from zcor.models.readers.tables.dates import BLANKS, readings
from zcor.models.readers.tables.sheets import simplified
from zcor.models.readers.tables.table import Column, Table

_BIRTH_PARTS = (
    Column("month", ("month_of_birth", "birth_month"), renamed=True),
    Column("day", ("day_of_birth",), renamed=True),
)
_DEATH = re.compile(
    r"death|deceas|^(is|patient|pt|has)?(dead|died|alive|living)(flag|ind|yn|date|dt|on)?$|^dod|^dth"
    r"|expire_?flag|^expired$|(vital|life|living|mortality)status"
)
_ABOUT_DEATH = re.compile(r"cause|place|source|reason|type|age|cert|risk|valid|mother|father|spouse|family")
_DEAD = ["dead", "deceased", "died", "expired", "d"]
_ALIVE = ["alive", "living", "a", "l", "not deceased", "active"]
_UNKNOWN = [*BLANKS, "unknown", "u", "unk"]
YES, NO = ["1", "y", "yes", "true", "t", "x"], ["0", "n", "no", "false", "f"]


def patient_rows(table: Table, order: Order, kept: Sequence[Column]) -> Iterator[Rows]:
    deaths = _death_columns(table)
    year_only = not any(
        header in table.names for header in BIRTH_DATE.headers if not re.search("y[eor]", header)
    )
    columns = [column for column in PATIENT_COLUMNS if column != DEATH_DATE]
    for batch in table.read([*columns, *deaths, *kept, *(_BIRTH_PARTS if year_only else ())], order):
        frame = _with_deaths(batch, deaths, table.label)
        if frame["sex"].str.contains("^[0-9]+$").all() and frame["sex"].count():
            raise InputError(
                f"{table.label} gives sex as numbers, whose meaning differs between systems; "
                "write F and M, or say which is which in a --column-map"
            )
        if "month" in frame.columns:
            day = pl.col("day") if "day" in frame.columns else pl.lit(None)
            built = birth_from_parts(pl.col("birth_date").dt.year(), pl.col("month"), day)
            frame = frame.with_columns(birth_date=built)
        if "simulated" in frame.columns:
            frame = frame.with_columns(pl.col("simulated").str.to_lowercase().is_in(YES))
        yield Rows("patients", frame, table.label)


def death_rows(table: Table, order: Order) -> Iterator[Rows]:
    """Of a table that is about something else, such as the diagnoses of stays."""
    if deaths := _death_columns(table):
        for batch in table.read([PATIENT_ID, *deaths], order):
            frame = _with_deaths(batch, deaths, table.label)
            said = pl.col("dead") | pl.col("death_date").is_not_null() | pl.col("invalid").is_not_null()
            yield Rows("details", frame.filter(said), table.label)


def death_dates(table: Table) -> list[Column]:
    return [column for column in _death_columns(table) if column.kind == "date"]


def birth_from_parts(*parts: pl.Expr) -> pl.Expr:
    """From year, month and day. As `birth_from`, it takes the middle of a year or a month."""
    year, month, day = (part.cast(pl.Int32, strict=False) for part in parts)
    whole = (year, month.fill_null(7), pl.when(month.is_null()).then(1).otherwise(day.fill_null(15)))
    return pl.format("{}-{}-{}", *whole).str.to_date("%Y-%m-%d", strict=False)


def flagged_dead(cells: pl.Series, header: str, label: str) -> pl.Series:
    name, said = simplified(header), cells.str.to_lowercase().fill_null("")
    # Of a "status", 1 means alive in one registry and dead in the next.
    yes, no = ([], []) if "status" in name else (NO, YES) if re.search("alive|living", name) else (YES, NO)
    if not said.is_in([*yes, *no, *_DEAD, *_ALIVE, *_UNKNOWN]).all():
        raise InputError(
            f"{label}: column {header} seems to say who has died, in values that cannot be read; "
            "write dead and alive, or give death_date"
        )
    return said.is_in([*yes, *_DEAD])


def _death_columns(table: Table) -> list[Column]:
    """Dates and flags, told apart by their cells where the header is not a known one."""
    headers = [
        header
        for header, name in zip(table.header, table.names, strict=True)
        if _DEATH.search(name) and not _ABOUT_DEATH.search(name) and name not in DEATH_DATE.headers
    ]
    others = [
        named(
            header, "date" if any(map(_is_date, cells)) or re.search("(?i)date|dt$|time", header) else "text"
        )
        for header, cells in table.samples(headers).items()
    ]
    known = [named(name, "date") for name in DEATH_DATE.headers if name in table.names]
    return [DEATH_DATE, *known[1:], *others] if known else others


def _is_date(cell: str) -> bool:
    return bool(readings(cell.partition(" ")[0][:10]))


def _with_deaths(frame: pl.DataFrame, columns: list[Column], label: str) -> pl.DataFrame:
    dates = [column.name for column in columns if column.kind == "date"]
    flags = [
        flagged_dead(frame[column.name], column.synonyms[0], label)
        for column in columns
        if column.kind == "text"
    ]
    return frame.with_columns(
        death_date=pl.coalesce(*dates, pl.lit(None, pl.Date)), dead=pl.any_horizontal(False, *flags)
    )
