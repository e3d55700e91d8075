"""What staging learns of the data as a whole. Each piece has its own, and they add up."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from zcor.models.errors import InputError, LimitError
from zcor.models.readers.rows import MAX_UNMATCHED_SHARE, Remarks
from zcor.models.readers.staging.calendar import Calendar
from zcor.models.records.histories import to_date

MAX_PATIENTS_WITHOUT_DIAGNOSES = 100


@dataclass(repr=False, slots=True)
class Totals:
    max_rows: int | None
    remarks: Remarks = field(default_factory=Remarks)
    rows: Counter[str] = field(default_factory=Counter)
    unmatched: Counter[str] = field(default_factory=Counter)
    first_unmatched: dict[str, str] = field(default_factory=dict)
    calendars: defaultdict[str, Calendar] = field(default_factory=lambda: defaultdict(Calendar))
    names: dict[str, dict[int, str]] = field(default_factory=dict)
    """For each other kind that is known for anybody, the name behind each code, as they first appear."""
    unread: dict[int, str] = field(default_factory=dict)
    """The text behind each diagnosis that is no code."""

    @property
    def calendar(self) -> Calendar:
        """Other feeds that go on must not hide that diagnoses, and so outcomes, have stopped."""
        return self.calendars["diagnoses"]

    def count_rows(self, kind: str, number: int) -> None:
        self.rows[kind] += number
        if self.max_rows is not None and self.rows.total() > self.max_rows:
            raise LimitError(f"the data has more than {self.max_rows:,} rows")

    def add(self, later: "Totals") -> None:
        self.remarks.add(later.remarks)
        for kind, number in later.rows.items():
            self.count_rows(kind, number)
        self.unmatched.update(later.unmatched)
        self.first_unmatched = later.first_unmatched | self.first_unmatched
        for kind, calendar in later.calendars.items():
            self.calendars[kind].add(calendar)
        for kind, names in later.names.items():
            self.names.setdefault(kind, {}).update(names)
        self.unread.update(later.unread)

    def check(self, patients: int) -> None:
        """Raise the faults that only the whole input shows."""
        if patients > MAX_PATIENTS_WITHOUT_DIAGNOSES and not self.rows["diagnoses"]:
            raise InputError(f"there are {patients:,} patients but no diagnoses: is the export whole?")
        for kind, count in self.unmatched.items():
            if kind != "details" and count > MAX_UNMATCHED_SHARE * self.rows[kind]:
                raise InputError(
                    f"{count:,} of {self.rows[kind]:,} {kind} match no patient, the first in "
                    f"{self.first_unmatched[kind]}; the ids must be written alike in every table, "
                    "leading zeros included"
                )
            what = "Rows of deaths or enrolment" if kind == "details" else kind.capitalize()
            self.remarks.count(f"{what} left out for matching no patient", count)
        whole = self.calendar
        for kind, calendar in self.calendars.items():
            if calendar is not whole and (span := calendar.gap_in(whole)):
                self.remarks.note(
                    f"The {kind} run only from {to_date(span[0])} to {to_date(span[1])}, so at other times "
                    "patients seem to have none. Extract them for the diagnoses' years, or leave them out."
                )
