"""A hospital stay's notes on the paper's timeline of days."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

LAST_ELEMENT = 7
"""The timeline has one element for each of days 0 to 6, and this one for the rest of the stay."""

MAX_DAYS = 1_000

LeftOut = Literal["after_as_of", "before_admission"]


@dataclass(frozen=True, repr=False, slots=True)
class Note:
    time: date | datetime
    text: str


@dataclass(frozen=True, repr=False, slots=True)
class Stay:
    patient_id: str | None
    admitted_at: date | datetime
    notes: Sequence[Note]
    as_of: date | datetime | None = None
    """Nothing later is read. A date means the end of that day."""

    def day_of(self, time: date | datetime) -> int:
        """Calendar days since admission, in the admission's time zone if both times have one."""
        zone = self.admitted_at.tzinfo if isinstance(self.admitted_at, datetime) else None
        if zone and isinstance(time, datetime) and time.tzinfo:
            # Times at the ends of the calendar cannot be converted, but they can be subtracted.
            midnight = datetime.combine(self.admitted_at, datetime.min.time(), zone)
            return (time - midnight).days
        return time.toordinal() - self.admitted_at.toordinal()

    def is_later(self, note: Note) -> bool:
        if isinstance(self.as_of, datetime) and isinstance(note.time, datetime):
            return note.time > self.as_of
        if isinstance(self.as_of, datetime):  # A note with no time of day may have been written after it.
            return self.day_of(note.time) >= self.day_of(self.as_of)
        return self.as_of is not None and self.day_of(note.time) > self.day_of(self.as_of)

    def in_order(self) -> list[int]:
        """The notes' places by time. A time with no offset takes that of the first time that has one."""
        times = [self.admitted_at, *(note.time for note in self.notes)]
        clocks = [
            time if isinstance(time, datetime) else datetime.combine(time, datetime.min.time())
            for time in times
        ]
        zone = next((clock.tzinfo for clock in clocks if clock.tzinfo), None)
        instants = [clock if clock.tzinfo else clock.replace(tzinfo=zone) for clock in clocks[1:]]
        return sorted(range(len(instants)), key=instants.__getitem__)

    def left_out(self, note: Note) -> LeftOut | None:
        """The eve of admission is read, as part of day 0."""
        return (
            "after_as_of"
            if self.is_later(note)
            else "before_admission"
            if self.day_of(note.time) < -1
            else None
        )

    def timeline(self) -> dict[int, list[int]]:
        """The places of the notes that are read, by day and then by time."""
        days: dict[int, list[int]] = {}
        for place in self.in_order():
            if not self.left_out(note := self.notes[place]):
                days.setdefault(max(self.day_of(note.time), 0), []).append(place)
        return dict(sorted(days.items()))


def element_of(day: int) -> int:
    return min(day, LAST_ELEMENT)
