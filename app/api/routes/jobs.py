"""Batch jobs: upload, follow, fetch, cancel and delete."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from hashlib import sha256
from threading import Lock
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field
from typing_extensions import TypedDict

from zcor.app.api.bodies import stream_body
from zcor.app.api.dependencies import Call, KeyedCall, RiskModel
from zcor.app.api.problems import Problem
from zcor.app.api.schemas import EXAMPLE_PATIENT, errors, json_body
from zcor.app.database.jobs import Job, Jobs, Status
from zcor.app.jobs.downloads import MEDIA_TYPES, Format, download
from zcor.app.jobs.folder import JobFolder, Order, try_lock
from zcor.app.jobs.uploads import FORM, REQUIRED_TABLES, TABLES, Upload
from zcor.models.files import atomically
from zcor.models.readers.options import DateOrder, parse_as_of
from zcor.models.records.requests import PatientRecord

router = APIRouter(tags=["jobs"])

SILENCE_SECONDS = 300
"""A stalled upload must not keep its files for ever."""

MAX_UPLOADS = 32
"""Of one caller, to one worker, at once."""

_uploads: Counter[str] = Counter()
_queue_lock = Lock()
_LATER = {"Retry-After": "30"}


class JobState(TypedDict):
    id: str
    status: Status
    model: str
    demo: Annotated[bool, Field(description="The model was trained on simulated patients.")]
    created: datetime
    finished: datetime | None
    expires: Annotated[datetime | None, Field(description="When the job and its results are deleted.")]
    patients: Annotated[int | None, Field(description="Known once the upload has been read.")]
    patients_done: int
    statuses: Annotated[dict[str, int], Field(description="How many patients got each status.")]
    remarks: Annotated[list[str], Field(description="What was read, assumed and left out.")]
    error: str | None
    results: Annotated[str | None, Field(description="The path of the results.")]


def _upload_schema() -> dict[str, Any]:
    extra = json_body(list[PatientRecord], [EXAMPLE_PATIENT])
    table = {"type": "string", "format": "binary", "description": "A .csv, .csv.gz or .parquet file"}
    form = {"type": "object", "properties": dict.fromkeys(TABLES, table), "required": list(REQUIRED_TABLES)}
    extra["requestBody"]["content"] |= {
        MEDIA_TYPES["ndjson"]: {"schema": {**table, "description": "One patient a line"}},
        FORM: {"schema": form},
    }
    return extra


@router.post(
    "/v1/jobs",
    status_code=202,
    openapi_extra=_upload_schema(),
    responses=errors({408: "The upload stalled", 507: "The disk is full"}),
)
async def create_job(
    call: KeyedCall,
    model: RiskModel,
    response: Response,
    as_of: Annotated[str | None, Query(description="A date or `last`, as for `zcor score`")] = None,
    date_order: Annotated[DateOrder | None, Query(description="How to read 01/02/2020")] = None,
    explain: Annotated[bool, Query(description="Add what drives each risk")] = False,
    risk_only: Annotated[bool, Query(description="Leave out the defects, entropies and bounds")] = False,
    idempotency_key: Annotated[str | None, Header(description="Sent again, it gives the same job")] = None,
) -> JobState:
    """Score an upload in the background. The `Location` header says where to follow it."""
    parse_as_of(as_of)
    key = sha256(idempotency_key.encode()).hexdigest() if idempotency_key else None
    service, artifact, caller = call.service, model.artifact, call.caller.name
    folder = JobFolder(service.settings, call.id)
    await asyncio.to_thread(_check_room, call, key)
    with _arriving(call, folder):
        data, content = await _receive(call, folder)
        order = Order(
            model=artifact.folder.resolve(),
            data=data,
            as_of=as_of,
            date_order=date_order,
            explain=explain,
            risk_only=risk_only,
            accepted=date.today(),
        )
        await asyncio.to_thread(_save, order, folder)
        digest = service.digest_key.copy()
        digest.update(orjson.dumps([content, sorted(call.request.query_params.items())]))
        demo, now = artifact.manifest.demo, datetime.now(UTC)
        new = Job(call.id, caller, key, digest.hexdigest(), artifact.reference, demo, now)
        job = await asyncio.to_thread(_enqueue, call, new)
    if job is not new:
        await asyncio.to_thread(folder.remove)
        if job.input_digest != new.input_digest:
            raise Problem(422, "this Idempotency-Key was used for another upload or other options")
    response.headers["Location"] = call.link(f"/v1/jobs/{job.id}")
    return _state(call, job)


def _check_room(call: Call, key: str | None) -> None:
    jobs, limit = Jobs(call.service.database), call.service.settings.max_queued_jobs
    if len(jobs.unfinished()) >= limit and not jobs.with_key(call.caller.name, key):
        raise Problem(429, f"{limit} jobs are unfinished: try again when one has ended", headers=_LATER)


def _enqueue(call: Call, job: Job) -> Job:
    with _queue_lock:
        _check_room(call, job.idempotency_key)  # Other uploads may have ended meanwhile.
        return Jobs(call.service.database).add(job)


@contextmanager
def _arriving(call: Call, folder: JobFolder) -> Iterator[None]:
    """Hold an upload's folder. It counts against its caller alone, so a stalled one keeps no one else out."""
    if _uploads[call.caller.name] >= MAX_UPLOADS:
        raise Problem(429, f"{MAX_UPLOADS} of your uploads are still arriving", headers=_LATER)
    _uploads[call.caller.name] += 1
    try:
        folder.upload.mkdir(parents=True)
        with try_lock(folder.path):
            yield
    except BaseException:
        folder.remove()
        raise
    finally:
        _uploads[call.caller.name] -= 1


