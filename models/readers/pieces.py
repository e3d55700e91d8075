"""Tables of events that can be read in any order, and so on many threads or machines at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from zcor.models.readers.options import Order
from zcor.models.readers.rows import Remarks, Rows
from zcor.models.readers.tables.table import Column, Table


class Reading(NamedTuple):
    """A table, or a piece of one, about patients who are already known."""

    table: Table
    dates: Sequence[Column]
    """Every column that `read` may take as dates."""
    read: Callable[[Table, Order, Remarks], Iterator[Rows]]
    """It may be pickled, and changes nothing but its arguments."""


class Divisible(NamedTuple):
    """What a reader yields in place of these tables' rows. It is resumed once they have been read."""

    readings: Sequence[Reading]


Batch = Rows | Divisible


def divided(readings: Iterable[Reading], order: Order, remarks: Remarks) -> Iterator[Batch]:
    """A table that is held in memory, as a workbook or a join is, is read here."""
    for in_files, alike in groupby(readings, lambda reading: reading.table.file is not None):
        if in_files:
            yield Divisible(list(alike))
        else:
            yield from (rows for table, _, read in alike for rows in read(table, order, remarks))
