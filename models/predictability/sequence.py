"""A history as a sequence: visits in date order, and each visit's codes in an order that means nothing.

Sorting a visit's codes would invent regularity, so a hash of the code and the days since the first
diagnosis orders them. A shuffle deals whole visits to the same dates and reads them by the same rule.
Shuffling single codes would be no fair baseline: a real visit never holds a code twice.
"""

import numpy as np

from zcor.models.compiled import Ints, kernel, step
from zcor.models.hashing import mix
from zcor.models.icd.codes import KEY_MASK
from zcor.models.records.histories import NO_DATE, Events, Histories
from zcor.models.sorting import sort_by


def last_days(histories: Histories) -> Ints:
    """The last day to read of each history. An invalid patient's counts as empty."""
    if not histories.invalid:
        return histories.patients.as_of
    days = histories.patients.as_of.copy()
    days[list(histories.invalid)] = NO_DATE
    return days


def sequences(histories: Histories, shuffle: int = 0) -> tuple[Ints, Ints]:
    """Each history's length, and all their codes end to end. Shuffle 0 is the real order."""
    lengths, rows = _sequences(histories.diagnoses, last_days(histories), shuffle)
    return lengths, histories.diagnoses.codes[rows]


@kernel
def _sequences(diagnoses: Events, as_of: Ints, shuffle: int) -> tuple[Ints, Ints]:
    offsets, days, codes = diagnoses
    scratch, lengths = np.empty((4, len(codes) + 1), np.int64), np.empty(len(as_of), np.int64)
    visits, dealt, hashes, rows = scratch[0], scratch[1], scratch[2], scratch[3]
    total = 0
    for patient in range(len(as_of)):
        count, seed = find_visits(days, codes, offsets[patient], offsets[patient + 1], as_of[patient], visits)
        deal(count, seed, shuffle, dealt)
        arrange(days, codes, visits, dealt, count, hashes, rows[total:])
        lengths[patient] = visits[count] - offsets[patient]
        total += lengths[patient]
    return lengths, rows[:total]


@step
def find_visits(days: Ints, codes: Ints, start: int, stop: int, as_of: int, visits: Ints) -> tuple[int, int]:
    """Fill `visits` with the first row of each visit up to `as_of`, then the row after the last.

    Returns their number, and a seed that depends on nothing but this history.
    """
    count = seed = 0
    row = start
    while row < stop and days[row] <= as_of:
        visits[count] = row
        count += row == start or days[row] != days[row - 1]
        seed ^= mix(codes[row] & KEY_MASK, days[row] - days[start])
        row += 1
    visits[count] = row
    return count, seed


@step
def deal(count: int, seed: int, shuffle: int, dealt: Ints) -> None:
    """Fill `dealt` with a permutation of the visits. Shuffle 0 is the real order."""
    for visit in range(count):
        other = (mix(seed ^ shuffle << 32, visit) >> 32) * (visit + 1) >> 31 if shuffle else visit
        dealt[visit] = dealt[other]
        dealt[other] = visit


@step
def arrange(days: Ints, codes: Ints, visits: Ints, dealt: Ints, count: int, hashes: Ints, rows: Ints) -> None:
    """Fill `rows` with the history's rows in sequence, when visit `dealt[i]` falls on the i-th date."""
    end = 0
    for date in range(count):
        elapsed = days[visits[date]] - days[visits[0]]
        begin = end
        for row in range(visits[dealt[date]], visits[dealt[date] + 1]):
            hashes[end], rows[end] = mix(codes[row] & KEY_MASK, elapsed), row
            end += 1
        sort_by(hashes, rows, begin, end)
