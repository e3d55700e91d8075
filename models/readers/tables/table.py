"""`Table`: the wanted columns of a file, under our names and as text or dates, a batch at a time."""

from collections.abc import Collection, Iterable, Iterator
from copy import copy, deepcopy
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl

from zcor.models.errors import InputError
from zcor.models.readers.options import Order
from zcor.models.readers.tables.damage import CodeColumnCheck
from zcor.models.readers.tables.dates import BLANKS, DateColumn, parse_dates
from zcor.models.readers.tables.delimited import DelimitedSheet
from zcor.models.readers.tables.excel import ExcelSheet
from zcor.models.readers.tables.frames import JoinedSheet
from zcor.models.readers.tables.parquet import ParquetSheet
from zcor.models.readers.tables.sas import SasSheet
from zcor.models.readers.tables.sheets import ROW, SAS_SUFFIXES, Sheet, simplified, suffix_of
from zcor.models.records.numbering import Numbering, hashed

Kind = Literal["text", "code", "date", "birth", "raw"]


class Column(NamedTuple):
    name: str
    synonyms: tuple[str, ...] = ()
    """Other headers for it, best first. Case, spaces and punctuation do not matter."""
    kind: Kind = "text"
    """`text` is trimmed, and null if empty. A `code` is text too, untrimmed. `raw` is as it was stored."""
    required: bool = False
    renamed: bool = False
    """Whether only the synonyms are headers, and `name` is just what we call it."""

    @property
    def headers(self) -> list[str]:
        return [simplified(header) for header in (self.name, *self.synonyms)[self.renamed :]]


