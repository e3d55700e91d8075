"""How DATA is to be read. The command imports this at start-up, so it imports nothing heavy."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

from zcor.models.errors import InputError

DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True, slots=True)
class ReadOptions:
    as_of: date | Literal["last"] | None = None
    """`last` is each patient's own last diagnosis. `None` is their column, else the data's last date."""
    date_order: DateOrder | None = None
    """Settles dates such as 01/02/2020, where the column itself does not."""
    column_map: Path | None = None
    snomed_map: Path | None = None
    scratch: Path | None = None
    """Where a large input is staged. A cluster's workers must see it at the same path."""
    max_rows: int | None = None
    """For input from callers: a few kilobytes of Parquet or gzip can hold billions of rows."""


def parse_as_of(text: str | None) -> date | Literal["last"] | None:
    if text is None:
        return None
    if text.lower() == "last":
        return "last"
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise InputError("as_of must be a date such as 2021-01-31, or 'last'") from None
