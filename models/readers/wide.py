"""Reading one table as standard rows, given which of its columns hold what. A row may have many codes."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from zcor.models.readers.options import DateOrder
from zcor.models.readers.rows import Rows
from zcor.models.readers.tables.damage import CodeColumnCheck
from zcor.models.readers.tables.sheets import ROW
from zcor.models.readers.tables.table import Column, Table


class CodeColumn(NamedTuple):
    code: Column
    system: Column | str | None = None
    """The column that says which ICD it is, or the answer itself."""


class RowFilter(NamedTuple):
    columns: Sequence[Column]
    apply: Callable[[pl.DataFrame], pl.DataFrame]


def read_diagnoses(
    table: Table,
    patient_id: Column,
    dates: Sequence[Column],
    codes: Sequence[CodeColumn],
    order: DateOrder | None,
    keep: RowFilter | None = None,
) -> Iterator[Rows]:
    """A row is dated by the first of `dates` that it has."""
    systems = {code.system: None for code in codes if isinstance(code.system, Column)}
    columns = [patient_id, *dates, *(code.code for code in codes), *systems, *(keep.columns if keep else ())]
    filled = pl.col("code").str.strip_chars() != ""
    check = CodeColumnCheck(table.label)
    for batch in table.read(columns, order):
        wide = keep.apply(batch) if keep else batch
        first, *others = (column.name for column in dates if column.name in wide.columns)
        # A later choice stands in for a blank date, but not for an unreadable one.
        day = pl.coalesce(first, *(pl.when(pl.col("invalid").is_null()).then(name) for name in others))
        parts = [
            wide.lazy().select(
                ROW, patient_id=patient_id.name, date=day, code=code.name, **_system(system, wide)
            )
            for code, system in codes
        ]
        # An empty cell among many is the layout. Where it is the row's only code, the row is a bad one.
        long = pl.concat(parts, how="diagonal").filter(filled) if len(parts) > 1 else parts[0]
        frame = long.collect()
        check.add(frame["code"])
        yield Rows("diagnoses", frame, table.label)
    check.finish()


def _system(system: Column | str | None, wide: pl.DataFrame) -> dict[str, pl.Expr]:
    if isinstance(system, Column):
        return {"system": pl.col(system.name)} if system.name in wide.columns else {}
    return {"system": pl.lit(system)} if system else {}
