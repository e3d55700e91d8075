"""Any JSON file of patients as one patient a line, without ever holding the whole of it."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from zcor.models.errors import InputError
from zcor.models.readers.lines import byte_blocks, line_blocks
from zcor.models.readers.tables.sheets import suffix_of
from zcor.models.records.parsing import unfolded

SUFFIXES = (".json", ".ndjson", ".jsonl")

_FIRST_LINE_IS_WHOLE = re.compile(rb"\s*\{[^\n]*\}[, \t\r]*\n")


def patient_lines(path: Path) -> Iterator[pl.DataFrame]:
    """As `line_blocks`. The file is a list, one object, or objects one after another."""
    blocks = byte_blocks(path)
    first = next(blocks, b"")
    opening = first.lstrip()[:1]
    if opening not in (b"[", b"{"):
        raise InputError(f"{path.name} is {'no JSON list or object' if opening else 'empty'}")
    # Where lines are patients, a broken line spoils only its own. Elsewhere nothing after it can be trusted.
    by_line = _FIRST_LINE_IS_WHOLE.match(first) or (
        suffix_of(path) != ".json" and opening == b"{" and not re.match(rb"\s*\{\s*\n", first)
    )
    blocks = chain([first], blocks)
    return line_blocks(blocks if by_line else _unfolded(blocks, path.name), path.name)


def _unfolded(blocks: Iterable[bytes], label: str) -> Iterator[bytes]:
    state = np.zeros(4, np.int64)
    yield from (unfolded(block, state) for block in blocks)
    if state.any():
        raise InputError(f"{label} is not whole JSON: it is cut short, or a bracket or quote is unmatched")
