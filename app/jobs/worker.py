"""The process that scores one job. Apart from the service and at lower priority, it cannot starve requests.

It reads the job's id and the settings from standard input, ends when that closes, and prints its outcome.
"""

import os
import shutil
import signal
import sys
import time
from contextlib import AbstractContextManager
from functools import partial
from itertools import accumulate, chain
from threading import Thread
from typing import Any

import orjson
from sqlalchemy import Engine

from zcor.app.api.drift import Tally
from zcor.app.database.audit import PAUSE_SECONDS, Entry, NewRow, append, next_position, rows_of
from zcor.app.database.engine import open_database
from zcor.app.database.jobs import Job, Jobs
from zcor.app.jobs.folder import JobFolder, Order
from zcor.app.jobs.shards import SavedShard
from zcor.app.logs import trace
from zcor.app.outages import DISK_FULL, is_database_away, is_disk_full
from zcor.app.settings import Settings
from zcor.models.errors import ZcorError
from zcor.models.parallel import map_shards, on_threads
from zcor.models.readers.dataset import Dataset, open_dataset
from zcor.models.readers.options import ReadOptions, parse_as_of
from zcor.models.records.histories import Histories
from zcor.models.risk.panel import kinds_read, score_panel
from zcor.models.risk.scorer import Scorer
from zcor.models.risk.scores import Scores
from zcor.models.store.artifact import Artifact

BYTES_PER_ROW = 8
"""Limits the rows of an upload, since a small Parquet file can hold billions of equal ones."""


def run_job(settings: Settings, database: Engine, job: Job) -> dict[str, Any]:
    """Score the shards that are not saved yet, and then audit them: a job that fails gives no answers."""
    jobs, folder = Jobs(database), JobFolder(settings, job.id)
    order = Order.model_validate_json(folder.order.read_bytes())
    scorers = [Scorer(Artifact.open(order.model))]

    def score(histories: Histories) -> Scores:
        return score_panel(scorers, histories, order.explain, order.risk_only).by_model[0]

    with _open_upload(order, folder, settings, kinds_read(scorers)) as staged:
        # A job that release 0.1.0 began goes on as it began.
        dataset = staged if order.accepted else staged.on_last_day()
        dataset.require_current()
        shards, total = [folder.shard(number) for number in range(len(dataset.shards))], Tally()
        missing = []
        for number, shard in enumerate(shards):
            if shard.patients():
                total.add(shard.load())
            else:
                missing.append(number)
        jobs.advance(job.id, patients=dataset.patients, patients_done=total.patients)
        scored = map_shards(score, [dataset.shards[number] for number in missing])
        for number, scores in zip(missing, scored, strict=True):
            shards[number].save(scores)
            total.add(scores)
            jobs.advance(job.id, patients_done=total.patients)
    if settings.audit:
        _audit(database, job, shards)
    remarks = [_without_paths(remark, folder) for remark in dataset.remarks]
    return {"summary": {"statuses": total.statuses, "remarks": remarks}, "tally": total}


def _open_upload(
    order: Order, folder: JobFolder, settings: Settings, kinds: set[str]
) -> AbstractContextManager[Dataset]:
    shutil.rmtree(folder.scratch, ignore_errors=True)
    folder.scratch.mkdir()
    options = ReadOptions(
        as_of=parse_as_of(order.as_of),
        date_order=order.date_order,
        scratch=folder.scratch,
        max_rows=settings.max_upload_bytes // BYTES_PER_ROW,
        today=order.accepted,
        kinds=kinds,
    )
    return open_dataset(str(folder.upload / order.data), options)


def _audit(database: Engine, job: Job, shards: list[SavedShard]) -> None:
    """Write the records that are not there yet, while the next shard's are made ready."""
    audited, firsts = next_position(database, job.id), accumulate(map(SavedShard.patients, shards), initial=0)

    def rows(shard: SavedShard, first: int) -> list[NewRow]:
        scores, done = shard.load(measures=False), max(0, audited - first)
        # Status, risk and notices. With the rest, a record would be ten times the size.
        table = scores.table(measures=False).drop("patient_id", "model")[done:]
        results = table.to_struct().struct.json_encode().to_list()
        who = (job.id, job.caller, "/v1/jobs", job.model, job.input_digest)
        return rows_of(Entry(*who, scores.ids[done:], results, first + done))

    for row in chain.from_iterable(
        on_threads(partial(rows, *pair) for pair in zip(shards, firsts, strict=False))
    ):
        with database.begin() as connection:
            append(connection, [row])
        time.sleep(PAUSE_SECONDS)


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
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # An interruption is no fault of the job: it goes on later.
    job_id, settings = orjson.loads(sys.stdin.buffer.readline())
    Thread(target=_end_with_service, daemon=True).start()
    sys.stdout.buffer.write(orjson.dumps(_outcome(job_id, Settings(**settings))))
    sys.stdout.flush()
    os._exit(0)  # Unloading the libraries would only keep the caller waiting.


if __name__ == "__main__":
    main()
