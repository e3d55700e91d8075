"""Reading one table as standard rows, given which of its columns hold what. A row may have many codes."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from zcor.models.readers.options import Order
from zcor.models.readers.rows import Rows
from zcor.models.readers.tables.sheets import ROW
from zcor.models.readers.tables.table import Column, Table
from zcor.models.records.stand_ins import stands_in


class CodeColumn(NamedTuple):
    code: Column
    system: Column | str | None = None
    """The column that says which ICD it is, or the answer itself."""
    description: Column | None = None
    """Searched for the target where the code cannot be read."""


class RowFilter(NamedTuple):
    columns: Sequence[Column]
    apply: Callable[[pl.DataFrame], pl.DataFrame]


def read_diagnoses(
    table: Table,
    patient_id: Column,
    dates: Sequence[Column],
    codes: Sequence[CodeColumn],
    order: Order,
    keep: RowFilter | None = None,
) -> Iterator[Rows]:
    """A row is dated by the first of `dates` that it has."""
    systems = {code.system: None for code in codes if isinstance(code.system, Column)}
    described = [code.description for code in codes if code.description]
    columns = [patient_id, *dates, *(code.code for code in codes), *systems, *described]
    columns += keep.columns if keep else ()
    filled = pl.any_horizontal(pl.col("^(code|description)$").str.strip_chars() != "")
    for batch in table.read(columns, order):
        wide = keep.apply(batch) if keep else batch
        day = _first_date([column.name for column in dates if column.name in wide.columns])
        parts = [
            wide.lazy().select(
                ROW, patient_id=patient_id.name, date=day, code=code.code.name, **_beside(code, wide)
            )
            for code in codes
        ]
        # An empty cell among many is the layout. Where it is the row's only code, the row is a bad one.
        long = pl.concat(parts, how="diagonal").filter(filled) if len(parts) > 1 else parts[0]
        frame = long.collect()
        table.code_check.add(frame["code"])
        yield Rows("diagnoses", frame, table.label)
    if table.is_whole:
        table.code_check.finish()


def _first_date(names: list[str]) -> pl.Expr:
    """A later choice stands in for a blank date or a stand-in, but not for an unreadable one."""
    if len(names) == 1:
        return pl.col(names[0])
    first, *others = (pl.when(~stands_in(pl.col(name).to_physical())).then(name) for name in names)
    return pl.coalesce(first, *(pl.when(pl.col("invalid").is_null()).then(day) for day in others), names[0])


def _beside(code: CodeColumn, wide: pl.DataFrame) -> dict[str, pl.Expr]:
    columns = {"description": pl.col(code.description.name)} if code.description else {}
    if isinstance(code.system, str):
        columns["system"] = pl.lit(code.system)
    elif code.system and code.system.name in wide.columns:
        columns["system"] = pl.col(code.system.name)
    return columns
