"""The span of the data's dates, undisturbed by placeholders such as 9999-12-31 and by stray typing errors."""

from datetime import date

import numpy as np

from zcor.models.compiled import Ints
from zcor.models.records.histories import NO_DATE, to_day

FIRST_DAY, LAST_DAY = to_day(date(1850, 1, 1)), to_day(date(2500, 1, 1))
STRAY_GAP_DAYS = 365
STRAY_SHARE = 0.001


class Calendar:
    """Counts of dates by day. The first and last cells gather everything outside the range."""

    def __init__(self) -> None:
        self._events = np.zeros(LAST_DAY - FIRST_DAY + 1, np.int64)
        self._ends = np.zeros_like(self._events)
        self.undated = 0

    def add_events(self, days: Ints) -> None:
        self.undated += int(np.count_nonzero(days == NO_DATE))
        _count(self._events, days)

    def add_observation_ends(self, days: Ints) -> None:
        _count(self._ends, days)

    def present(self) -> int:
        """The last day on which anything can have happened: today, unless the data's dates were shifted."""
        today = to_day(date.today())
        shifted = self._events[today - FIRST_DAY + 1 : -1].sum() > self._events[1:-1].sum() / 2
        return LAST_DAY - 1 if shifted else today

    def events_after(self, day: int) -> int:
        return int(self._events[day - FIRST_DAY + 1 :].sum())

    def span(self) -> tuple[int, int]:
        """The first event's day, and the last day of an event or an observation period. Today if none."""
        counts = (self._events + self._ends)[: self.present() - FIRST_DAY + 1]
        counts[0] = 0
        days = counts.nonzero()[0]
        if not len(days):
            return self.present(), self.present()
        later = counts.sum() - counts[days].cumsum()
        gap_follows = np.diff(days, append=LAST_DAY - FIRST_DAY + 2 * STRAY_GAP_DAYS) > STRAY_GAP_DAYS
        last = days[(gap_follows & (later <= STRAY_SHARE * counts.sum())).argmax()]
        return int(days[0]) + FIRST_DAY, int(last) + FIRST_DAY


def _count(counts: Ints, days: Ints) -> None:
    found = np.bincount(days.clip(FIRST_DAY, LAST_DAY) - FIRST_DAY)
    counts[: len(found)] += found
