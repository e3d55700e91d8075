"""An Excel workbook as a sheet."""

import re
import zlib
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import fastexcel
import polars as pl

from zcor.models.errors import InputError, LimitError
from zcor.models.readers.tables.sheets import HEADER_SEARCH_ROWS, ROW, likeness, simplified

MAX_UNPACKED_BYTES = 1 << 30
MAX_CELLS = 50_000_000
"""Of the rectangle around a sheet's filled cells, all of which is held in memory."""

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})([0-9]{1,9})"[^>]*(?<!/)>')


class ExcelSheet:
    """Without a name, the table is every sheet that has the best header, since long ones get split."""

    def __init__(
        self,
        path: Path,
        label: str,
        known: Collection[str],
        name: str | None,
        only: Collection[Sequence[str]] = (),
    ) -> None:
        """`only` has the headers of each column to keep, best first. Sheets may then differ in the rest."""
        self.label = f"{label}, sheet {name}" if name else label
        _check_size(path)
        found, book = [], fastexcel.read_excel(path)  # Once, since each opening parses every sheet's text.
        for cells in filter(
            len, (_cells(path, book, each) for each in ([name] if name else book.sheet_names))
        ):
            rows = [[cell or "" for cell in row] for row in cells.head(HEADER_SEARCH_ROWS).iter_rows()]
            number = max(range(len(rows)), key=lambda number: likeness(rows[number], known))
            header, places = rows[number], _places(rows[number], only)
            if only:
                header, cells = [header[place] for place in places], cells[:, places]
            found.append((header, cells.with_row_index(ROW, 1).slice(number + 1)))
        headers = [header for header, _ in found]
        self.header: Sequence[str] = max(headers, key=lambda header: likeness(header, known), default=[])
        if only and any(header not in ([], self.header) for header in headers):
            raise InputError(f"{path.name}: give every sheet the same headers: {', '.join(self.header)}")
        self._parts = [cells for header, cells in found if header == self.header]

    def batches(self, places: Sequence[int]) -> Iterator[pl.DataFrame]:
        for cells in self._parts:
            yield cells.select(ROW, *(pl.nth(place + 1).alias(str(place)) for place in places))


def _places(header: Sequence[str], columns: Collection[Sequence[str]]) -> list[int]:
    names = list(map(simplified, header))
    best = [next((each for each in headers if each in names), None) for headers in columns]
    return [place for wanted in best for place, name in enumerate(names) if name == wanted]


def sheet_names(path: Path) -> list[str]:
    try:
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise LimitError(f"{path.name} unpacks to over {MAX_UNPACKED_BYTES >> 30} GB; save it as CSV")
        return fastexcel.read_excel(path).sheet_names
    except (BadZipFile, fastexcel.FastExcelError):
        raise InputError(f"{path.name} is not a readable Excel workbook") from None


def _check_size(path: Path) -> None:
    """One stray cell in a far corner would take gigabytes."""
    sheet_names(path)
    try:
        with ZipFile(path) as archive:
            for name in archive.namelist():
                rows = columns = 0
                with archive.open(name) as member:
                    for cells in filter(
                        None, map(_FILLED_CELL.findall, iter(partial(member.read, 1 << 24), b""))
                    ):
                        rows = max(rows, int(cells[-1][1]))
                        columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
                if rows * columns > MAX_CELLS:
                    raise LimitError(f"{path.name} has a sheet of over {MAX_CELLS:,} cells; save it as CSV")
    except (BadZipFile, zlib.error):
        raise InputError(f"{path.name} is not a readable Excel workbook") from None


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _cells(path: Path, book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    try:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        return sheet.to_polars()
    except fastexcel.FastExcelError:
        raise InputError(f"{path.name}, sheet {name} cannot be read") from None
