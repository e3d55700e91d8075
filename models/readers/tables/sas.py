"""A SAS data set or transport file as a sheet."""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl

from zcor.models.errors import InputError
from zcor.models.readers.tables.sheets import ROW, suffix_of

BATCH_ROWS = 1_000_000


class SasSheet:
    def __init__(self, path: Path, label: str) -> None:
        self.label, self._path = label, path
        self.header: Sequence[str] = self._read(metadataonly=True)[1].column_names

    def batches(self, places: Sequence[int]) -> Iterator[pl.DataFrame]:
        names = {self.header[place]: str(place) for place in places}
        for first in count(0, BATCH_ROWS):
            frame = self._read(usecols=list(names), row_offset=first, row_limit=BATCH_ROWS)[0]
            if not len(frame):
                return
            yield frame.rename(names).with_row_index(ROW, first + 1)

    def _read(self, **options: Any) -> Any:
        import pyreadstat

        read: Any = pyreadstat.read_xport if suffix_of(self._path) == ".xpt" else pyreadstat.read_sas7bdat
        try:
            return read(self._path, output_format="polars", **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError):
            raise InputError(f"{self.label} is not a readable SAS file") from None
