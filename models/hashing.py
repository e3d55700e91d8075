"""Hashing in kernels. Numba's own dictionary takes about ten times as long for a look-up."""

import numpy as np

from zcor.models.compiled import Ints, inlined_step, step

ABSENT = -1
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@step
def mix(value: int, salt: int) -> int:
    """A 63-bit hash of two integers (SplitMix64's finaliser)."""
    x = np.uint64(value) + (np.uint64(salt) + np.uint64(1)) * GOLDEN
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((x ^ (x >> np.uint64(31))) >> np.uint64(1))  # type: ignore[return-value]


@inlined_step
def find_slot(slots: Ints, known: Ints, value: int) -> int:
    """Where a hash's place in `known` is kept, or the `ABSENT` slot for it. `len(slots)` is a power of 2."""
    mask = len(slots) - 1
    slot = (value ^ value >> 32) & mask
    while slots[slot] != ABSENT and known[slots[slot]] != value:
        slot = (slot + 1) & mask
    return slot


@inlined_step
def slots_for(count: int) -> int:
    """How many slots hold `count` hashes and stay at least half empty."""
    size = 2
    while size < 2 * count:
        size *= 2
    return size
