"""Any JSON file of patients as one patient a line, without ever holding the whole of it."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from zcor.models.compiled import Ints, kernel
from zcor.models.errors import InputError
from zcor.models.readers.lines import byte_blocks, line_blocks
from zcor.models.readers.tables.sheets import suffix_of

SUFFIXES = (".json", ".ndjson", ".jsonl")

Text = NDArray[np.uint8]
QUOTE, BACKSLASH, COMMA, SPACE, TAB, NEWLINE = b'"\\, \t\n'
OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST = b"{}[]"

_FIRST_LINE_IS_WHOLE = re.compile(rb"\s*\{[^\n]*\}[, \t\r]*\n")


def patient_lines(path: Path) -> Iterator[tuple[bytes, pl.DataFrame]]:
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
    for block in blocks:
        text = np.frombuffer(block, np.uint8).copy()
        _unfold(text, state)
        yield text.tobytes()
    if state.any():
        raise InputError(f"{label} is not whole JSON: it is cut short, or a bracket or quote is unmatched")


@kernel
def _unfold(text: Text, state: Ints) -> None:
    """Blank out the outer list and the line breaks within patients, and break the line between them."""
    depth, in_list, in_string, escaped = state[0], state[1], state[2], state[3]
    for at in range(len(text)):
        byte = text[at]
        if escaped:
            escaped = 0
        elif in_string:
            escaped = int(byte == BACKSLASH)
            in_string = int(byte != QUOTE)
        elif byte == QUOTE:
            in_string = 1
        elif depth == 0 and byte == (CLOSE_LIST if in_list else OPEN_LIST):
            in_list, text[at] = 1 - in_list, SPACE
        elif byte == OPEN_OBJECT or byte == OPEN_LIST:  # noqa: SIM109
            depth += 1
        elif byte == CLOSE_OBJECT or byte == CLOSE_LIST:  # noqa: SIM109
            depth -= 1
        elif byte == COMMA and depth == 0:
            text[at] = NEWLINE
        elif byte == NEWLINE and (depth or in_list):
            text[at] = SPACE
    state[0], state[1], state[2], state[3] = depth, in_list, in_string, escaped
