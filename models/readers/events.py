"""A table of one of the other kinds of event, as standard rows."""

from collections.abc import Iterator, Sequence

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