class Table:
    def __init__(self, sheet: Sheet, file: Path | None = None) -> None:
        self._sheet = self._own_rows = sheet
        self.file = file
        """Where another machine could read it, unless it is held in memory."""
        self.label, self.header = sheet.label, sheet.header
        self.names = [simplified(header) for header in sheet.header]
        self.last_row = 0
        """Of a file with a header row, once it is read."""
        self.code_check = CodeColumnCheck(self.label)
        self._read: set[int] = set()

    @staticmethod
    def open(
        path: Path,
        expected: Collection[Column],
        sheet: str | None = None,
        bare_tabs: bool = False,
        part_of: str = "",
    ) -> "Table":
        """`expected` tells the header from any title above it. `part_of` names its table in messages."""
        known = {name for column in expected for name in column.headers}
        path, label = path.absolute(), f"{part_of} ({path.name})" if part_of else path.name
        if suffix_of(path) == ".parquet":
            return Table(ParquetSheet(path, label), path)
        if suffix_of(path) in SAS_SUFFIXES:
            return Table(SasSheet(path, label), path)
        if suffix_of(path) == ".xlsx":
            return Table(ExcelSheet(path, label, known, sheet))
        return Table(DelimitedSheet(path, label, known, bare_tabs), path)

    @property
    def is_whole(self) -> bool:
        return self._own_rows is self._sheet

    def pieces(self, dates: Collection[Column]) -> Iterator["Table"]:
        """Copies that each read some of the rows. Dates in text are judged as a whole, so stay together."""
        unread = deepcopy(self)
        sheet = unread._sheet
        places = [
            place for place, name in enumerate(self.names) if any(name in each.headers for each in dates)
        ]
        stretches: Iterable[Sheet] = [sheet]
        if isinstance(sheet, ParquetSheet) and all(sheet.holds_dates[place] for place in places):
            stretches = sheet.stretches()
        for stretch in stretches:
            piece = copy(unread)
            piece._own_rows = stretch
            yield piece

    def absorb(self, piece: "Table") -> None:
        """Take in what was found in reading one of `pieces`."""
        self._read |= piece._read
        self.last_row = piece.last_row
        if not piece.is_whole:
            self.code_check.absorb(piece.code_check)

    @staticmethod
    def open_list(path: Path, columns: Collection[Column]) -> "Table":
        """For these columns alone. People annotate lists, so a workbook's sheets may differ in the others."""
        if suffix_of(path) != ".xlsx":
            return Table.open(path, columns)
        headers = [column.headers for column in columns]
        known = {name for each in headers for name in each}
        return Table(ExcelSheet(path, path.name, known, None, only=headers))

    def has(self, column: Column) -> bool:
        return any(header in self.names for header in column.headers)

    def unread(self) -> list[str]:
        """The headers that no `read` has asked for."""
        return [name for place, name in enumerate(self.header) if name and place not in self._read]

    def samples(self, headers: Collection[str]) -> dict[str, list[str]]:
        """Some distinct cells of each of these columns, from the table's first batch."""
        places = [place for place, name in enumerate(self.header) if name in headers]
        batch = next(self._sheet.batches(places), None) if places else None
        found: dict[str, list[str]] = {header: [] for header in headers}
        for cells in () if batch is None else batch.drop(ROW):
            if cells.dtype.is_numeric() or cells.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean):
                distinct = cells.unique(maintain_order=True).drop_nulls().head(200).cast(pl.String)
                filled = [cell for cell in distinct.str.strip_chars() if cell.lower() not in BLANKS]
                found[self.header[int(cells.name)]] = filled
        return found

    def joined(self, other: "Table", key: Column) -> "Table":
        """With the other table's columns beside each row that shares its key."""
        keys = self._places([key])[key.name], other._places([key])[key.name]
        extra = [place for place, name in enumerate(other.names) if name not in self.names]
        return Table(JoinedSheet(self._sheet, other._sheet, keys, extra))

    def read(self, columns: Collection[Column], order: Order = None) -> Iterator[pl.DataFrame]:
        """Batches of `ROW`, `invalid` (see `parse_dates`) and those of `columns` that the file has."""
        places = self._places(columns)
        self._read.update(places.values())
        found = [column for column in columns if column.name in places]
        dates = {
            column.name: DateColumn(
                f"{self.label}, column {self.header[places[column.name]]}",
                order,
                partial(self._whole_column, places[column.name]),
                births=column.kind == "birth",
            )
            for column in found
            if column.kind in ("date", "birth")
        }
        for raw in self._own_rows.batches(sorted(set(places.values()))):
            if len(raw) and isinstance(self._sheet, DelimitedSheet | ExcelSheet):
                self.last_row = raw[ROW][-1]
            frame = raw.select(ROW, *(self._cells(raw, column, places[column.name]) for column in found))
            frame = self._without_filler(frame, found[0].name, places[found[0].name])
            if len(frame):
                yield parse_dates(frame, dates)

    def _places(self, columns: Collection[Column]) -> dict[str, int]:
        places = {}
        for column in columns:
            header = next((header for header in column.headers if header in self.names), None)
            if header is None and column.required:
                first, *others = (column.name, *column.synonyms)[column.renamed :]
                alternatives = f" (or {', '.join(others[:4])})" if others else ""
                raise InputError(f"{self.label} has no column {first}{alternatives}")
            if header is not None:
                if self.names.count(header) > 1:
                    raise InputError(
                        f"{self.label} has two columns for {self.header[self.names.index(header)]}"
                    )
                places[column.name] = self.names.index(header)
        return places

    def _whole_column(self, place: int) -> Iterator[pl.Series]:
        return (batch[str(place)] for batch in self._sheet.batches([place]))

    def _cells(self, raw: pl.DataFrame, column: Column, place: int) -> pl.Expr:
        stored, cells = raw[str(place)], pl.col(str(place)).alias(column.name)
        if column.kind == "raw":
            return cells
        where = f"{self.label}: column {self.header[place]}"
        if stored.dtype.is_nested() or stored.dtype in (pl.Time, pl.Duration) or _is_binary(stored):
            raise InputError(f"{where} holds {stored.dtype.base_type()}, not text")
        if column.kind in ("date", "birth"):
            return cells
        if stored.dtype.is_float():
            stored, cells = stored.fill_nan(None), cells.fill_nan(None)
            if (stored == stored.round()).all():  # pandas stores whole numbers so once one is missing.
                return cells.cast(pl.Int64, strict=False).cast(pl.String)
            if column.kind == "code":
                raise InputError(
                    f"{where} is stored as numbers, which lose their zeros "
                    "(331.0 becomes 331); export it as text"
                )
        if stored.dtype.is_numeric():
            return cells.cast(pl.String)
        if column.kind == "code":
            return cells.cast(pl.String)
        return pl.lit(_trimmed(stored.cast(pl.String))).alias(column.name)

    def _without_filler(self, frame: pl.DataFrame, name: str, place: int) -> pl.DataFrame:
        """Drop empty rows, and the repeated headers of files that were joined end to end."""
        if frame[name].dtype == pl.String and (repeats := frame[name] == self.header[place]).any():
            frame = frame.filter(~repeats.fill_null(False))
        if frame[name].has_nulls():
            filled = pl.exclude(ROW).cast(pl.String).str.strip_chars() != ""
            frame = frame.filter(pl.any_horizontal(filled))
        return frame


def _is_binary(cells: pl.Series) -> bool:
    """Some Parquet writers store text as bytes, which is fine as long as it is text."""
    try:
        return cells.dtype == pl.Binary and cells.cast(pl.String).null_count() > cells.null_count()
    except pl.exceptions.PolarsError:
        return True


def _trimmed(cells: pl.Series) -> pl.Series:
    distinct = cells.gather(Numbering().add(hashed(cells))[1]).drop_nulls()
    if not ((distinct.str.strip_chars() == distinct).all() and (distinct != "").all()):
        cells = cells.str.strip_chars().replace("", None)
        distinct = cells.drop_nulls()
    if len(distinct) and distinct[0].endswith('"'):  # `="007"` keeps a spreadsheet from dropping the zeros.
        return cells.str.replace('^=?"(.*)"$', "${1}").replace("", None)
    if len(distinct) and distinct[0].endswith(".0") and distinct.str.contains(r"^-?[0-9]+\.0$").all():
        return cells.str.strip_suffix(".0")  # Whole numbers, as pandas writes them once one is missing.
    return cells


def read_table(path: Path, columns: Collection[Column], order: Order = None) -> Iterator[pl.DataFrame]:
    """See `Table.read`. The file is CSV with any usual separator, perhaps gzipped, Parquet or Excel."""
    return Table.open(path, columns).read(columns, order)
