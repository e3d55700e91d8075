"""Each patient's three entropies and their bounds on predictability, at the four levels of the hierarchy."""

from math import log2
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zcor.models.compiled import Floats, Ints, kernel, step
from zcor.models.hashing import ABSENT, find_slot, mix, slots_for
from zcor.models.icd.hierarchy import LEVELS, symbol
from zcor.models.icd.table import CodeTable, code_table
from zcor.models.predictability.fano import fano_bound
from zcor.models.predictability.matches import WORK_SHAPE, correlated_entropy
from zcor.models.predictability.sequence import arrange, deal, find_visits, last_days
from zcor.models.records.histories import Histories

SHUFFLES = 3
"""How many other orders of its visits a history is compared with."""

MEASURES = (
    "entropy_{}_length",
    "entropy_{}_distinct",
    "entropy_{}_random",
    "entropy_{}_uncorrelated",
    "entropy_{}_correlated",
    "predictability_{}_random",
    "predictability_{}_uncorrelated",
    "predictability_{}_correlated",
    "predictability_{}_shuffled",
)
LENGTH, DISTINCT, RANDOM, UNCORRELATED, CORRELATED = range(5)
RANDOM_BOUND, UNCORRELATED_BOUND, CORRELATED_BOUND, SHUFFLED_BOUND = range(5, 9)
LEVEL_COUNT, MEASURE_COUNT = len(LEVELS), len(MEASURES)

ByLevel = dict[str, dict[str, float | None]]


class Profiles(NamedTuple):
    values: Floats
    """[patient, level, measure], NaN where a history is too short for the measure."""

    @property
    def is_measured(self) -> bool:
        """Or else it is from `lengths_alone`."""
        return bool(self.values.shape[2] == MEASURE_COUNT)

    def answer(self, patient: int) -> tuple[ByLevel, ByLevel]:
        """The `entropy` and `predictability` objects of a response."""
        entropy: ByLevel = {}
        predictability: ByLevel = {}
        for level, row in zip(LEVELS, self.values[patient].tolist(), strict=True):
            if row[LENGTH] < 2:
                row = [None if value != value else value for value in row]
            entropy[level] = {
                "length": int(row[LENGTH]),
                "distinct": int(row[DISTINCT]),
                "random": row[RANDOM],
                "uncorrelated": row[UNCORRELATED],
                "correlated": row[CORRELATED],
            }
            predictability[level] = {
                "random": row[RANDOM_BOUND],
                "uncorrelated": row[UNCORRELATED_BOUND],
                "correlated": row[CORRELATED_BOUND],
                "shuffled": row[SHUFFLED_BOUND],
            }
        return entropy, predictability

    def columns(self) -> dict[str, NDArray[Any]]:
        """One column for each level and measure, such as `entropy_cat1_correlated`."""
        return {
            name.format(level): self.values[:, place, measure].astype(
                np.int32 if measure <= DISTINCT else float
            )
            for place, level in enumerate(LEVELS)
            for measure, name in enumerate(MEASURES)
        }


def profiles(histories: Histories) -> Profiles:
    """Measure each history up to its `as_of`."""
    values = np.empty((len(histories), LEVEL_COUNT, MEASURE_COUNT))
    _measure(code_table(), *histories.diagnoses, last_days(histories), values)
    return Profiles(values)


def lengths_alone(histories: Histories) -> Profiles:
    """In place of `profiles`, where only the risk is wanted: the first level's first measure."""
    offsets, days, _ = histories.diagnoses
    return Profiles(_lengths(offsets, days, last_days(histories)).reshape(-1, 1, 1))


@kernel
def _lengths(offsets: Ints, days: Ints, as_of: Ints) -> Floats:
    lengths = np.zeros(len(as_of))
    for patient in range(len(as_of)):
        for row in range(offsets[patient], offsets[patient + 1]):
            lengths[patient] += days[row] <= as_of[patient]
    return lengths


@kernel
def _measure(table: CodeTable, offsets: Ints, days: Ints, codes: Ints, as_of: Ints, values: Floats) -> None:
    room = 1
    for patient in range(len(as_of)):
        room = max(room, offsets[patient + 1] - offsets[patient] + 1)
    scratch = np.empty((7 + LEVEL_COUNT, room), np.int64)
    visits, dealt, hashes, rows = scratch[0], scratch[1], scratch[2], scratch[3]
    sequence, keys, counts, numbered = scratch[4], scratch[5], scratch[6], scratch[7:]
    slots, work = np.empty(slots_for(2 * room), np.int32), np.zeros(WORK_SHAPE, np.uint64)
    entropies = np.empty((LEVEL_COUNT, SHUFFLES + 1))

    for patient in range(len(as_of)):
        start = offsets[patient]
        count, seed = find_visits(days, codes, start, offsets[patient + 1], as_of[patient], visits)
        length = visits[count] - start
        for level in range(LEVEL_COUNT):
            for place in range(length):
                sequence[place] = symbol(table, codes[start + place], level)
            distinct = _number(sequence, length, slots, keys, counts, numbered[level])
            _measure_frequencies(counts, distinct, length, values[patient, level])
        if length < 2:
            continue
        for shuffle in range(SHUFFLES + 1):
            deal(count, seed, shuffle, dealt)
            arrange(days, codes, visits, dealt, count, hashes, rows)
            for level in range(LEVEL_COUNT):
                for place in range(length):
                    sequence[place] = numbered[level, np.uint64(rows[place] - start)]
                entropies[level, shuffle] = correlated_entropy(sequence, length, work)
        for level in range(LEVEL_COUNT):
            distinct, shuffled = int(values[patient, level, DISTINCT]), 0.0
            for shuffle in range(1, SHUFFLES + 1):
                shuffled += fano_bound(entropies[level, shuffle], distinct) / SHUFFLES
            values[patient, level, CORRELATED] = entropies[level, 0]
            values[patient, level, CORRELATED_BOUND] = fano_bound(entropies[level, 0], distinct)
            values[patient, level, SHUFFLED_BOUND] = shuffled


@step
def _number(symbols: Ints, length: int, room: Ints, keys: Ints, counts: Ints, numbers: Ints) -> int:
    """Number the symbols from 0 and count each. Returns how many are distinct."""
    slots = room[: slots_for(2 * length)]
    slots.fill(ABSENT)
    distinct = 0
    for place in range(length):
        # Written as if new, and kept only if it is: this avoids an unpredictable branch.
        keys[distinct], counts[distinct] = mix(symbols[place], 0), 0
        slot = find_slot(slots, keys, keys[distinct])
        numbers[place] = slots[slot] = number = distinct if slots[slot] == ABSENT else slots[slot]
        counts[number] += 1
        distinct += number == distinct
    return distinct


@step
def _measure_frequencies(counts: Ints, distinct: int, length: int, out: Floats) -> None:
    """Fill in the measures that ignore order, and leave the others undefined."""
    for measure in range(MEASURE_COUNT):
        out[measure] = np.nan
    out[LENGTH], out[DISTINCT] = length, distinct
    if length:
        entropy = 0.0
        for number in range(distinct):
            entropy += counts[number] / length * log2(length / counts[number])
        out[RANDOM], out[RANDOM_BOUND] = log2(distinct), 1 / distinct
        out[UNCORRELATED] = min(entropy, out[RANDOM])
        out[UNCORRELATED_BOUND] = fano_bound(entropy, distinct)
