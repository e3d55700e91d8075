"""A text file of one patient a line, in blocks of whole lines."""

import codecs
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from zcor.models.errors import InputError, LimitError
from zcor.models.readers.tables.sheets import BLOCK_BYTES, MAX_ROW_BYTES, ROW, open_bytes


def byte_blocks(path: Path) -> Iterator[bytes]:
    with open_bytes(path) as file:
        block = file.read(BLOCK_BYTES).removeprefix(codecs.BOM_UTF8)
        if b"\0" in block[:100]:
            raise InputError(f"{path.name} is not UTF-8 text; save it as UTF-8")
        returns_only = b"\n" not in block and b"\r" in block[:-1]
        while block:
            yield block.replace(b"\r", b"\n") if returns_only else block
            block = file.read(BLOCK_BYTES)


def line_blocks(blocks: Iterable[bytes], label: str) -> Iterator[pl.DataFrame]:
    """Each block as a frame of `ROW` and `line`."""
    row = 1
    for block in _whole_lines(blocks, label):
        try:
            lines = pl.read_lines(block, row_index_name=ROW, row_index_offset=row)
        except pl.exceptions.PolarsError:
            raise InputError(f"{label} is not UTF-8 text; save it as UTF-8") from None
        row += len(lines)
        yield lines


def _whole_lines(blocks: Iterable[bytes], label: str) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        lines, newline, tail = block.rpartition(b"\n")
        if newline:
            yield b"".join((rest, lines, newline))
        rest = tail if newline else rest + tail
        if len(rest) > MAX_ROW_BYTES:
            raise LimitError(f"{label} has a patient whose record is over {MAX_ROW_BYTES >> 20} MB")
    if rest:
        yield rest + b"\n"
