"""Code-level features. A *term* is a code or one of the groups above it; a history has few of the many."""

import math
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Floats, Ints, kernel
from zcor.models.icd.codes import ROW_MASK
from zcor.models.icd.table import code_table
from zcor.models.risk.features.windows import Windows

TERM_LEVELS = ("category", "cat1", "cat2", "cat3", "cat4")
ASPECTS = ("ever", "recent", "new", "repeated")
EVER, RECENT, NEW, REPEATED = range(len(ASPECTS))
ASPECT_COUNT = len(ASPECTS)
RECENCY_DAYS = 730


def term_keys(categories: Ints) -> Ints:
    """For each row of the code table, its key at every one of `TERM_LEVELS`."""
    return np.column_stack([categories, code_table().levels])


class Vocabulary:
    """The terms that a model knows, sorted by level and key."""

    def __init__(self, levels: Ints, keys: Ints, categories: Ints) -> None:
        self.levels, self.keys, self.categories = levels, keys, categories
        wanted = term_keys(categories)
        self.of_row = np.full(wanted.shape, -1, np.int32)
        """For each row of the code table, its term at every level, or -1."""
        for level in np.unique(levels).tolist():
            terms = np.flatnonzero(levels == level)
            nearest = terms[np.searchsorted(keys[terms], wanted[:, level]).clip(max=len(terms) - 1)]
            self.of_row[:, level] = np.where(keys[nearest] == wanted[:, level], nearest, -1)

    def __len__(self) -> int:
        return len(self.keys)


class Terms(NamedTuple):
    """History `i` has `terms[offsets[i]:offsets[i + 1]]`, each with a value for every one of `ASPECTS`."""

    offsets: Ints
    terms: Ints
    values: Floats


@kernel
def find_terms(windows: Windows, of_row: Ints, vocabulary_size: int) -> tuple[Ints, Ints, Floats]:
    """The fields of `Terms`, from the whole of each history up to its index date."""
    count, levels = len(windows.as_of), of_row.shape[1]
    room = 0
    for i in range(count):
        room += min(levels * (windows.stop[i] - windows.origin[i]), vocabulary_size)
    offsets, terms = np.zeros(count + 1, np.int64), np.empty(room, np.int32)
    values = np.empty((room, ASPECT_COUNT), np.float32)
    place_after = np.zeros(vocabulary_size, np.int64)
    used = 0
    for i in range(count):
        start, day, recency = used, -(2**40), 0.0
        for row in range(windows.origin[i], windows.stop[i]):
            if windows.days[row] != day:
                day = windows.days[row]
                recency = math.exp((day - windows.as_of[i]) / RECENCY_DAYS)
            for level in range(levels):
                term = of_row[windows.codes[row] & ROW_MASK, level]
                if term < 0:
                    continue
                if place_after[term] <= start:
                    terms[used] = term
                    values[used, EVER], values[used, NEW], values[used, REPEATED] = 1, recency, 0
                    used = place_after[term] = used + 1
                values[place_after[term] - 1, RECENT] = recency
                values[place_after[term] - 1, REPEATED] += 1
        for place in range(start, used):
            if values[place, REPEATED] > 1:
                values[place, REPEATED] = math.log(values[place, REPEATED])
            else:
                values[place, REPEATED] = 0
        offsets[i + 1] = used
    return offsets, terms[:used], values[:used]
