"""Numbering distinct values as they first appear, in about 20 bytes each however long their text is."""

from typing import TYPE_CHECKING

import numpy as np

from zcor.models.compiled import Ints, inlined_step, kernel
from zcor.models.hashing import ABSENT as ABSENT
from zcor.models.hashing import find_slot

if TYPE_CHECKING:
    import polars as pl


def hashed(cells: "pl.Series", seed: int = 0) -> Ints:
    """Good within one process only, so never stored."""
    return cells.hash(seed).reinterpret(signed=True).to_numpy(writable=True)


class Numbering:
    """An open-addressing table over 64-bit hashes. Numba's `Dict` and Polars take five times as long."""

    def __init__(self) -> None:
        self._slots = np.full(1024, ABSENT, np.int32)
        self._hashes = np.empty(512, np.int64)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def find(self, hashes: Ints) -> Ints:
        """Each hash's number, or `ABSENT`."""
        numbers = np.empty(len(hashes), np.int32)
        _number(self._slots, self._hashes, self._count, hashes, False, numbers, np.empty(0, np.int64))
        return numbers

    def add(self, hashes: Ints) -> tuple[Ints, Ints]:
        """Each hash's number, and the rows at which new ones first appear."""
        numbers, new_rows = np.empty(len(hashes), np.int32), np.empty(len(hashes), np.int64)
        before = self._count
        while True:
            free = new_rows[self._count - before :]
            self._count, whole = _number(self._slots, self._hashes, self._count, hashes, True, numbers, free)
            if whole:
                return numbers, new_rows[: self._count - before]
            self._grow()

    def table(self, values: Ints) -> Ints:
        """For `look_up` in a kernel: in each slot a hash, and what `values` has at its number."""
        table = np.full((len(self._slots), 2), ABSENT)
        used = np.flatnonzero(self._slots != ABSENT)
        table[used] = np.column_stack([self._hashes[self._slots[used]], values[self._slots[used]]])
        return table

    def _grow(self) -> None:
        known = self._hashes[: self._count]
        self._slots = np.full(2 * len(self._slots), ABSENT, np.int32)
        self._hashes = np.empty(len(self._slots) // 2, np.int64)
        self._count = 0
        for start in range(0, len(known), 1 << 20):
            self.add(known[start : start + (1 << 20)])


@inlined_step
def look_up(table: Ints, value: int) -> int:
    """What a `Numbering.table` holds for a hash, or `ABSENT`."""
    mask = len(table) - 1
    slot = (value ^ value >> 32) & mask
    while table[slot, 1] != ABSENT and table[slot, 0] != value:
        slot = (slot + 1) & mask
    return int(table[slot, 1])


@kernel
def _number(
    slots: Ints, known: Ints, count: int, hashes: Ints, insert: bool, numbers: Ints, new_rows: Ints
) -> tuple[int, bool]:
    """The new count, and whether there was room for every hash."""
    before = count
    for row in range(len(hashes)):
        if row and hashes[row] == hashes[row - 1]:
            numbers[row] = numbers[row - 1]
            continue
        slot = find_slot(slots, known, hashes[row])
        if insert and slots[slot] == ABSENT:
            if count == len(known):
                return count, False
            slots[slot], known[count], new_rows[count - before] = count, hashes[row], row
            count += 1
        numbers[row] = slots[slot]
    return count, True
