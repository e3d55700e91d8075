"""Writing scored shards as CSV, Parquet or NDJSON, a shard at a time."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple, Protocol
from uuid import uuid4

import orjson

from zcor.models.errors import InputError
from zcor.models.files import atomically

if TYPE_CHECKING:
    import polars as pl


class Scored(Protocol):
    """A shard, scored by one model or by several."""

    def answers(self) -> Sequence[Mapping[str, Any]]: ...

    def table(self) -> "pl.DataFrame": ...


Encode = Callable[[Scored], Any]


class Text(NamedTuple):
    header: bytes
    rows: bytes


class Writer(NamedTuple):
    encode: Encode
    """As much of the work as can be done where the shard is scored."""
    write: Callable[[Iterator[Any], IO[bytes]], None]
    """Of what `encode` gave for each shard."""

    def save(self, encoded: Iterable[Any], path: Path) -> None:
        """The file appears only when it is complete."""
        with atomically(path) as draft, draft.open("wb") as file:
            self.write(iter(encoded), file)

    def save_parts(self, map_encode: Callable[[Encode], Iterable[Path]], path: Path) -> None:
        """A folder with a file for each shard, written wherever `map_encode` scores that shard."""
        with atomically(path) as draft:
            draft.mkdir()
            for number, part in enumerate(map_encode(partial(self._write_part, draft.parent))):
                part.rename(draft / f"part-{number:06}{path.suffix}")

    def _write_part(self, folder: Path, scores: Scored) -> Path:
        if not folder.is_dir():
            raise InputError("with --parts and --cluster, --output must be storage that every worker shares")
        with (part := folder / uuid4().hex).open("xb") as file:  # A task that is run again gets its own.
            self.write(iter([self.encode(scores)]), file)
        return part


def writer_for(path: Path) -> Writer:
    """The format follows the file's ending."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path.name}: the output must end in .csv, .parquet or .ndjson")
    return _WRITERS[path.suffix.lower()]


def refuse_to_overwrite(data: Path, output: Path) -> None:
    """Of the files in DATA, only earlier results may be replaced."""
    if not (data.exists() and output.is_file()):
        return
    inside = output.parent.resolve().is_relative_to(data.resolve())
    if output.samefile(data) or (inside and not {"model", "demo"} <= _field_names(output)):
        raise InputError("--output would overwrite DATA: choose another file")


def _field_names(path: Path) -> set[str]:
    if writer_for(path) is not _WRITERS[".parquet"]:
        with path.open(errors="replace") as file:
            return set(re.findall(r"\w+", file.readline(4096)))
    import polars as pl

    try:
        return {*pl.read_parquet_schema(path), *pl.read_parquet_metadata(path)}
    except pl.exceptions.PolarsError:
        return set()


def meds_writer(path: Path, horizon: int, horizons: tuple[int, ...], labels: Path | None = None) -> Writer:
    from zcor.models.readers.meds import predictions, read_labels

    if writer_for(path) is not _WRITERS[".parquet"]:
        raise InputError(f"{path.name}: MEDS predictions are Parquet, so the output must end in .parquet")
    if horizon not in horizons:
        raise InputError(f"--meds takes one of the model's horizons: {', '.join(map(str, horizons))}")
    asked = read_labels(labels) if labels else None

    def predicted(tables: Iterable["pl.DataFrame"]) -> Iterator["pl.DataFrame"]:
        first = 0
        for table in tables:
            yield predictions(table, horizon, None if asked is None else asked.slice(first, len(table)))
            first += len(table)

    def write(tables: Iterator["pl.DataFrame"], file: IO[bytes]) -> None:
        # The schema allows no other columns, so the model is named in the file's metadata.
        first = next(tables)
        row = first.row(0, named=True)
        model = {"model": row["model"], "demo": orjson.dumps(row["demo"]).decode()}
        _write_tables(predicted(chain([first], tables)), file, model)

    return Writer(as_table, write)


def as_table(scores: Scored) -> "pl.DataFrame":
    return scores.table()


def as_ndjson(scores: Scored) -> Text:
    return Text(
        b"", b"".join(orjson.dumps(answer, option=orjson.OPT_APPEND_NEWLINE) for answer in scores.answers())
    )


def as_csv(scores: Scored) -> Text:
    from zcor.models.readers.tables.safe_csv import write_csv

    table, header, rows = scores.table(), io.BytesIO(), io.BytesIO()
    write_csv(table.clear(), header)
    write_csv(table, rows, include_header=False)
    return Text(header.getvalue(), rows.getvalue())


def joined(texts: Iterable[Text]) -> Iterator[bytes]:
    for place, text in enumerate(texts):
        yield from (text.rows,) if place else text


def _write_texts(texts: Iterator[Text], file: IO[bytes]) -> None:
    file.writelines(joined(texts))


def _write_tables(
    tables: Iterator["pl.DataFrame"], file: IO[bytes], metadata: dict[str, str] | None = None
) -> None:
    from polars.io.plugins import register_io_source

    first = next(tables)
    source = register_io_source(lambda *_: chain([first], tables), schema=first.schema)
    source.sink_parquet(file, compression="lz4", row_group_size=16_384, metadata=metadata)


_WRITERS = {
    ".csv": Writer(as_csv, _write_texts),
    ".parquet": Writer(as_table, _write_tables),
    ".ndjson": Writer(as_ndjson, _write_texts),
}
