"""Writing scored shards to one CSV, Parquet or NDJSON file, a shard at a time."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Protocol

import orjson

from zcor.models.errors import InputError
from zcor.models.files import atomically
from zcor.models.risk.scores import RiskAnswer

if TYPE_CHECKING:
    import polars as pl


class Scored(Protocol):
    """A shard, scored by one model or by several."""

    def answers(self) -> list[RiskAnswer]: ...

    def table(self) -> "pl.DataFrame": ...


Writer = Callable[[Iterator[Scored], IO[bytes]], None]


def write_results(shards: Iterable[Scored], path: Path, write: Writer | None = None) -> None:
    """The format follows the file's ending. The file appears only when it is complete."""
    write = write or writer_for(path)
    with atomically(path) as draft, draft.open("wb") as file:
        write(iter(shards), file)


def writer_for(path: Path) -> Writer:
    writers = {".csv": _csv, ".parquet": _parquet, ".ndjson": _ndjson}
    if path.suffix.lower() not in writers:
        raise InputError(f"{path.name}: the output must end in .csv, .parquet or .ndjson")
    return writers[path.suffix.lower()]


def refuse_to_overwrite(data: Path, output: Path) -> None:
    """Of the files in DATA, only earlier results may be replaced."""
    if not (data.exists() and output.is_file()):
        return
    inside = output.parent.resolve().is_relative_to(data.resolve())
    if output.samefile(data) or (inside and not {"model", "demo"} <= _field_names(output)):
        raise InputError("--output would overwrite DATA: choose another file")


def _field_names(path: Path) -> set[str]:
    if writer_for(path) is not _parquet:
        with path.open(errors="replace") as file:
            return set(re.findall(r"\w+", file.readline(4096)))
    import polars as pl

    try:
        return {*pl.read_parquet_schema(path), *pl.read_parquet_metadata(path)}
    except pl.exceptions.PolarsError:
        return set()


def meds_writer(path: Path, horizon: int, horizons: tuple[int, ...], labels: Path | None = None) -> Writer:
    from zcor.models.readers.meds import predictions, read_labels

    if writer_for(path) is not _parquet:
        raise InputError(f"{path.name}: MEDS predictions are Parquet, so the output must end in .parquet")
    if horizon not in horizons:
        raise InputError(f"--meds takes one of the model's horizons: {', '.join(map(str, horizons))}")
    asked = read_labels(labels) if labels else None

    def tables(shards: Iterable[Scored]) -> Iterator["pl.DataFrame"]:
        first = 0
        for table in (scores.table() for scores in shards):
            yield predictions(table, horizon, None if asked is None else asked.slice(first, len(table)))
            first += len(table)

    def write(shards: Iterator[Scored], file: IO[bytes]) -> None:
        # The schema allows no other columns, so the model is named in the file's metadata.
        first = next(shards)
        row = first.table().row(0, named=True)
        model = {"model": row["model"], "demo": orjson.dumps(row["demo"]).decode()}
        _write_tables(tables(chain([first], shards)), file, model)

    return write


def _ndjson(shards: Iterator[Scored], file: IO[bytes]) -> None:
    for scores in shards:
        file.writelines(orjson.dumps(answer, option=orjson.OPT_APPEND_NEWLINE) for answer in scores.answers())


def _csv(shards: Iterator[Scored], file: IO[bytes]) -> None:
    from zcor.models.readers.tables.safe_csv import write_csv

    for place, scores in enumerate(shards):
        write_csv(scores.table(), file, include_header=place == 0)


def _parquet(shards: Iterator[Scored], file: IO[bytes]) -> None:
    _write_tables((scores.table() for scores in shards), file)


def _write_tables(
    tables: Iterator["pl.DataFrame"], file: IO[bytes], metadata: dict[str, str] | None = None
) -> None:
    from polars.io.plugins import register_io_source

    first = next(tables)
    source = register_io_source(lambda *_: chain([first], tables), schema=first.schema)
    source.sink_parquet(file, compression="lz4", row_group_size=16_384, metadata=metadata)
