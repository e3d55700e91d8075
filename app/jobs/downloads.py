"""A job's results in any format, written from its saved shards as they are sent."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal

from zcor.app.api.problems import Problem
from zcor.app.jobs.folder import JobFolder
from zcor.app.jobs.shards import SavedShard
from zcor.app.settings import MEGABYTE
from zcor.models.parallel import map_tasks
from zcor.models.risk.panel import PanelScores
from zcor.models.risk.results import as_csv, as_ndjson, joined, writer_for

Format = Literal["ndjson", "csv", "parquet"]
MEDIA_TYPES: dict[Format, str] = {
    "ndjson": "application/x-ndjson",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
}


def download(folder: JobFolder, patients: int | None, format: Format) -> Iterator[bytes]:
    shards = folder.shards()
    if (found := sum(shard.patients() for shard in shards)) != patients:
        gone = "some of the job's results are" if found else "the job's results are"
        raise Problem(404, f"{gone} gone from the state folder: submit it again")
    return _parquet(folder, shards) if format == "parquet" else _text(shards, format)


def _text(shards: list[SavedShard], format: Format) -> Iterator[bytes]:
    for text in joined(map(as_csv if format == "csv" else as_ndjson, map(_loaded, shards))):
        for start in range(0, len(text), MEGABYTE):
            yield text[start : start + MEGABYTE]


def _loaded(shard: SavedShard) -> PanelScores:
    return PanelScores([shard.load()])


def _parquet(folder: JobFolder, shards: list[SavedShard]) -> Iterator[bytes]:
    """Written whole before the answer starts, to a file with no name, so that none can be left half done."""
    file = TemporaryFile(dir=folder.path)  # noqa: SIM115
    try:
        encode, write = writer_for(Path("results.parquet"))
        write(map_tasks(lambda shard: encode(_loaded(shard)), shards), file)
        file.seek(0)
    except BaseException:
        file.close()
        raise

    def pieces() -> Iterator[bytes]:
        with file:
            while piece := file.read(MEGABYTE):
                yield piece

    return pieces()
