"""How DATA is to be read. The command imports this at start-up, so it imports nothing heavy."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Literal, get_args

from zcor.models.errors import InputError

DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(slots=True)
class OrderEvidence:
    """One export has one order of day and month, so a column that cannot tell follows those that can."""

    shown: set[tuple[DateOrder, ...]] = field(default_factory=set)
    """The orders that fit each column."""
    guessed: dict[DateOrder, str] = field(default_factory=dict)
    """The first column that took each order, until the others are read."""

    def add(self, later: "OrderEvidence") -> None:
        self.shown |= later.shown
        for order, column in later.guessed.items():
            self.guessed.setdefault(order, column)

    def fitting(self) -> list[DateOrder]:
        return [order for order in get_args(DateOrder) if all(order in fits for fits in self.shown)]


Order = DateOrder | OrderEvidence | None


@dataclass(frozen=True, slots=True)
class ReadOptions:
    as_of: date | Literal["last"] | None = None
    """`last` is each patient's own last diagnosis. `None` is their column, else today."""
    date_order: Order = None
    """Settles dates such as 01/02/2020, where the data itself does not."""
    column_map: Path | None = None
    snomed_map: Path | None = None
    scratch: Path | None = None
    """Where a large input is staged. A cluster's workers must see it at the same path."""
    max_rows: int | None = None
    """For input from callers: a few kilobytes of Parquet or gzip can hold billions of rows."""
    today: date | None = None
    """In place of the clock's, so that a job that is resumed on a later day reads the same."""
    labels: Path | None = None
    """MEDS labels. Each is scored as a patient of its own, at its prediction time."""
    training: bool = False
    """Leave out the patients whom the data itself holds out from training."""
    uses_as_of: bool = True
    """Training, evaluation and monitoring have index dates of their own."""
    keep: tuple[str, ...] = ()
    """The attributes to carry to the results, such as other columns of the patients' table."""
    kinds: Collection[str] | None = None
    """The other kinds of event that are needed, where that is not all. A reader may skip the rest."""
    cluster: str | None = None
    """The Dask scheduler whose workers read what can be divided."""

    def needs(self, kind: str) -> bool:
        return self.kinds is None or kind in self.kinds


def parse_as_of(text: str | None) -> date | Literal["last"] | None:
    if text is None:
        return None
    if text.lower() == "last":
        return "last"
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise InputError("as_of must be a date such as 2021-01-31, or 'last'") from None


def parse_names(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """From `A,B` or a list, each once."""
    listed = names.split(",") if isinstance(names, str) else names or ()
    return tuple(dict.fromkeys(filter(None, map(str.strip, listed))))


def parse_date(day: date | str | None) -> date | None:
    try:
        return date.fromisoformat(day) if isinstance(day, str) else day
    except ValueError:
        raise InputError(f"{day} is not a date such as 2021-01-31") from None
