"""A job's files: its upload until it ends, and its scored shards until it is deleted."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from pydantic import BaseModel

from zcor.app.jobs.shards import SavedShard
from zcor.app.settings import Settings
from zcor.models.readers.options import DateOrder

RECORDS_PREFIX = "records-"
"""Starts the name of a folder in which `/v1/records` reads an upload."""


class Order(BaseModel):
    """What to score, and how."""

    model: Path
    data: str
    """The file within the upload, or "" for the folder as a whole."""
    as_of: str | None
    date_order: DateOrder | None
    explain: bool = False
    risk_only: bool = False
    accepted: date | None = None
    """The job's today, however late it runs. Release 0.1.0 kept none, and used the data's last date."""


def jobs_root(settings: Settings) -> Path:
    return settings.state.resolve() / "jobs"


@contextmanager
def try_lock(folder: Path) -> Iterator[int | None]:
    """The descriptor that holds the lock, or None. The system lets go however a process dies."""
    descriptor = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = True
        except BlockingIOError:
            held = False
        yield descriptor if held else None
    finally:
        os.close(descriptor)


class JobFolder:
    def __init__(self, settings: Settings, job_id: str) -> None:
        self.path = jobs_root(settings) / job_id
        self.order = self.path / "order.json"
        self.upload = self.path / "upload"
        self.scratch = self.path / "scratch"
        self._shards = self.path / "shards"

    def shard(self, number: int) -> SavedShard:
        return SavedShard(self._shards / f"{number:06}.npz")

    def shards(self) -> list[SavedShard]:
        return [SavedShard(path) for path in sorted(self._shards.glob("[0-9]*.npz"))]

    def remove_inputs(self) -> None:
        for folder in (self.upload, self.scratch):
            shutil.rmtree(folder, ignore_errors=True)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
