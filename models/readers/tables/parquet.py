"""A Parquet file as a sheet."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from zcor.models.errors import InputError
from zcor.models.readers.tables.sheets import ROW

BATCH_ROWS = 250_000
READ_AHEAD_ROWS = 4_000_000
"""Left to itself, Polars decodes ever further ahead of a slow consumer."""


class ParquetSheet:
    def __init__(self, path: Path) -> None:
        self.label = path.name
        self._scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        with self._readable():
            self.header: Sequence[str] = self._scan.collect_schema().names()

    def batches(self, places: Sequence[int]) -> Iterator[pl.DataFrame]:
        columns = self._scan.select(pl.nth(place).alias(str(place)) for place in places)
        with self._readable():
            for first in range(0, self._scan.select(pl.len()).collect().item(), READ_AHEAD_ROWS):
                stretch = columns.slice(first, READ_AHEAD_ROWS).with_row_index(ROW, first + 1)
                yield from stretch.collect_batches(chunk_size=BATCH_ROWS)

    @contextmanager
    def _readable(self) -> Iterator[None]:
        try:
            yield
        except pl.exceptions.PolarsError:
            raise InputError(f"{self.label} is not a readable Parquet file") from None
