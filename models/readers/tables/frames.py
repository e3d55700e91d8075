"""Sheets that are no file: a data frame, and two sheets joined."""

from collections.abc import Iterator, Sequence

import polars as pl

from zcor.models.errors import InputError
from zcor.models.readers.tables.parquet import BATCH_ROWS
from zcor.models.readers.tables.sheets import ROW, Sheet


class FrameSheet:
    def __init__(self, name: str, frame: pl.DataFrame) -> None:
        self.label, self._frame = f"the {name} frame", frame
        self.header: Sequence[str] = frame.columns

    def batches(self, places: Sequence[int]) -> Iterator[pl.DataFrame]:
        columns = self._frame.select(pl.nth(place).alias(str(place)) for place in places)
        return columns.with_row_index(ROW, 1).iter_slices(BATCH_ROWS)


class JoinedSheet:
    """Each row of `sheet`, then the `extra` columns of the row of `other` that has its key."""

    def __init__(self, sheet: Sheet, other: Sheet, keys: tuple[int, int], extra: Sequence[int]) -> None:
        self._sheet, self._other, self._keys, self._extra = sheet, other, keys, extra
        self.label = f"{sheet.label} with {other.label}"
        self.header: Sequence[str] = [*sheet.header, *(other.header[place] for place in extra)]

    def batches(self, places: Sequence[int]) -> Iterator[pl.DataFrame]:
        width, (key, other_key) = len(self._sheet.header), self._keys
        theirs = {self._extra[place - width]: str(place) for place in places if place >= width}
        wanted = [_key(other_key), *(pl.col(str(place)).alias(name) for place, name in theirs.items())]
        parts = [batch.select(wanted) for batch in self._other.batches(sorted({other_key, *theirs}))]
        if not parts:
            raise InputError(f"{self._other.label} has no rows")
        other = pl.concat(parts).drop_nulls("key").unique()
        if other["key"].is_duplicated().any():
            raise InputError(f"{self._other.label} has rows that share a key and differ")
        for batch in self._sheet.batches(sorted({key, *(place for place in places if place < width)})):
            joined = batch.with_columns(_key(key)).join(other, "key", "left", maintain_order="left")
            yield joined.select(ROW, *map(str, places))


def _key(place: int) -> pl.Expr:
    return pl.col(str(place)).cast(pl.String).str.strip_chars().str.strip_suffix(".0").alias("key")
