"""What every format yields: batches of standard rows. Staging does everything else, the same for all.

A reader is a generator, `read(path, options, remarks) -> Iterator[Rows]`. Dates are `pl.Date`, the rest is
text, and only `patient_id` must be there. A patient's first `patients` row comes before their other rows;
otherwise order is free. In place of whole tables' rows, it may yield `pieces.Divisible`.

| Kind | Columns |
|---|---|
| `patients` | `sex`, the `PATIENT_DATES`, `invalid` (a reason), `simulated` and `dead` (booleans) |
| `details` | the same, about patients who are already known, such as deaths or enrolment |
| `diagnoses` | `date`, `code`, `system`, `description` |
| each of `KINDS` | `date` and its `FIELDS`. A `value` is a number or text, and may have a `comparator` |

Any rows of one of `KINDS`, even an empty frame, make it known for everybody, unless the patients' rows have
the boolean column `KNOWN + kind`. Columns named `ATTRIBUTE + name` hold a patient's attributes.

A patient's rows are merged: a null gives way to a value, and two values that differ make the patient
invalid, except that each row may give another observation period. A `key` column, if present, joins rows
in place of `patient_id`. A `row` column lets messages point into the file.
"""

from collections import Counter
from typing import NamedTuple, SupportsInt

import polars as pl

PATIENT_DATES = ("birth_date", "observation_start", "observation_end", "death_date", "as_of")

KNOWN, ATTRIBUTE = "known ", "attribute "

MAX_UNMATCHED_SHARE = 0.01
"""Of rows that match no patient. More stops the run, since a broken join must not look like health."""


class Rows(NamedTuple):
    kind: str
    frame: pl.DataFrame
    origin: str
    """The file or table, for messages."""


class Remarks:
    """What a run should tell its user about the reading. It holds no patient data."""

    def __init__(self) -> None:
        self._notes: dict[str, None] = {}
        self._counts: Counter[str] = Counter()

    def note(self, sentence: str) -> None:
        self._notes[sentence] = None

    def count(self, what: str, number: SupportsInt = 1) -> None:
        """Such as `count("Cancelled claims left out", 3)`. Counts add up, and a zero is not shown."""
        self._counts[what] += int(number)

    def add(self, later: "Remarks") -> None:
        self._notes |= later._notes
        self._counts.update(later._counts)

    def lines(self) -> list[str]:
        return [*self._notes, *(f"{what}: {number:,}" for what, number in self._counts.items() if number)]
