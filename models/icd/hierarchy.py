"""The four levels at which a history is read: ICD-9 chapter, section, category and code."""

from functools import cache

import numpy as np

from zcor.models.compiled import Ints, step
from zcor.models.icd.codes import KEY_MASK, ROW_MASK, dotted, span_range
from zcor.models.icd.sources import own_table
from zcor.models.icd.table import CodeTable, code_table

LEVELS = ("cat1", "cat2", "cat3", "cat4")
CHAPTER, SECTION, CATEGORY, CODE = range(len(LEVELS))


@step
def symbol(table: CodeTable, code: int, level: int) -> int:
    """What a usable code is at a level. A code that is not in the table stays itself at the finest."""
    row = code & ROW_MASK
    if level == CODE and table.keys[row] != code & KEY_MASK:
        return code & KEY_MASK
    return table.levels[row, level]  # type: ignore[no-any-return]


def symbols(codes: Ints, level: int) -> Ints:
    """`symbol` for an array of usable codes."""
    table, rows = code_table(), codes & ROW_MASK
    listed: Ints = table.levels[rows, level]
    if level != CODE:
        return listed
    return np.where(table.keys[rows] == codes & KEY_MASK, listed, codes & KEY_MASK)


def label(level: int, symbol: int) -> str:
    """`390-459`, `401-405`, `401` or `401.9`."""
    return outline(level)[symbol][0] if level < CATEGORY else dotted(symbol)


@cache
def outline(level: int) -> dict[int, tuple[str, str]]:
    """The span and title of each chapter or section, by its symbol."""
    titles = own_table("icd9_outline")["chapters" if level == CHAPTER else "sections"]
    return {span_range("icd9", span)[0]: (span, title) for span, title in titles.items()}
