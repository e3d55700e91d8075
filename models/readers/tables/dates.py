"""Dates as people spell them. The order of day and month is decided for a whole export, never for a cell."""

import re
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from typing import get_args

import polars as pl

from zcor.models.errors import AmbiguousDatesError, InputError
from zcor.models.readers.options import DateOrder, Order, OrderEvidence
from zcor.models.records.numbering import Numbering, hashed
from zcor.models.records.quantities import BLANKS as BLANKS
from zcor.models.records.stand_ins import birth_from

_NO_DATE = [*BLANKS, "0", "00000000", "99999999", "0000-00-00"]

Readings = dict[DateOrder, date]
"""What a cell means under each order that makes it a date."""

_ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)
_TIME = r"(?i)(?:,?\s+(?:at\s+)?|T|:)\d{1,2}:\d\d.*$|(\d)T\d{4,6}.*$"
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)
}
_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_DAY_COUNT = r"^-?[0-9]{1,5}([.,][0-9]+)?$"
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_ORDINAL = re.compile(r"(?<=\d)(st|nd|rd|th)\b( of\b)?")
_PARTS = re.compile(r"[0-9]+|[^\W\d年月日]+")
_COMPACT = re.compile(r"([0-9]{8})([0-9]{4}|[0-9]{6}|\.0)?")


