"""The quick way through request bodies, for lines that are plainly valid. Pydantic judges all others.

A regular expression passes lines that have only known fields and no escapes. A kernel rewrites those as
tab-separated rows, which Polars reads many times faster than it reads JSON.
"""

from typing import NamedTuple
from zlib import adler32

import numpy as np
import polars as pl

from zcor.models.compiled import Bools, Ints, kernel, step
from zcor.models.readers.json.documents import (
    CLOSE_OBJECT,
    NEWLINE,
    OPEN_LIST,
    OPEN_OBJECT,
    QUOTE,
    TAB,
    Text,
)
from zcor.models.readers.rows import PATIENT_DATES
from zcor.models.readers.tables.sheets import ROW
from zcor.models.records.assembly import MAX_EVENTS
from zcor.models.records.requests import MAX_ID_LENGTH

_PATIENT_FIELDS = ("patient_id", "sex", *PATIENT_DATES, "diagnoses", "prescriptions")
_EVENT_FIELDS = ("date", "code", "system", "drug")
_FIELDS = (*_PATIENT_FIELDS, *_EVENT_FIELDS)
_FIRST_EVENT_FIELD, _FIELD_COUNT = len(_PATIENT_FIELDS), len(_FIELDS)
_UNSEEN = -1
_COLON, _ZERO = b":0"


def _object(fields: dict[str, str]) -> str:
    member = "|".join(f'"{name}"~:~(?:{value})' for name, value in fields.items())
    return rf"\{{~(?:{member})(?:~,~(?:{member}))*~\}}"


def _list(item: str) -> str:
    return rf"\[~(?:{item}(?:~,~{item})*~)?\]"


_TEXT = r'"[^"\\\x00-\x1f]+"'
_DATE = r'"[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}"|null'
_DIAGNOSES = _list(_object({"date": _DATE, "code": _TEXT, "system": '"icd9"|"icd10"|null'}))
_PRESCRIPTIONS = _list(_object({"date": _DATE, "drug": _TEXT})) + "|null"
_BODY = _object(
    {"patient_id": _TEXT, "sex": _TEXT, "diagnoses": _DIAGNOSES, "prescriptions": _PRESCRIPTIONS}
    | dict.fromkeys(PATIENT_DATES, _DATE)
)
_PLAIN = f"^~{_BODY}~,?~$".replace("~", r"[ \t\r]*")


class Plain(NamedTuple):
    """Standard rows, joined by `key`, which is the line's number."""

    patients: pl.DataFrame
    diagnoses: pl.DataFrame
    prescriptions: pl.DataFrame


def read_plain(block: bytes, lines: pl.DataFrame) -> Plain:
    """The rows of those lines that need no second look."""
    plain = lines["line"].str.contains(_PLAIN).to_numpy(writable=True)
    names = np.array([adler32(name.encode()) for name in _FIELDS])
    # At worst `{"code":"x"}` becomes a line number of 8 digits, five separators and the `x`.
    rows = np.empty((2, 2 * len(block)), np.uint8)
    sizes, spans = np.zeros(2, np.int64), np.full((_FIELD_COUNT, 2), _UNSEEN)
    _tabulate(np.frombuffer(block, np.uint8), plain, names, spans, rows, sizes)
    patients = _read(rows[0, : sizes[0]].tobytes(), _PATIENT_FIELDS, lines[ROW][0])
    events = _read(rows[1, : sizes[1]].tobytes(), _EVENT_FIELDS, lines[ROW][0])

    dates = [_day(name) for name in PATIENT_DATES]
    real_dates = (_day(name).is_not_null() | pl.col(name).is_null() for name in PATIENT_DATES)
    events = events.with_columns(day=_day("date"))
    odd = pl.col("date").is_not_null() & pl.col("day").is_null()
    odd |= pl.col("code").is_null() & pl.col("drug").is_null()
    if len(events) > MAX_EVENTS:
        odd |= pl.col("key") == pl.col("key").shift(MAX_EVENTS)
    patients = patients.filter(
        *real_dates,
        pl.all_horizontal(pl.col("patient_id", "sex", "birth_date", "diagnoses").is_not_null()),
        pl.col("patient_id").str.len_bytes() <= MAX_ID_LENGTH,
        pl.col("key").is_in((lines[ROW].filter(plain)).implode()),
        ~pl.col("key").is_in(events.filter(odd)["key"].implode()),
    )
    if len(patients) < len(lines):
        events = events.filter(pl.col("key").is_in(patients["key"].implode()))
    return Plain(
        patients.select("key", "patient_id", "sex", *dates),
        events.select("key", "code", "system", date="day").drop_nulls("code"),
        events.select("key", "drug", date="day").drop_nulls("drug"),
    )


def _day(name: str) -> pl.Expr:
    return pl.col(name).str.to_date("%Y-%m-%d", strict=False, cache=False)


def _read(rows: bytes, fields: tuple[str, ...], first_row: int) -> pl.DataFrame:
    schema = pl.Schema({"key": pl.UInt32, **dict.fromkeys(fields, pl.String)})
    if not rows:
        return schema.to_frame()
    frame = pl.read_csv(rows, has_header=False, separator="\t", quote_char=None, schema=schema)
    return frame.with_columns(pl.col("key") + first_row)


@kernel
def _tabulate(text: Text, plain: Bools, names: Ints, spans: Ints, rows: Text, sizes: Ints) -> None:
    """One row for each object of each plain line. A line that repeats a field stops being plain."""
    at = 0
    for line in range(len(plain)):
        depth = field = 0
        is_value = False
        while text[at] != NEWLINE:
            byte = text[at]
            at += 1
            if not plain[line]:
                continue
            if byte == QUOTE:
                start = at
                while text[at] != QUOTE:
                    at += 1
                if is_value:
                    spans[field, 0], spans[field, 1] = start, at
                else:
                    field = _field(text, start, at, names)
                    plain[line] = spans[field, 0] == _UNSEEN
                    spans[field, 0] = spans[field, 1] = start
                at += 1
            elif byte == OPEN_LIST:
                spans[field, 0], spans[field, 1] = at - 1, at
            elif byte == OPEN_OBJECT:
                depth += 1
                for other in range(_FIRST_EVENT_FIELD if depth > 1 else 0, _FIELD_COUNT):
                    spans[other, 0] = spans[other, 1] = _UNSEEN
            elif byte == CLOSE_OBJECT:
                depth -= 1
                sizes[depth] = _write_row(text, spans, line, depth, rows, sizes[depth])
            if byte > 32:  # Not white space.
                is_value = byte == _COLON
        at += 1


@step
def _field(text: Text, start: int, end: int, names: Ints) -> int:
    """The place of a known name, by its Adler checksum."""
    low, high = 1, 0
    for at in range(start, end):
        low += text[at]
        high += low
    field = _FIELD_COUNT - 1
    while names[field] != high << 16 | low:
        field -= 1
    return field


@step
def _write_row(text: Text, spans: Ints, line: int, depth: int, rows: Text, size: int) -> int:
    power = 1
    while power * 10 <= line:
        power *= 10
    while power:
        rows[depth, size] = _ZERO + line // power % 10
        size, power = size + 1, power // 10
    for field in range(_FIRST_EVENT_FIELD if depth else 0, _FIELD_COUNT if depth else _FIRST_EVENT_FIELD):
        rows[depth, size] = TAB
        size += 1
        for at in range(spans[field, 0], spans[field, 1]):
            rows[depth, size] = text[at]
            size += 1
    rows[depth, size] = NEWLINE
    return size + 1
