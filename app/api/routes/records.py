"""Small files, as text or a workbook, turned into bodies for `/v1/score`."""

from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, NotRequired

from fastapi import APIRouter, Response
from pydantic import ConfigDict, Field, TypeAdapter, with_config
from typing_extensions import TypedDict

from zcor.app.api.dependencies import Body, KeyedCall, Reply, encode
from zcor.app.api.problems import FieldError, Problem
from zcor.app.api.saved_files import File, save
from zcor.app.api.schemas import json_body
from zcor.app.jobs.folder import RECORDS_PREFIX, try_lock
from zcor.app.settings import Settings
from zcor.models.errors import AmbiguousDatesError, InputError, LimitError
from zcor.models.readers.options import DateOrder, ReadOptions
from zcor.models.records.export import to_record
from zcor.models.records.histories import Histories
from zcor.models.records.parsing import FEW_FIELDS, validated
from zcor.models.records.requests import PatientRecord

MAX_FILES = 100
MAX_PATIENTS = 1000

router = APIRouter(tags=["risk"])


@with_config(ConfigDict(extra="forbid"))
class Files(TypedDict):
    files: Annotated[
        list[Annotated[File, FEW_FIELDS]],
        Field(
            fail_fast=True,
            min_length=1,
            max_length=MAX_FILES,
            description="One file, or the files of one folder.",
        ),
    ]
    date_order: NotRequired[Annotated[DateOrder | None, Field(description="Where no date shows it.")]]


class UnusablePatient(TypedDict):
    patient_id: str
    reason: str


class Records(TypedDict):
    patients: list[PatientRecord]
    invalid: list[UnusablePatient]
    remarks: Annotated[list[str], Field(description="What was read, assumed and left out.")]
    labels: Annotated[
        dict[str, dict[str, str | None]], Field(description="Each FHIR patient's `name` and `record_number`.")
    ]
    today: Annotated[date, Field(description="The `as_of` of a patient whose data gives none.")]


_FILES = TypeAdapter[Files](Annotated[Files, FEW_FIELDS])
_EXAMPLE = {
    "files": [
        {"name": "patients.csv", "text": "patient_id,sex,birth_date\np1,F,1947-12-21\n"},
        {"name": "diagnoses.csv", "text": "patient_id,date,code\np1,2019-06-07,I10\np1,2020-02-11,E11.9\n"},
    ]
}


@router.post("/v1/records", response_model=Records, openapi_extra=json_body(Files, _EXAMPLE))
async def read_records(call: KeyedCall, body: Body) -> Response:
    """Read files as `zcor score` would, and give each patient as a body for `/v1/score`. Nothing is kept."""
    return await call.respond(Reply(await call.compute(_convert, body, call.service.settings)))


def _convert(body: bytes, settings: Settings) -> bytes:
    upload = validated(_FILES, body)
    with TemporaryDirectory(prefix=RECORDS_PREFIX, dir=settings.state) as scratch, try_lock(Path(scratch)):
        folder = Path(scratch, "upload")
        data, remarks = save(upload["files"], folder)
        options = ReadOptions(
            date_order=upload.get("date_order"), snomed_map=settings.snomed_map, scratch=Path(scratch)
        )
        try:
            records = _read(data, options)
        except InputError as error:
            detail = str(error).replace(f"{folder}/", "").replace(str(folder), "the upload")
            orders = error.orders if isinstance(error, AmbiguousDatesError) else ()
            choices = [FieldError(pointer="/date_order", detail=order) for order in orders]
            raise Problem(413 if isinstance(error, LimitError) else 422, detail, errors=choices) from None
    records["remarks"] += remarks
    return encode(records)


def _read(data: Path, options: ReadOptions) -> Records:
    from zcor.models.readers.dataset import open_dataset  # Polars is slow to import.
    from zcor.models.readers.fhir import bulk

    with open_dataset(str(data), options) as dataset:
        if dataset.patients > MAX_PATIENTS:
            raise LimitError(f"the upload has more than {MAX_PATIENTS:,} patients: score it as a batch job")
        histories = Histories.concatenate([shard.load() for shard in dataset.shards])
    invalid, labels = histories.invalid, bulk.labels(data) if bulk.recognises(data) else {}
    return Records(
        patients=[to_record(histories, place) for place in range(len(histories)) if place not in invalid],
        invalid=[{"patient_id": histories.ids[place], "reason": invalid[place]} for place in sorted(invalid)],
        remarks=dataset.remarks,
        labels={patient_id: label._asdict() for patient_id, label in labels.items()},
        today=date.today(),
    )