class DateColumn:
    """Parses one column, batch by batch. Each distinct spelling of a day is worked out once."""

    def __init__(
        self,
        label: str,
        order: Order,
        whole_column: Callable[[], Iterable[pl.Series]],
        births: bool = False,
    ) -> None:
        self._label, self._whole_column, self._births = label, whole_column, births
        self._order = order if isinstance(order, str) else None
        self._evidence = order if isinstance(order, OrderEvidence) else None
        self._cells = self._junk = 0
        self._spellings = Numbering()
        self._days = pl.Series(dtype=pl.Date)
        self._unreadable = pl.Series(dtype=pl.Boolean)

    def parse(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The dates, and which cells held something that is no date."""
        if cells.dtype in (pl.Date, pl.Datetime, pl.Null):
            dates = cells.cast(pl.Date) if cells.dtype != pl.Datetime else cells.dt.date()
            return dates, pl.repeat(False, len(cells), eager=True)
        cells = _without_time(cells)
        numbers, new_rows = self._spellings.add(hashed(cells))
        if len(new_rows):
            texts = cells.gather(new_rows).fill_null("").str.strip_chars()
            days = pl.Series(map(self._read, texts), dtype=pl.Date)
            junk = days.is_null() & ~texts.str.to_lowercase().is_in(_NO_DATE)
            self._days = pl.concat((self._days, days), rechunk=True)
            self._unreadable = pl.concat((self._unreadable, junk), rechunk=True)
        places = pl.Series(numbers.view("uint32"))
        unreadable = self._unreadable.gather(places)
        self._cells, self._junk = self._cells + len(cells), self._junk + int(unreadable.sum())
        if self._junk > self._cells / 2:
            remedy = "save it as dates such as 2021-01-31"
            if unreadable.any() and cells.filter(unreadable).str.contains(_DAY_COUNT).all():
                raise InputError(f"{self._label} holds numbers, such as a spreadsheet's day counts; {remedy}")
            if self._junk > 2:
                raise InputError(f"{self._label} holds text that is no whole date; {remedy}")
        return self._days.gather(places), unreadable

    def _read(self, text: str) -> date | None:
        if _ISO.fullmatch(text):  # The usual case, many times quicker.
            return _date(text[:4], text[5:7], text[8:])
        options = readings(text)
        if not options:
            return _partial_birth(text) if self._births else None
        if len(options) == len(_ORDERS) and len(set(options.values())) == 1:
            day = options["ymd"]
        else:
            self._order = self._order or self._decide()
            if self._order not in options:
                raise InputError(f"{self._label} has dates that do not fit --date-order {self._order}")
            day = options[self._order]
        if self._births and day.year >= 2000 and not re.search(r"[0-9]{4}", text):
            raise InputError(
                f"{self._label} has two-digit years that could be in either century; save four-digit years"
            )
        return day

    def _decide(self) -> DateOrder:
        texts: set[str] = set()
        for cells in self._whole_column():
            texts.update(_without_time(cells).drop_nulls().unique())
        dates = [options for options in map(readings, texts) if options]
        orders = [order for order in _ORDERS if all(order in options for options in dates)]
        if not orders:
            raise InputError(f"{self._label} mixes day-first and month-first dates; save them as 2021-01-31")
        ambiguous = any(options[order] != options[orders[0]] for options in dates for order in orders)
        if self._evidence is None:
            if ambiguous:
                raise AmbiguousDatesError(self._label, list(orders))
            return orders[0]
        self._evidence.shown.add(tuple(orders))
        if not ambiguous:
            return orders[0]
        likely = self._evidence.fitting() or orders
        guess: DateOrder = "mdy" if "mdy" in likely else likely[0]
        self._evidence.guessed.setdefault(guess, self._label)
        return guess


def guessed_right(evidence: OrderEvidence) -> bool:
    """Once every column is read. If not, the data must be read again, with the same evidence."""
    fitting, guessed, evidence.guessed = evidence.fitting(), evidence.guessed, {}
    if guessed and len(fitting) != 1:
        raise AmbiguousDatesError(next(iter(guessed.values())), list(fitting or _ORDERS))
    return all(order in fitting for order in guessed)


def _partial_birth(text: str) -> date | None:
    """A year, or a year and month in either order."""
    parts = sorted((str(_MONTHS.get(part, part)) for part in _PARTS.findall(text.lower())), key=len)
    return birth_from(text) or birth_from("-".join(reversed(parts)))


def parse_dates(frame: pl.DataFrame, columns: Mapping[str, DateColumn]) -> pl.DataFrame:
    """The frame with those columns as dates, and `invalid`: why a row has lost a date that it had."""
    invalid = pl.lit(None, pl.String)
    for name, column in columns.items():
        days, unreadable = column.parse(frame[name])
        frame = frame.with_columns(days.alias(name))
        if unreadable.any():
            invalid = pl.when(unreadable).then(pl.lit(f"{name} is not a date")).otherwise(invalid)
    return frame.with_columns(invalid=invalid)


def _without_time(cells: pl.Series) -> pl.Series:
    """The calendar day stays as written: converting time zones would move evening visits."""
    cells = cells.cast(pl.String)
    return cells.str.replace(_TIME, "${1}") if (cells.str.len_bytes() > len("2021-01-31")).any() else cells


def readings(text: str) -> Readings:
    """A spelling that settles its own order, such as `2021-01-31` or `31JAN2021`, is the same under all."""
    text = _ORDINAL.sub("", _WEEKDAY.sub("", text.strip().lower()))
    if compact := _COMPACT.fullmatch(text):
        digits = compact[1]
        if day := _date(digits[:4], digits[4:6], digits[6:]):
            return dict.fromkeys(_ORDERS, day)
        parts = [digits[:2], digits[2:4], digits[4:]]
    else:
        parts = _PARTS.findall(text)
    if len(parts) != 3:
        return {}
    first, second, third = parts
    if first in _MONTHS:
        day = _date(third, first, second)
    elif len(first) == 4:
        day = _date(first, second, third)
    elif second in _MONTHS:
        day = _date(third, second, first)
    else:
        options: dict[DateOrder, date | None] = {
            "dmy": _date(third, second, first),
            "mdy": _date(third, first, second),
            "ymd": _date(first, second, third),
        }
        return {order: day for order, day in options.items() if day}
    return dict.fromkeys(_ORDERS, day) if day else {}


def _date(year: str, month: str, day: str) -> date | None:
    if len(year) not in (2, 4) or len(day) > 2 or len(month) > len("september"):
        return None
    try:
        number = int(year)
        if len(year) == 2:
            number += 2000 if 2000 + number <= date.today().year + 1 else 1900
        return date(number, _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None
