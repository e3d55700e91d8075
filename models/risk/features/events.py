"""Terms from events of other kinds than diagnoses: one for each drug, procedure, measurement or setting."""

import math
from collections.abc import Sequence

import numpy as np

from zcor.models.compiled import Floats, Ints, kernel
from zcor.models.records.histories import Events, Named
from zcor.models.records.kinds import concept
from zcor.models.risk.eligibility import rows_up_to
from zcor.models.risk.features.terms import ASPECT_COUNT, EVER, NEW, RECENCY_DAYS, RECENT, REPEATED, Terms

MEASURED, ABOVE, BELOW, TREND = range(ASPECT_COUNT)
"""The aspects of a concept with values: how far the latest lies from the usual, and from the earlier ones."""
LARGEST_DEVIATION = 4.0
"""In spreads. A mistyped value must not decide a risk."""


class Concepts:
    """Those of one kind that a model knows."""

    def __init__(self, kind: str, names: Sequence[str], usual: Floats) -> None:
        self.kind, self.names = kind, names
        self.usual = usual
        """[concepts, 2]: the median and the spread of the values, or NaN where they are not read."""
        self._places = {name: place for place, name in enumerate(names)}

    def __len__(self) -> int:
        return len(self.names)

    def of_names(self, named: Named) -> Ints:
        """The place of each of a batch's names, or -1."""
        return np.array([self._places.get(concept(self.kind, name), -1) for name in named.names], np.int64)

    def terms(self, named: Named, patient: Ints, as_of: Ints, lookback_days: int) -> Terms:
        places = self.of_names(named)
        return Terms(*_find(named.events, named.values, places, self.usual, patient, as_of, lookback_days))


@kernel
def _find(
    events: Events,
    values: Floats,
    places: Ints,
    usual: Floats,
    patient: Ints,
    as_of: Ints,
    lookback_days: int,
) -> tuple[Ints, Ints, Floats]:
    room = 0
    for who in patient:
        room += min(events.offsets[who + 1] - events.offsets[who], len(usual))
    offsets, terms = np.zeros(len(patient) + 1, np.int64), np.empty(room, np.int32)
    aspects = np.zeros((room, ASPECT_COUNT), np.float32)
    place_after, count = np.zeros(len(usual), np.int64), np.zeros(len(usual))
    total, last_day = np.zeros(len(usual)), np.zeros(len(usual), np.int64)
    used = 0
    for i in range(len(patient)):
        start, first = used, events.offsets[patient[i]]
        stop = rows_up_to(events.days, first, events.offsets[patient[i] + 1], as_of[i] + 0)
        for row in range(rows_up_to(events.days, first, stop, as_of[i] - lookback_days), stop):
            term, day = places[events.codes[row]], events.days[row]
            if term < 0:
                continue
            valued = not math.isnan(usual[term, 0])
            if valued and math.isnan(values[row]):
                continue
            is_new = place_after[term] <= start
            if is_new:
                terms[used], count[term], total[term] = term, 0, 0
                used = place_after[term] = used + 1
            out = aspects[place_after[term] - 1]
            if valued:
                deviation = (values[row] - usual[term, 0]) / usual[term, 1]
                deviation = min(max(deviation, -LARGEST_DEVIATION), LARGEST_DEVIATION)
                out[MEASURED], out[ABOVE], out[BELOW] = 1, max(deviation, 0), max(-deviation, 0)
                out[TREND] = 0 if is_new else deviation - total[term] / count[term]
                total[term] += deviation
                count[term] += 1
            elif is_new or day != last_day[term]:  # Two spellings on one day are one event.
                count[term] += 1
                out[EVER], out[REPEATED] = 1, math.log(count[term])
                out[RECENT] = math.exp((day - as_of[i]) / RECENCY_DAYS)
                if is_new:
                    out[NEW] = out[RECENT]
            last_day[term] = day
        offsets[i + 1] = used
    return offsets, terms[:used], aspects[:used]
