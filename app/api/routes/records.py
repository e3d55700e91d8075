"""Small files, in any text format that zcor reads, turned into bodies for `/v1/score`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import ConfigDict, Field, TypeAdapter, with_config
from typing_extensions import TypedDict

from zcor.app.api.dependencies import (
    Body,
    KeyedCall,
    Reply,
    encode,
)
from zcor.app.api.schemas import json_body
from zcor.app.jobs.folder import RECORDS_PREFIX, try_lock
from zcor.app.settings import Settings
from zcor.models.errors import InputError, LimitError
from zcor.models.readers.options import ReadOptions
from zcor.models.records.export import to_record
from zcor.models.records.histories import Histories
from zcor.models.records.parsing import FEW_FIELDS, validated
from zcor.models.records.requests import PatientRecord

MAX_FILES = 20
MAX_PATIENTS = 1000
MAX_NAME_BYTES = 255
SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".json", ".ndjson", ".jsonl")

router = APIRouter(tags=["risk"])


@with_config(ConfigDict(extra="forbid"))
class TextFile(TypedDict):
    name: Annotated[str, Field(pattern=r"^[^/\\:\x00]+$", description="Its ending tells the format.")]
    text: str


@with_config(ConfigDict(extra="forbid"))
class TextFiles(TypedDict):
    files: Annotated[
        list[Annotated[TextFile, FEW_FIELDS]],
        Field(
            fail_fast=True,
            min_length=1,
            max_length=MAX_FILES,
            description="One file, or the files of one folder.",
        ),
    ]


class UnusablePatient(TypedDict):
    patient_id: str
    reason: str


class Records(TypedDict):
    patients: list[PatientRecord]
    invalid: list[UnusablePatient]
    remarks: Annotated[list[str], Field(description="What was read, assumed and left out.")]


_FILES = TypeAdapter[TextFiles](Annotated[TextFiles, FEW_FIELDS])
_EXAMPLE = {
    "files": [
        {"name": "patients.csv", "text": "patient_id,sex,birth_date\np1,F,1947-12-21\n"},
        {"name": "diagnoses.csv", "text": "patient_id,date,code\np1,2019-06-07,I10\np1,2020-02-11,E11.9\n"},
    ]
}


@router.post("/v1/records", response_model=Records, openapi_extra=json_body(TextFiles, _EXAMPLE))
async def read_records(call: KeyedCall, body: Body) -> Response:
    """Read files as `zcor score` would, and give each patient as a body for `/v1/score`. Nothing is kept."""
    return await call.respond(Reply(await call.compute(_convert, body, call.service.settings)))


def _convert(body: bytes, settings: Settings) -> bytes:
    files = validated(_FILES, body)["files"]
    with TemporaryDirectory(prefix=RECORDS_PREFIX, dir=settings.state) as scratch, try_lock(Path(scratch)):
        folder = Path(scratch, "upload")
        _save(files, folder)
        try:
            data = folder / files[0]["name"] if len(files) == 1 else folder
            return encode(_read(data, ReadOptions(snomed_map=settings.snomed_map, scratch=Path(scratch))))
        except InputError as error:
            raise type(error)(
                str(error).replace(f"{folder}/", "").replace(str(folder), "the upload")
            ) from None


def _save(files: list[TextFile], folder: Path) -> None:
    folder.mkdir()
    for place, file in enumerate(files):
        name = file["name"]
        if not name.lower().endswith(SUFFIXES):
            raise InputError(f"/files/{place}: the name must end in one of {', '.join(SUFFIXES)}")
        if len(name.encode()) > MAX_NAME_BYTES or (folder / name).exists():
            raise InputError(f"/files/{place}: the name is too long, or is used twice")
        (folder / name).write_bytes(file["text"].encode())


def _read(data: Path, options: ReadOptions) -> Records:
    from zcor.models.readers.dataset import open_dataset  # Polars is slow to import.

    with open_dataset(str(data), options) as dataset:
        if dataset.patients > MAX_PATIENTS:
            raise LimitError(
                f"the upload has more than {MAX_PATIENTS:,} patients: use /v1/jobs or `zcor score`"
            )
        histories = Histories.concatenate([shard.load() for shard in dataset.shards])
    invalid = histories.invalid
    return Records(
        patients=[to_record(histories, place) for place in range(len(histories)) if place not in invalid],
        invalid=[{"patient_id": histories.ids[place], "reason": invalid[place]} for place in sorted(invalid)],
        remarks=dataset.remarks,
    )
