"""A text file of one patient a line, in blocks of whole lines."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from zcor.models.errors import InputError, LimitError
from zcor.models.readers.tables.sheets import BLOCK_BYTES, MAX_ROW_BYTES, ROW, text_blocks


def byte_blocks(path: Path) -> Iterator[bytes]:
    returns_only = None
    for block in text_blocks(path, BLOCK_BYTES):
        if b"\0" in block[:100]:
            raise InputError(f"{path.name} is not UTF-8 text; save it as UTF-8")
        if returns_only is None:
            returns_only = b"\n" not in block and b"\r" in block[:-1]
        yield block.replace(b"\r", b"\n") if returns_only else block


def line_blocks(blocks: Iterable[bytes], label: str) -> Iterator[pl.DataFrame]:
    """Each block as a frame of `ROW` and `line`."""
    row = 1
    for block in _whole_lines(blocks, label):
        lines = pl.read_lines(block, row_index_name=ROW, row_index_offset=row)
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
