"""The JSON body of a request, and its way to `Histories`. Nothing here imports Polars."""

import datetime as dt
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, NamedTuple, NotRequired, TypeVar

import numpy as np
from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    TypeAdapter,
    WithJsonSchema,
    with_config,
)
from pydantic_core import core_schema, from_json
from typing_extensions import TypedDict

from zcor.models.errors import LimitError
from zcor.models.icd.cells import read_cell
from zcor.models.icd.codes import System
from zcor.models.icd.normalise import ICD10_START, SPELLINGS
from zcor.models.records.assembly import MAX_EVENTS, NO_SEX, EventRows, NamedRows, assemble
from zcor.models.records.histories import (
    EPOCH,
    NO_DATE,
    OTHER_SEX,
    SEX_SPELLINGS,
    Histories,
    Patients,
    to_day,
)
from zcor.models.records.kinds import FIELDS, Fields
from zcor.models.records.parsing import FEW_FIELDS, BodyError, FieldFault, all_at_once, unfolded, validated
from zcor.models.records.stand_ins import birth_from, stands_in

MAX_ID_LENGTH = 256
MAX_BATCH_PATIENTS = 10_000

_EXACT = ConfigDict(extra="forbid", strict=True)

# Pydantic's own date takes "0" for a Unix time, and Python's takes "2020-W01-1".
_WRITTEN_DATE = core_schema.custom_error_schema(
    core_schema.no_info_after_validator_function(
        dt.date.fromisoformat, core_schema.str_schema(pattern="^....-..-..$")
    ),
    "date_parsing_error",
    custom_error_message="Input should be a valid date in the format YYYY-MM-DD",
)
Day = Annotated[
    dt.date, GetPydanticSchema(lambda *_: _WRITTEN_DATE), WithJsonSchema({"type": "string", "format": "date"})
]


def _whole_birth(value: Any) -> Any:
    return str(birth_from(value) or value) if isinstance(value, str) and len(value) < 8 else value


Birth = Annotated[
    Day,
    BeforeValidator(_whole_birth),
    WithJsonSchema({"type": "string", "description": "`YYYY-MM-DD`, `YYYY-MM` or `YYYY`."}),
]


@with_config(_EXACT)
class Diagnosis(TypedDict):
    date: NotRequired[Annotated[Day | None, Field(description="Without one, the code is left out.")]]
    code: Annotated[str, Field(description="ICD-9-CM or ICD-10-CM, with or without the dot.")]
    system: NotRequired[System | None]


@with_config(_EXACT)
class Prescription(TypedDict):
    date: NotRequired[Day | None]
    drug: Annotated[str, Field(description="Any text that holds the ingredient or brand name.")]


@with_config(_EXACT)
class Procedure(TypedDict):
    date: NotRequired[Day | None]
    code: Annotated[str, Field(description="In any system, such as CPT or ICD-10-PCS.")]


@with_config(_EXACT)
class Measurement(TypedDict):
    date: NotRequired[Day | None]
    code: Annotated[str, Field(description="LOINC, or the site's own.")]
    value: Annotated[float | str | None, Field(description="A number, or text such as `positive`.")]
    unit: NotRequired[str | None]


@with_config(_EXACT)
class Visit(TypedDict):
    date: NotRequired[Day | None]
    setting: Annotated[str, Field(description="`outpatient`, `emergency` or `inpatient`.")]


Event = TypeVar("Event")
_LIMITS = Field(max_length=MAX_EVENTS, fail_fast=True)
Listed = Annotated[list[Annotated[Event, FEW_FIELDS]], _LIMITS]


@with_config(_EXACT)
class PatientRecord(TypedDict):
    """Of the lists after `diagnoses`, an empty one means none, and an absent one means unknown."""

    patient_id: Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH)]
    sex: Annotated[str, Field(description="`F` or `M`. There is no model for any other value.")]
    birth_date: Birth
    as_of: NotRequired[Annotated[Day | None, Field(description="Nothing after this day is read.")]]
    observation_start: NotRequired[Day | None]
    observation_end: NotRequired[Day | None]
    death_date: NotRequired[Day | None]
    diagnoses: Annotated[Listed[Diagnosis], all_at_once(Diagnosis, _LIMITS)]
    prescriptions: NotRequired[Annotated[Listed[Prescription], all_at_once(Prescription, _LIMITS)] | None]
    procedures: NotRequired[Annotated[Listed[Procedure], all_at_once(Procedure, _LIMITS)] | None]
    measurements: NotRequired[Annotated[Listed[Measurement], all_at_once(Measurement, _LIMITS)] | None]
    visits: NotRequired[Annotated[Listed[Visit], all_at_once(Visit, _LIMITS)] | None]


class Invalid(NamedTuple):
    """A patient of a batch whose record could not be read."""

    patient_id: str
    reason: str


