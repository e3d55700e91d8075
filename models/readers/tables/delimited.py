"""CSV and its kin as a sheet: any usual separator, perhaps gzipped, perhaps with a title above the header."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, pairwise
from pathlib import Path

import polars as pl

from zcor.models.errors import InputError, LimitError
from zcor.models.readers.tables.sheets import (
    BLOCK_BYTES,
    HEADER_SEARCH_ROWS,
    MAX_ROW_BYTES,
    ROW,
    SEPARATORS,
    likeness,
    text_blocks,
)

# What a SQL client prints around its rows. It is looked for only at the ends of a block.
_CLUTTER = re.compile(
    rb"(?im)(?<=\n)(?:[-+=,;|\t ]*[-=]{3}[-+=,;|\t ]*"
    rb"|\(?[0-9]+ (?:rows?|row\(s\))(?: affected| selected)?\)?\.?"
    rb"|[0-9]+ rows? in set.*?|Completion time: .*?|```[a-z]*)(?=[,;\t]*\r?(?:\n|\Z))"
)
_END_BYTES = 1 << 14


class DelimitedSheet:
    """With `bare_tabs`, quotation marks are ordinary text in a tab-separated file whose header has none."""

    def __init__(self, path: Path, label: str, known: Collection[str], bare_tabs: bool) -> None:
        self.label, self._path = label, path
        head = next(text_blocks(path, 1 << 18), b"")
        if b"\0" in head:
            raise InputError(f"{self.label} is not UTF-8 text; save it as CSV UTF-8")
        lines = head.splitlines(keepends=True)[:HEADER_SEARCH_ROWS] or [b""]
        texts = [line.decode()[:100_000] for line in lines]
        splits = [
            (number, separator, next(csv.reader([text], delimiter=separator, skipinitialspace=True), []))
            for number, text in enumerate(texts)
            for separator in SEPARATORS
        ]
        number, self._separator, header = max(splits, key=lambda split: likeness(split[2], known))
        self.header: Sequence[str] = header
        self._first_row, self._start = number + 2, sum(map(len, lines[: number + 1]))
        self._line_end = b"\r" if lines[number].endswith(b"\r") else b"\n"
        self._bare = bare_tabs and self._separator == "\t" and b'"' not in lines[number]

    def batches(self, places: Sequence[int]) -> Iterator[pl.DataFrame]:
        row = self._first_row
        # One column more than the header has catches rows that a stray separator has shifted.
        width = len(self.header)
        title = self._separator.join(map(str, range(width + 1))).encode() + self._line_end
        for block in self._blocks():
            try:
                frame = pl.read_csv(
                    _without_clutter(title + block),
                    columns=[*places, width],
                    separator=self._separator,
                    eol_char=self._line_end.decode(),
                    quote_char='"' if self._quoted(block) else None,
                    infer_schema=False,
                    truncate_ragged_lines=True,
                ).with_row_index(ROW, row)
            except pl.exceptions.PolarsError:
                raise InputError(self._cause(block, row)) from None
            if len(long := frame.filter(pl.col(str(width)).str.strip_chars() != "")):
                raise InputError(f"{self.label}, row {long[ROW][0]}: more cells than the header has")
            row += len(frame)
            yield frame.drop(str(width))

    def _blocks(self) -> Iterator[bytes]:
        """Whole rows, a block at a time. Polars would map or inflate the whole file into memory."""
        rest, skip = b"", self._start
        for more, following in pairwise(chain(filter(None, text_blocks(self._path, BLOCK_BYTES)), [b""])):
            block, skip = rest + more[skip:], max(skip - len(more), 0)
            end = block.rfind(self._line_end) + 1
            quotes = block.count(b'"', 0, end) if self._quoted(block) else 0
            while quotes % 2:  # That line end is inside a quoted cell.
                earlier = block.rfind(self._line_end, 0, block.rfind(b'"', 0, end)) + 1
                quotes, end = quotes - block.count(b'"', earlier, end), earlier
            rest = block[end:]
            if len(rest) > MAX_ROW_BYTES:
                raise LimitError(f"{self.label} has an unclosed quote or a row over {MAX_ROW_BYTES >> 20} MB")
            if whole := block[:end] if following else block:  # The last row may have no line end.
                yield whole

    def _quoted(self, block: bytes) -> bool:
        """Whether any cell opens with a quotation mark. One within a cell, as in 5'10", is just text."""
        if self._bare or b'"' not in block:
            return False
        return block[:1] == b'"' or self._separator.encode() + b'"' in block or self._line_end + b'"' in block

    def _cause(self, block: bytes, first_row: int) -> str:
        """Polars' own message would quote the cell."""
        odd = (row for row, line in enumerate(io.StringIO(block.decode()), first_row) if line.count('"') % 2)
        return f"{self.label}, from row {next(odd, first_row)}: a quotation mark is unclosed or misplaced"


def _without_clutter(text: bytes) -> bytes:
    """Its lines are left empty, so that rows keep their numbers."""
    found = _CLUTTER.search(text, 0, _END_BYTES) or _CLUTTER.search(text, max(len(text) - _END_BYTES, 0))
    return _CLUTTER.sub(b"", text) if found else text
