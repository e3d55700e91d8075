"""Starting jobs, one at a time among all workers, and clearing away their files."""

import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import orjson
from pydantic import SecretStr
from sqlalchemy.exc import SQLAlchemyError

from zcor.app.api.drift import Tally
from zcor.app.api.service import Service
from zcor.app.database.audit import PAUSE_SECONDS, withdraw_step
from zcor.app.database.jobs import UNFINISHED, Job, Jobs
from zcor.app.jobs.folder import RECORDS_PREFIX, JobFolder, jobs_root, try_lock
from zcor.app.logs import log

POLL_SECONDS = 0.1
SWEEP_SECONDS = 2
NICENESS = 10
MAX_CRASHES = 3
"""In a row without progress. A job that always runs out of memory must not block the queue for ever."""

ORPHAN_SECONDS = 2
"""An upload's folder has no row yet. It is locked, but only from just after it is made."""


class Dispatcher:
    def __init__(self, service: Service) -> None:
        self._service, self._settings = service, service.settings
        self._jobs = Jobs(service.database)
        self._root = jobs_root(service.settings)
        self._root.mkdir(mode=0o700, exist_ok=True)
        self._crashes: Counter[tuple[str, int]] = Counter()
        service.repeat("jobs", POLL_SECONDS, self._run_next)
        service.repeat("job files", SWEEP_SECONDS, self._sweep)
        service.repeat("scratch files", SWEEP_SECONDS, self._sweep_scratch)

    def _run_next(self) -> None:
        if self._jobs.unfinished():
            with try_lock(self._root) as lock:
                if lock is not None and (waiting := self._jobs.unfinished()):
                    self._run(waiting[0], lock)

    def _run(self, job: Job, lock: int) -> None:
        folder = JobFolder(self._settings, job.id)
        self._service.state_folder.heartbeat()  # It raises if the job's files would be in another folder.
        self._jobs.advance(job.id)
        log("job started", job=job.id, model=job.model, patients_done=job.patients_done)
        lost = {
            "error": "the job's files are gone: every instance of the service needs the same state folder"
        }
        outcome: dict[str, Any] = self._supervise(job, lock) if folder.upload.exists() else lost
        if "trace" in outcome:
            log("job stopped by an error", "error", job=job.id, trace=outcome["trace"])
        if outcome.get("retry"):
            self._service.stopping.wait(1)
        elif "summary" in outcome:
            self._jobs.finish(job.id, "succeeded", summary=orjson.dumps(outcome["summary"]).decode())
            self._service.metrics.count_tally(job.model, Tally(**outcome["tally"]))
        elif "error" in outcome:
            folder.remove()  # First, since the row may need the room on a full disk.
            self._jobs.finish(job.id, "failed", error=outcome["error"])
            self._withdraw_records(job)
        if (status := self._tidy(job.id)) not in UNFINISHED:
            self._service.metrics.count_job(status)
            log("job ended", job=job.id, status=status)

    def _withdraw_records(self, job: Job) -> None:
        """A job that failed while it was being audited gave no answers."""
        more = True
        while more:
            with self._service.database.begin() as connection:
                more = withdraw_step(connection, job.id)
            time.sleep(PAUSE_SECONDS)

    def _supervise(self, job: Job, lock: int) -> dict[str, Any]:
        """The worker's outcome, or nothing if it was stopped. It shares the lock, in case we die first."""
        settings = {
            name: value.get_secret_value() if isinstance(value, SecretStr) else value
            for name, value in self._settings
        }
        with (
            subprocess.Popen(
                [sys.executable, "-P", "-m", "zcor.app.jobs.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # A library's dying words could quote the data.
                pass_fds=[lock],
                bufsize=0,
                process_group=0,  # Ctrl-C and a hang-up are for the service, which then stops the job.
            ) as worker,
            ThreadPoolExecutor(1) as reader,
        ):
            assert worker.stdin and worker.stdout
            output = reader.submit(worker.stdout.read)
            try:
                with suppress(ProcessLookupError, BrokenPipeError):  # Its death is dealt with below.
                    os.setpriority(os.PRIO_PROCESS, worker.pid, os.nice(0) + NICENESS)
                    worker.stdin.write(orjson.dumps([job.id, settings], default=str) + b"\n")
                while not wait([output], POLL_SECONDS).done:
                    if self._service.stopping.is_set() or self._is_withdrawn(job):
                        return {}
            finally:
                worker.kill()
        try:
            return dict(orjson.loads(output.result()))
        except orjson.JSONDecodeError:
            return self._crashed(job, worker.returncode)

    def _crashed(self, job: Job, status: int) -> dict[str, Any]:
        place = (job.id, len(JobFolder(self._settings, job.id).shards()))
        self._crashes[place] += 1
        log("job process died", "error", job=job.id, status=status)
        if self._crashes[place] < MAX_CRASHES:
            return {}
        return {"error": "the job's process keeps dying at the same place: it may need more memory"}

    def _is_withdrawn(self, job: Job) -> bool:
        with suppress(SQLAlchemyError):
            return (now := self._jobs.get(job.id)) is None or now.status not in UNFINISHED
        return False

    def _tidy(self, job_id: str) -> str:
        job, folder = self._jobs.get(job_id), JobFolder(self._settings, job_id)
        if job is None or job.status in ("failed", "cancelled"):
            folder.remove()
        elif job.status == "succeeded":
            folder.remove_inputs()
        return job.status if job else "deleted"

    def _sweep(self) -> None:
        """Expire results, and finish the tidying that a crash cut short."""
        cutoff = datetime.now(UTC) - timedelta(hours=self._settings.job_retention_hours)
        done = self._jobs.finish_times()
        if any(finished and finished < cutoff for finished in done.values()):
            self._jobs.delete_finished_before(cutoff)
            done = self._jobs.finish_times()
        for path in self._root.glob("*/"):
            if path.name not in done:
                if _is_abandoned(path):
                    self._tidy(path.name)
            elif done[path.name] and JobFolder(self._settings, path.name).upload.exists():
                self._tidy(path.name)

    def _sweep_scratch(self) -> None:
        """Remove what `/v1/records` was reading when its process was killed."""
        for path in filter(_is_abandoned, self._settings.state.glob(f"{RECORDS_PREFIX}*/")):
            shutil.rmtree(path, ignore_errors=True)


def _is_abandoned(folder: Path) -> bool:
    with suppress(FileNotFoundError, NotADirectoryError):
        if abs(time.time() - folder.stat().st_mtime) > ORPHAN_SECONDS:
            with try_lock(folder) as lock:
                return lock is not None
    return False
