"""A table of one of the other kinds of event, as standard rows."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from zcor.models.readers.options import Order
from zcor.models.readers.rows import Remarks, Rows
from zcor.models.readers.tables.table import Column, Table

_DID_NOT_HAPPEN = (
    r"(?i)^((entered[-_ ]in[-_ ])?error|erroneous|deleted|cancell?ed|void(ed)?|draft|planned|scheduled"
    r"|not[-_ ](done|taken|performed)|declined|no[-_ ]?show|did not attend)$"
)


def event_rows(
    kind: str, table: Table, columns: Sequence[Column], order: Order, remarks: Remarks
) -> Iterator[Rows]:
    yield Rows(kind, pl.DataFrame(), table.label)  # Even an empty table makes its kind known.
    for frame in table.read(columns, order):
        kept = (
            frame.remove(pl.col("status").str.contains(_DID_NOT_HAPPEN))
            if "status" in frame.columns
            else frame
        )
        remarks.count(
            f"{kind.capitalize()} left out as cancelled, planned or in error", len(frame) - len(kept)
        )
        yield Rows(kind, kept, table.label)


def one_a_row(frame: pl.DataFrame, days: Mapping[str, pl.Expr], label: str, *beside: str) -> pl.DataFrame:
    """The filled cells of several columns as the one column `label`. `days` has each column's date."""
    parts = (
        frame.lazy()
        .drop_nulls(name)
        .select("row", "patient_id", *beside, pl.col(name).alias(label), date=day)
        for name, day in days.items()
    )
    return pl.concat(parts).collect()
