"""The inference window of each (patient, index date), and its weekly series (Eq. 1)."""

from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Ints, kernel
from zcor.models.icd.codes import ROW_MASK
from zcor.models.records.histories import Events
from zcor.models.risk.eligibility import rows_up_to
from zcor.models.risk.study import Study


class Windows(NamedTuple):
    """Window `i` is rows `first[i]:stop[i]` of `days` and `codes`. Its history starts at row `origin[i]`.

    Its series has `length[i]` weeks, counted from the oldest. Rows `offsets[i]:offsets[i + 1]` of `weeks` are
    those with any code, and bit c of `masks` says that one was of category c.
    """

    days: Ints
    codes: Ints
    as_of: Ints
    origin: Ints
    first: Ints
    stop: Ints
    length: Ints
    observed_days: Ints
    offsets: Ints
    weeks: Ints
    masks: Ints


def open_windows(
    diagnoses: Events, patient: Ints, as_of: Ints, observed_since: Ints, study: Study, categories: Ints
) -> Windows:
    parts = _open(
        diagnoses, patient, as_of, observed_since, study.window_weeks, study.lookback_days, categories
    )
    return Windows(diagnoses.days, diagnoses.codes, as_of, *parts)


@kernel
def _open(
    diagnoses: Events,
    patient: Ints,
    as_of: Ints,
    observed_since: Ints,
    window_weeks: int,
    lookback_days: int,
    categories: Ints,
) -> tuple[Ints, Ints, Ints, Ints, Ints, Ints, Ints, Ints]:
    days, count = diagnoses.days, len(patient)
    bounds = np.empty((5, count), np.int64)
    origin, first, stop, length, observed = bounds[0], bounds[1], bounds[2], bounds[3], bounds[4]
    most_weeks = 0
    for i in range(count):
        # Unobserved weeks are not healthy weeks, so the series starts no earlier than observation.
        opens = min(max(observed_since[i], as_of[i] - 7 * window_weeks + 1), as_of[i])
        start = diagnoses.offsets[patient[i]]
        stop[i] = rows_up_to(days, start, diagnoses.offsets[patient[i] + 1], as_of[i] + 0)
        origin[i] = rows_up_to(days, start, stop[i], as_of[i] - lookback_days)
        observed[i] = min(max(as_of[i] - observed_since[i] + 1, 1), lookback_days)
        first[i] = rows_up_to(days, origin[i], stop[i], opens - 1)
        length[i] = (as_of[i] - opens) // 7 + 1
        most_weeks += min(length[i], stop[i] - first[i])

    offsets = np.empty(count + 1, np.int64)
    weeks, masks = np.empty(most_weeks, np.int32), np.empty(most_weeks, np.int64)
    active = offsets[0] = 0
    for i in range(count):
        for row in range(first[i], stop[i]):
            week = length[i] - 1 - (as_of[i] - days[row]) // 7
            if active == offsets[i] or weeks[active - 1] != week:
                weeks[active], masks[active] = week, 0
                active += 1
            masks[active - 1] |= 1 << categories[diagnoses.codes[row] & ROW_MASK]
        offsets[i + 1] = active
    return origin, first, stop, length, observed, offsets, weeks, masks
