"""Patients' records, from a path, a database or data frames. `zcor --help` imports this, so it is light."""

import os
import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

from zcor.models.errors import InputError
from zcor.models.readers.options import DateOrder, Order, ReadOptions, parse_as_of, parse_names

if TYPE_CHECKING:
    from zcor.models.readers.dataset import Dataset

AsOf = date | str | None
"""A date, its ISO text, or `last` for each patient's last diagnosis."""


class Data:
    """What `read` returns. Its staged copy is removed by `close`, with the object, or when Python exits."""

    def __init__(self, source: str | Mapping[str, Any], options: ReadOptions) -> None:
        self._source, self._options = source, options
        self._held: Dataset | None = None
        self._staging = ExitStack()
        self._closed = False
        weakref.finalize(self, self._staging.close)

    def __len__(self) -> int:
        """The number of patients."""
        return self._hold().patients

    @property
    def remarks(self) -> list[str]:
        """What was read, assumed and left out."""
        return list(self._hold().remarks)

    @property
    def simulated(self) -> bool:
        return self._hold().simulated

    @property
    def path(self) -> Path | None:
        """Where it was read from, unless that was frames."""
        return Path(self._source) if isinstance(self._source, str) else None

    @property
    def labels(self) -> Path | None:
        """The MEDS labels whose prediction times are scored."""
        return self._options.labels

    @property
    def kept(self) -> tuple[str, ...]:
        """The attributes that are carried to the results."""
        return self._options.keep

    def keeping(self, names: str | Iterable[str] | None) -> "Data":
        """The same data with these attributes too. If any is new, the source is read again."""
        keep = parse_names((*self.kept, *parse_names(names)))
        return self if keep == self.kept else Data(self._source, replace(self._options, keep=keep))

    @property
    def date_order(self) -> Order:
        return self._options.date_order

    def __repr__(self) -> str:
        if self._held is None:
            return f"<zcor.Data, {'closed' if self._closed else 'not yet read'}>"
        return f"<zcor.Data of {len(self):,} {'simulated ' * self.simulated}patients>"

    def close(self) -> None:
        self._held, self._closed = None, True
        self._staging.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def open(
        self,
        as_of: AsOf = None,
        *,
        quiet: bool = False,
        training: bool = False,
        uses_as_of: bool = True,
        kinds: Collection[str] | None = None,
        cluster: str | None = None,
    ) -> AbstractContextManager["Dataset"]:
        """The shards. Data that `read` has not staged already is staged for the length of the block."""
        if self._closed:
            raise InputError("the data has been closed: read it again")
        day = _day(as_of)
        if self._held is None or (training and self._holds_out()):
            options = replace(self._options, as_of=day or self._options.as_of, training=training, kinds=kinds)
            options = replace(options, uses_as_of=uses_as_of, cluster=cluster or options.cluster)
            return _staged(self._source, options, quiet)
        if day is not None and self.labels:
            raise InputError("the labels give each prediction's time, so as_of cannot be given too")
        return nullcontext(self._held if day is None else self._held.at(day))

    def _holds_out(self) -> bool:
        from zcor.models.readers.meds import held_out_subjects

        return self.path is not None and bool(held_out_subjects(self.path))

    def _hold(self) -> "Dataset":
        if self._held is None:
            self._held = self._staging.enter_context(self.open())
        return self._held


def read(
    data: str | Path | None = None,
    /,
    *,
    as_of: AsOf = None,
    date_order: DateOrder | None = None,
    column_map: str | Path | None = None,
    snomed_map: str | Path | None = None,
    scratch: str | Path | None = None,
    labels: str | Path | None = None,
    keep: str | Iterable[str] | None = None,
    cluster: str | None = None,
    **tables: Any,
) -> Data:
    """Read and check a path or database URL, or else Polars or pandas frames given by table name.

    The options are those of `zcor check`. What was assumed or left out is logged, and kept as `.remarks`.
    """
    from zcor.app.library.frames import as_polars

    if (data is None) == (not tables):
        raise InputError("give either a path, or frames by table name, as in patients=..., diagnoses=...")
    source = {name: as_polars(name, frame) for name, frame in tables.items()} or _location(data)
    if date_order not in (None, *get_args(DateOrder)):
        raise InputError(f"date_order must be one of {', '.join(get_args(DateOrder))}")
    columns, snomed, staging = (Path(path) if path else None for path in (column_map, snomed_map, scratch))
    options = ReadOptions(_day(as_of), date_order, columns, snomed, staging, keep=parse_names(keep))
    opened = Data(source, replace(options, labels=Path(labels) if labels else None, cluster=cluster))
    opened._hold()
    return opened


def as_data(data: Data | str | Path) -> Data:
    return data if isinstance(data, Data) else Data(_location(data), ReadOptions())


@contextmanager
def _staged(source: str | Mapping[str, Any], options: ReadOptions, quiet: bool) -> Iterator["Dataset"]:
    from zcor.app.console import log, progress_bar
    from zcor.models.readers.dataset import open_dataset

    if options.scratch is None and (scratch := os.environ.get("ZCOR_SCRATCH")):
        options = replace(options, scratch=Path(scratch))
    with open_dataset(source, options, progress_bar) as dataset:
        for remark in () if quiet else dataset.remarks:
            log.warning(remark)
        yield dataset


def _location(data: object) -> str:
    if not isinstance(data, str | Path):
        raise InputError(
            f"data must be a path, not a {type(data).__name__}; "
            "read frames with zcor.read(patients=..., diagnoses=...)"
        )
    return str(data)


def _day(as_of: AsOf) -> date | Literal["last"] | None:
    if isinstance(as_of, datetime):
        as_of = as_of.date()
    return parse_as_of(None if as_of is None else str(as_of))
