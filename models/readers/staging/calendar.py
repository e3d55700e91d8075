"""The span of the data's dates, undisturbed by placeholders such as 9999-12-31 and by stray typing errors."""

from datetime import date

import numpy as np

from zcor.models.compiled import Ints, kernel
from zcor.models.records.histories import to_day
from zcor.models.records.stand_ins import stands_in

FIRST_DAY, LAST_DAY = to_day(date(1850, 1, 1)), to_day(date(2500, 1, 1))
STRAY_GAP_DAYS = 365
STRAY_SHARE = 0.001
RECENT_DAYS = 90
_ENOUGH_EVENTS, _ENOUGH_TO_COMPARE = 20, 1000
_ALL_BUT_NONE = 0.05


class Calendar:
    """Counts of dates by day. The first and last cells gather everything outside the range."""

    def __init__(self) -> None:
        self._events = np.zeros(LAST_DAY - FIRST_DAY + 1, np.int64)
        self._ends = np.zeros_like(self._events)

    def __getstate__(self) -> list[tuple[Ints, Ints]]:
        """Few of the days have a count."""
        return [(counts.nonzero()[0], counts[counts != 0]) for counts in (self._events, self._ends)]

    def __setstate__(self, state: list[tuple[Ints, Ints]]) -> None:
        Calendar.__init__(self)
        for counts, (days, found) in zip((self._events, self._ends), state, strict=True):
            counts[days] = found

    def add(self, other: "Calendar") -> None:
        self._events += other._events
        self._ends += other._ends

    def add_events(self, days: Ints) -> None:
        _count(self._events, days)

    def add_observation_ends(self, days: Ints) -> None:
        _count(self._ends, days)

    def present(self) -> int:
        """The last day on which anything can have happened: today, unless the data's dates were shifted."""
        today = to_day(date.today())
        shifted = self._events[today - FIRST_DAY + 1 : -1].sum() > self._events[1:-1].sum() / 2
        return LAST_DAY - 1 if shifted else today

    def is_silent(self, as_of: int) -> bool:
        """Whether the days before `as_of` hold all but none of the events that the data's last year would."""
        stop = max(min(as_of, LAST_DAY - 1) - FIRST_DAY + 1, 1)
        counts = self._events[1:stop]
        if not counts.any():
            return bool(self._events[1:-1].any())
        # Late rows that trickle in do not count as the last year.
        end = int(np.searchsorted(counts.cumsum(), 0.98 * counts.sum())) + 1
        usual = counts[max(end - 365, 0) : end].sum() * RECENT_DAYS / 365
        return bool(usual >= _ENOUGH_EVENTS and counts[-RECENT_DAYS:].sum() < _ALL_BUT_NONE * usual)

    def gap_in(self, whole: "Calendar") -> tuple[int, int] | None:
        """The days between which these events lie, if that leaves much of the `whole` without any."""
        own, theirs = self._events[1:-1].cumsum(), whole._events[1:-1].cumsum()
        if own[-1] < _ENOUGH_TO_COMPARE:
            return None
        first, last = own.searchsorted([STRAY_SHARE * own[-1], (1 - STRAY_SHARE) * own[-1]]).tolist()
        outside = (
            theirs[max(first - RECENT_DAYS, 0)] + theirs[-1] - theirs[min(last + RECENT_DAYS, len(own) - 1)]
        )
        return (first + FIRST_DAY + 1, last + FIRST_DAY + 1) if outside > _ALL_BUT_NONE * theirs[-1] else None

    def events_after(self, day: int) -> int:
        return int(self._events[day - FIRST_DAY + 1 :].sum())

    def span(self) -> tuple[int, int]:
        """The first event's day, and the last day of an event or an observation period. Today if none."""
        counts = (self._events + self._ends)[: self.present() - FIRST_DAY + 1]
        counts[stands_in(np.arange(len(counts)) + FIRST_DAY)] = 0
        days = counts.nonzero()[0]
        if not len(days):
            return self.present(), self.present()
        later = counts.sum() - counts[days].cumsum()
        gap_follows = np.diff(days, append=LAST_DAY - FIRST_DAY + 2 * STRAY_GAP_DAYS) > STRAY_GAP_DAYS
        last = days[(gap_follows & (later <= STRAY_SHARE * counts.sum())).argmax()]
        return int(days[0]) + FIRST_DAY, int(last) + FIRST_DAY


@kernel
def _count(counts: Ints, days: Ints) -> None:
    for day in days:
        counts[min(max(day, FIRST_DAY), LAST_DAY) - FIRST_DAY] += 1
