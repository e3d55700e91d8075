"""A job's files: its upload until it ends, and its scored shards until it is deleted."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import orjson
from pydantic import BaseModel

from zcor.app.settings import Settings
from zcor.models.files import atomically
from zcor.models.predictability.profile import Profiles
from zcor.models.readers.options import DateOrder
from zcor.models.risk.eligibility import Checked
from zcor.models.risk.model import Risks
from zcor.models.risk.scores import Scores


class Order(BaseModel):
    """What to score, and how."""

    model: Path
    data: str
    """The file within the upload, or "" for the folder as a whole."""
    as_of: str | None
    date_order: DateOrder | None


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

    def shards(self) -> list[Path]:
        return sorted(self._shards.glob("[0-9]*.npz"))

    def save_shard(self, number: int, scores: Scores) -> None:
        """Keep the answers, not the diagnoses, in a form from which every output format can be written."""
        checked, figures, defects = scores.risks
        text = orjson.dumps([scores.model, scores.horizons, scores.ids, list(scores.notices.items())])
        with atomically(self._shards / f"{number:06}.npz") as draft:
            np.savez(
                draft,
                text=np.frombuffer(text, np.uint8),
                as_of=scores.as_of,
                checked=np.stack(checked),
                figures=figures,
                defects=defects.astype(np.float32),  # As they were computed, so nothing is lost.
                profiles=scores.profiles.values,
            )

    def remove_inputs(self) -> None:
        for folder in (self.upload, self.scratch):
            shutil.rmtree(folder, ignore_errors=True)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)


def load_shard(path: Path) -> Scores:
    with np.load(path) as saved:
        model, horizons, ids, notices = orjson.loads(saved["text"].tobytes())
        risks = Risks(Checked(*saved["checked"]), saved["figures"], saved["defects"].astype(float))
        profiles = Profiles(saved["profiles"])
        return Scores(model, tuple(horizons), ids, saved["as_of"], risks, profiles, dict(notices))
