"""A Parquet file as a sheet."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path

import polars as pl

from zcor.models.errors import InputError
from zcor.models.readers.tables.sheets import ROW

BATCH_ROWS = 250_000
STRETCH_ROWS = 4_000_000
"""Read at a time. Left to itself, Polars decodes ever further ahead of a slow consumer."""


class ParquetSheet:
    def __init__(self, path: Path, label: str) -> None:
        self.label, self._path = label, path
        self._firsts: range | None = None
        with self._readable():
            schema = self._scan().collect_schema()
        self.header: Sequence[str] = schema.names()
        self.holds_dates = [dtype in (pl.Date, pl.Datetime) for dtype in schema.dtypes()]

    def stretches(self) -> Iterator["ParquetSheet"]:
        """Sheets that each have the next rows, or this one if it is short."""
        starts = self._starts()
        for place in range(max(len(starts), 1)):
            part = copy(self)
            part._firsts = starts[place : place + 1]
            yield part if len(starts) > 1 else self

    def batches(self, places: Sequence[int]) -> Iterator[pl.DataFrame]:
        columns = self._scan().select(pl.nth(place).alias(str(place)) for place in places)
        starts = self._starts()
        with self._readable():
            for first in starts:
                stretch = columns.slice(first, starts.step).with_row_index(ROW, first + 1)
                yield from stretch.collect_batches(chunk_size=BATCH_ROWS)

    def _starts(self) -> range:
        if self._firsts is None:
            with self._readable():
                self._firsts = range(0, self._scan().select(pl.len()).collect().item(), STRETCH_ROWS)
        return self._firsts

    def _scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self._path, glob=False, hive_partitioning=False)

    @contextmanager
    def _readable(self) -> Iterator[None]:
        try:
            yield
        except pl.exceptions.PolarsError:
            raise InputError(f"{self.label} is not a readable Parquet file") from None