PATIENT: TypeAdapter[PatientRecord] = TypeAdapter(Annotated[PatientRecord, FEW_FIELDS])


def parse_patient(body: bytes | str) -> PatientRecord:
    return validated(PATIENT, body)


def split_batch(body: bytes, max_patients: int = MAX_BATCH_PATIENTS) -> list[bytes]:
    """Each patient's own body, unparsed. A body that is no whole list is refused."""
    body, state = body.strip(), np.zeros(4, np.int64)
    lines = unfolded(body, state).strip()
    if state.any() or body[:1] + body[-1:] != b"[]":
        raise BodyError([FieldFault((), "Input should be a whole JSON array")])
    if lines.count(b"\n") >= max_patients:
        raise LimitError(f"a batch holds at most {max_patients:,} patients: use /v1/jobs")
    return lines.split(b"\n") if lines else []


def parse_or_invalid(body: bytes | str) -> PatientRecord | Invalid:
    try:
        return parse_patient(body)
    except BodyError as error:
        return Invalid(_stated_id(body), str(error))


def _stated_id(body: bytes | str) -> str:
    try:
        item: Any = from_json(body, allow_partial=True)
    except ValueError:
        return ""
    stated = item.get("patient_id") if isinstance(item, dict) else None
    return str(stated)[:MAX_ID_LENGTH] if isinstance(stated, str | int) else ""


def from_records(records: Iterable[PatientRecord | Invalid], default_as_of: int) -> Histories:
    """A batch in the order given. Faults such as birth after `as_of` are in its `invalid`.

    Records that are parsed as they are asked for reuse one patient's memory, which is far quicker.
    """
    ids: list[str] = []
    invalid: dict[int, str] = {}
    demographics: list[int] = []
    patients: list[int] = []
    days: list[int] = []
    codes: list[int] = []
    unread: dict[int, str] = {}
    lists: dict[str, dict[int, Any]] = {}
    for place, record in enumerate(records):
        if isinstance(record, Invalid):
            ids.append(record.patient_id)
            invalid[place] = record.reason
            demographics += (OTHER_SEX, NO_DATE, NO_DATE, NO_DATE, NO_DATE, default_as_of)
            continue
        ids.append(record["patient_id"])
        demographics += _demographics(record, default_as_of)
        for diagnosis in record["diagnoses"]:
            date = diagnosis.get("date")
            day = NO_DATE if date is None else date.toordinal() - EPOCH
            code = SPELLINGS[diagnosis.get("system")][day >= ICD10_START][diagnosis["code"]]
            if code >= 0:
                days.append(day)
                codes.append(code)
                continue
            cell = read_cell(diagnosis["code"], diagnosis.get("system"), day)
            days += [day] * len(cell.codes)
            codes += cell.codes
            if cell.unread:
                unread[codes[-1]] = cell.unread
        patients += [place] * (len(days) - len(patients))
        for kind in FIELDS:
            if (events := record.get(kind)) is not None:
                lists.setdefault(kind, {})[place] = events

    columns = np.array(demographics, np.int32).reshape(-1, len(Patients._fields)).T.copy()
    others = {kind: _named_rows(FIELDS[kind], own, len(ids)) for kind, own in lists.items()}
    return assemble(
        ids, columns, _rows(patients, days, codes), others, unread, invalid, to_day(dt.date.today())
    )


def _named_rows(fields: Fields, lists: dict[int, Any], size: int) -> NamedRows:
    """`lists` has the events of each patient who came with a list of this kind."""
    events = [event for own in lists.values() for event in own]
    read = list(map(fields.name_and_value, events))
    rows = _rows(
        [place for place, own in lists.items() for _ in own],
        [to_day(event.get("date")) for event in events],
        range(len(events)),
    )
    known = np.zeros(size, np.bool_)
    known[list(lists)] = True
    values = np.array([value for _, value in read], np.float32) if fields.valued else None
    return NamedRows(rows, values, [name for name, _ in read], known)


def _rows(patients: Sequence[int], days: Sequence[int], codes: Sequence[int]) -> EventRows:
    return EventRows(
        np.fromiter(patients, np.int32, len(days)),
        np.fromiter(days, np.int32, len(days)),
        np.fromiter(codes, np.int64, len(days)),
    )


def _demographics(record: PatientRecord, default_as_of: int) -> tuple[int, ...]:
    sex, as_of = record["sex"].strip().lower(), to_day(record.get("as_of"))
    return (
        SEX_SPELLINGS.get(sex, OTHER_SEX) if sex else NO_SEX,
        to_day(record["birth_date"]),
        to_day(record.get("observation_start")),
        to_day(record.get("observation_end")),
        to_day(record.get("death_date")),
        default_as_of if stands_in(as_of) else as_of,
    )
