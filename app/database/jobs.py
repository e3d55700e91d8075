"""The jobs' rows. Every change of status is one guarded update, so a cancellation is never overwritten."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from sqlalchemy import ColumnElement, Engine, select
from sqlalchemy.exc import IntegrityError

from zcor.app.database.schema import jobs

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED = ("queued", "running")


@dataclass(frozen=True)
class Job:
    id: str
    caller: str
    idempotency_key: str | None
    input_digest: str
    model: str
    demo: bool
    created: datetime
    status: Status = "queued"
    finished: datetime | None = None
    patients: int | None = None
    patients_done: int = 0
    summary: str | None = None
    error: str | None = None


class Jobs:
    def __init__(self, database: Engine) -> None:
        self._database = database

    def add(self, job: Job) -> Job:
        """`job`, or the earlier one that has its idempotency key."""
        try:
            with self._database.begin() as connection:
                connection.execute(jobs.insert().values(asdict(job)))
        except IntegrityError:
            if (earlier := self.with_key(job.caller, job.idempotency_key)) is None:
                raise
            return earlier
        return job

    def get(self, id: str) -> Job | None:
        return next(iter(self._where(jobs.c.id == id)), None)

    def with_key(self, caller: str, key: str | None) -> Job | None:
        found = self._where(jobs.c.caller == caller, jobs.c.idempotency_key == key) if key else []
        return next(iter(found), None)

    def of(self, caller: str) -> list[Job]:
        return self._where(jobs.c.caller == caller)

    def unfinished(self) -> list[Job]:
        return self._where(jobs.c.status.in_(UNFINISHED))

    def finish_times(self) -> dict[str, datetime | None]:
        with self._database.connect() as connection:
            return {row.id: row.finished for row in connection.execute(select(jobs.c.id, jobs.c.finished))}

    def advance(self, id: str, **progress: int) -> None:
        self._update(id, status="running", **progress)

    def finish(self, id: str, status: Status, **outcome: str) -> None:
        self._update(id, status=status, finished=datetime.now(UTC), **outcome)

    def delete(self, id: str) -> None:
        self._delete(jobs.c.id == id)

    def delete_finished_before(self, cutoff: datetime) -> None:
        self._delete(jobs.c.finished < cutoff)

    def _where(self, *conditions: ColumnElement[bool]) -> list[Job]:
        with self._database.connect() as connection:
            rows = connection.execute(jobs.select().where(*conditions).order_by(jobs.c.created))
            return [Job(**row) for row in rows.mappings()]

    def _update(self, id: str, **values: Any) -> None:
        with self._database.begin() as connection:
            connection.execute(
                jobs.update().where(jobs.c.id == id, jobs.c.status.in_(UNFINISHED)).values(values)
            )

    def _delete(self, condition: ColumnElement[bool]) -> None:
        with self._database.begin() as connection:
            connection.execute(jobs.delete().where(condition))