async def _receive(call: Call, folder: JobFolder) -> tuple[str, str]:
    settings = call.service.settings
    upload = Upload(folder.upload, call.request.headers.get("content-type", ""), settings)
    pieces = stream_body(call.request, settings.max_upload_bytes)
    try:
        while (piece := await asyncio.wait_for(anext(pieces, None), SILENCE_SECONDS)) is not None:
            await asyncio.to_thread(upload.write, piece)
    except TimeoutError:
        raise Problem(408, f"nothing of the upload arrived for {SILENCE_SECONDS} seconds") from None
    return upload.data, await asyncio.to_thread(upload.finish)


def _save(order: Order, folder: JobFolder) -> None:
    with atomically(folder.order) as draft:
        draft.write_text(order.model_dump_json())


@router.get("/v1/jobs")
def list_jobs(call: KeyedCall) -> list[JobState]:
    """The caller's jobs, oldest first."""
    return [_state(call, job) for job in Jobs(call.service.database).of(call.caller.name)]


@router.get("/v1/jobs/{job_id}")
def read_job(call: KeyedCall, job_id: str) -> JobState:
    """A job's status and progress."""
    return _state(call, _own(call, job_id))


@router.get(
    "/v1/jobs/{job_id}/results",
    response_class=StreamingResponse,
    responses={
        200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}},
        **errors({409: "The job has not succeeded", 507: "The disk is full"}),
    },
)
def read_results(
    call: KeyedCall,
    job_id: str,
    format: Annotated[Format | None, Query(description="Default: by `Accept`, else NDJSON")] = None,
) -> StreamingResponse:
    """One row for each patient, in input order, as `zcor score` writes them."""
    if (job := _own(call, job_id)).status != "succeeded":
        raise Problem(409, f"the job has no results, as its status is {job.status}")
    accepted = call.request.headers.get("accept", "")
    format = format or next(
        (name for name, media_type in MEDIA_TYPES.items() if media_type in accepted), "ndjson"
    )
    headers = {"Content-Disposition": f'attachment; filename="{job.id}.{format}"'}
    if call.service.settings.audit:
        headers["X-Audit-Id"] = job.id
    content = download(JobFolder(call.service.settings, job.id), job.patients, format)
    return StreamingResponse(content, headers=headers, media_type=MEDIA_TYPES[format])


@router.post("/v1/jobs/{job_id}/cancel", responses=errors({409: "The job has already ended"}))
def cancel_job(call: KeyedCall, job_id: str) -> JobState:
    """Stop a job and delete its files."""
    Jobs(call.service.database).finish(_own(call, job_id).id, "cancelled")
    if (job := _own(call, job_id)).status != "cancelled":
        raise Problem(409, f"the job has already {job.status}")
    JobFolder(call.service.settings, job.id).remove()
    return _state(call, job)


@router.delete("/v1/jobs/{job_id}", status_code=204)
def delete_job(call: KeyedCall, job_id: str) -> None:
    """Delete a job and its results, stopping it first. Its audit records stay."""
    Jobs(call.service.database).delete(_own(call, job_id).id)
    JobFolder(call.service.settings, job_id).remove()


def _own(call: Call, job_id: str) -> Job:
    job = Jobs(call.service.database).get(job_id) if re.fullmatch("[0-9a-f]{32}", job_id) else None
    if job is None or job.caller != call.caller.name:
        raise Problem(404, "there is no such job")
    return job


def _state(call: Call, job: Job) -> JobState:
    summary = orjson.loads(job.summary or "{}")
    return {
        "id": job.id,
        "status": job.status,
        "model": job.model,
        "demo": job.demo,
        "created": job.created,
        "finished": job.finished,
        "expires": job.finished and job.finished + timedelta(hours=call.service.settings.job_retention_hours),
        "patients": job.patients,
        "patients_done": job.patients_done,
        "statuses": summary.get("statuses", {}),
        "remarks": summary.get("remarks", []),
        "error": job.error,
        "results": call.link(f"/v1/jobs/{job.id}/results") if job.status == "succeeded" else None,
    }
