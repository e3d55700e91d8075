"""The pass over the data: a reader's own rows are staged here, and its pieces on threads or a cluster."""

import os
import pickle
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from itertools import tee
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import polars as pl

from zcor.models.parallel import map_tasks, on_threads
from zcor.models.progress import Progress
from zcor.models.readers.options import Order, OrderEvidence, ReadOptions
from zcor.models.readers.pieces import Batch, Divisible, Reading
from zcor.models.readers.staging.spill import Scratch, Spill, Spilt
from zcor.models.readers.staging.stager import Stager
from zcor.models.readers.staging.totals import Totals
from zcor.models.readers.staging.vocabulary import Cells
from zcor.models.readers.tables.table import Table
from zcor.models.records.kinds import KINDS
from zcor.models.records.numbering import Numbering, hashed

FEW_BYTES = 1 << 20
"""Files this small are read sooner than threads are started."""
MAX_THREADS = 8
"""Each holds a piece's rows, and a container may see far more cores than it has memory for."""

Item = TypeVar("Item", bound=Batch)


def stage(
    batches: Iterator[Batch], stager: Stager, options: ReadOptions, progress: Progress, title: str
) -> None:
    with closing(_read_ahead(batches)) as ahead:
        for batch in progress(ahead, title):
            if isinstance(batch, Divisible):
                _stage_pieces(batch, stager, options)
            elif batch.kind not in KINDS or options.needs(batch.kind):
                stager.add(batch)


def _stage_pieces(divisible: Divisible, stager: Stager, options: ReadOptions) -> None:
    """What the pieces give is taken in their order, so no result depends on who read them, or when."""
    scratch, order = stager.spill.scratch, options.date_order
    tables = [each.table for each in divisible.readings]
    here = _Task(stager.patients, stager.cells, scratch, replace(options, date_order=deepcopy(order)))
    wholes, pieces = tee(
        (reading.table, _Piece(reading._replace(table=table), _stamp(table)))
        for reading in divisible.readings
        for table in reading.table.pieces(reading.dates)
    )
    results: Generator[_Staged | None]
    if options.cluster:
        results = map_tasks(here.for_workers(), (piece for _, piece in pieces), options.cluster)
    elif sum(table.file.stat().st_size for table in tables if table.file) < FEW_BYTES:
        results = (here(piece) for _, piece in pieces)
    else:
        results = on_threads((partial(here, piece) for _, piece in pieces), MAX_THREADS)
    with closing(results):
        for result, (whole, piece) in zip(results, wholes, strict=True):
            if result is None:
                stager.totals.remarks.note(
                    "Some files were read on this machine alone, since workers do not see DATA and "
                    "--scratch at the same paths, or have another version of Polars."
                )
            staged = result or here(piece)
            stager.totals.add(staged.totals)
            stager.spill.extend(staged.spilt)
            whole.absorb(staged.table)
            if isinstance(order, OrderEvidence) and isinstance(staged.order, OrderEvidence):
                order.add(staged.order)
    for table in tables:
        table.code_check.finish()


class _Piece(NamedTuple):
    reading: Reading
    stamp: tuple[int, ...] | None


class _Staged(NamedTuple):
    spilt: Spilt
    totals: Totals
    table: Table
    order: Order


@dataclass(repr=False)
class _Task:
    patients: Numbering
    cells: Cells
    scratch: Scratch
    options: ReadOptions

    def __call__(self, piece: _Piece) -> _Staged:
        (table, _, read), order = piece.reading, deepcopy(self.options.date_order)
        table = deepcopy(table)  # A task may be run again.
        stager = Stager(Spill(self.scratch), Totals(self.options.max_rows), self.cells, self.patients)
        with closing(_read_ahead(read(table, order, stager.totals.remarks))) as ahead:
            for rows in ahead:
                if self.scratch.is_gone():
                    raise FileNotFoundError("the scratch folder has been removed")
                if rows.kind not in KINDS or self.options.needs(rows.kind):
                    stager.add(rows)
        return _Staged(stager.spill.finish(), stager.totals, table, order)

    def for_workers(self) -> "_RemoteTask":
        """The numbering of the patients goes by file, as it would be too much for the scheduler."""
        path = self.scratch.folder() / f"patients-{len(self.patients)}"
        with path.open("wb") as file:
            pickle.dump(self.patients, file, pickle.HIGHEST_PROTOCOL)
        return _RemoteTask(path, self.cells.snomed, self.scratch, self.options)


@dataclass(repr=False)
class _RemoteTask:
    patients: Path
    snomed: Mapping[str, Sequence[str]]
    scratch: Scratch
    options: ReadOptions

    def __getstate__(self) -> dict[str, Any]:
        """One worker may fetch it from another, which has loaded `_task`."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __call__(self, piece: _Piece) -> _Staged | None:
        """None if this worker would not read what the coordinator would."""
        if not os.access(self.patients, os.R_OK) or _stamp(piece.reading.table) != piece.stamp:
            return None
        return self._task(piece)

    @cached_property
    def _task(self) -> _Task:
        with self.patients.open("rb") as file:
            return _Task(pickle.load(file), Cells(self.snomed), self.scratch, self.options)


def _stamp(table: Table) -> tuple[int, ...] | None:
    """What two machines must agree on: the file, and the hashes by which ids are matched."""
    if table.file is None or not os.access(table.file, os.R_OK):
        return None
    found = table.file.stat()
    return found.st_size, found.st_mtime_ns, *hashed(pl.Series(["id", "a longer id" * 4])).tolist()


def _read_ahead(batches: Iterator[Item]) -> Generator[Item]:
    """Read the next batch on another thread while this one is staged."""
    with ThreadPoolExecutor(1, "reader") as reader:
        try:
            upcoming = reader.submit(next, batches, None)
            while (batch := upcoming.result()) is not None:
                if isinstance(batch, Divisible):  # The reader must wait: it uses what its tables have seen.
                    yield batch
                    upcoming = reader.submit(next, batches, None)
                else:
                    upcoming = reader.submit(next, batches, None)
                    yield batch
        finally:
            if isinstance(batches, Generator):  # A database connection must be closed by its own thread.
                reader.submit(batches.close)
