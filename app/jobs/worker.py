"""The process that scores one job. Apart from the service and at lower priority, it cannot starve requests.

It reads the job's id and the settings from standard input, ends when that closes, and prints its outcome.
"""

import os
import shutil
import sys
import time
from threading import Thread
from typing import Any

import orjson
from sqlalchemy import Engine

from zcor.app.api.drift import Tally
from zcor.app.database.audit import ROWS_PER_TRANSACTION, Entry, append, next_position
from zcor.app.database.engine import open_database
from zcor.app.database.jobs import Job, Jobs
from zcor.app.jobs.folder import JobFolder, Order, load_shard
from zcor.app.logs import trace
from zcor.app.outages import DISK_FULL, is_database_away, is_disk_full
from zcor.app.settings import Settings
from zcor.models.errors import ZcorError
from zcor.models.parallel import map_shards
from zcor.models.readers.dataset import open_dataset
from zcor.models.readers.options import ReadOptions, parse_as_of
from zcor.models.records.histories import Histories
from zcor.models.risk.scorer import Scorer
from zcor.models.risk.scores import Scores
from zcor.models.store.artifact import Artifact

BYTES_PER_ROW = 8
"""Limits the rows of an upload, since a small Parquet file can hold billions of equal ones."""

PAUSE_SECONDS = 0.002
"""Between audit commits, so that a request which waits for SQLite's one writer gets its turn."""


def run_job(settings: Settings, database: Engine, job: Job) -> dict[str, Any]:
    """Score what is left. A shard is saved only after its audit records, and neither is written twice."""
    jobs, folder = Jobs(database), JobFolder(settings, job.id)
    order = Order.model_validate_json(folder.order.read_bytes())
    scorer = Scorer(Artifact.open(order.model))

    def score(histories: Histories) -> tuple[Scores, list[str]]:
        scores = scorer.score(histories)
        return scores, _audited_results(scores) if settings.audit else []

    shutil.rmtree(folder.scratch, ignore_errors=True)
    folder.scratch.mkdir()
    options = ReadOptions(
        as_of=parse_as_of(order.as_of),
        date_order=order.date_order,
        scratch=folder.scratch,
        max_rows=settings.max_upload_bytes // BYTES_PER_ROW,
    )
    with open_dataset(str(folder.upload / order.data), options) as dataset:
        saved, total = folder.shards(), Tally()
        for path in saved:
            total.add(load_shard(path))
        audited = next_position(database, job.id)
        jobs.advance(job.id, patients=dataset.patients, patients_done=total.patients)
        for number, (scores, results) in enumerate(
            map_shards(score, dataset.shards[len(saved) :]), len(saved)
        ):
            for start in range(max(0, audited - total.patients), len(results), ROWS_PER_TRANSACTION):
                step = slice(start, start + ROWS_PER_TRANSACTION)
                who = (job.id, job.caller, "/v1/jobs", job.model, job.input_digest)
                with database.begin() as connection:
                    append(connection, [Entry(*who, scores.ids[step], results[step], total.patients + start)])
                time.sleep(PAUSE_SECONDS)
            folder.save_shard(number, scores)
            total.add(scores)
            jobs.advance(job.id, patients_done=total.patients)
    remarks = [_without_paths(remark, folder) for remark in dataset.remarks]
    return {"summary": {"statuses": total.statuses, "remarks": remarks}, "tally": total}


def _audited_results(scores: Scores) -> list[str]:
    """Status, risk and notices. With the defects and entropies, a record would be ten times the size."""
    return scores.table(measures=False).drop("patient_id", "model").to_struct().struct.json_encode().to_list()


def _without_paths(message: str, folder: JobFolder) -> str:
    return message.replace(f"{folder.upload}{os.sep}", "").replace(str(folder.upload), "the upload")


def _outcome(job_id: str, settings: Settings) -> dict[str, Any]:
    try:
        database = open_database(settings)
        job = Jobs(database).get(job_id)
    except Exception as error:
        return {"retry": True, "trace": trace(error)}
    try:
        return run_job(settings, database, job) if job else {"retry": True}
    except ZcorError as error:
        return {"error": _without_paths(str(error), JobFolder(settings, job_id))}
    except BaseException as error:  # A panic in Polars is no Exception.
        if is_disk_full(error):
            return {"error": DISK_FULL}
        reason = "an unexpected error; the log has its trace"
        return {"retry": is_database_away(error), "error": reason, "trace": trace(error)}


def _end_with_service() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(1)


def main() -> None:
    job_id, settings = orjson.loads(sys.stdin.buffer.readline())
    Thread(target=_end_with_service, daemon=True).start()
    sys.stdout.buffer.write(orjson.dumps(_outcome(job_id, Settings(**settings))))
    sys.stdout.flush()
    os._exit(0)  # Unloading the libraries would only keep the caller waiting.


if __name__ == "__main__":
    main()
