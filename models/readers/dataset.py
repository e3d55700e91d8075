"""Opening DATA, in any format, as shards of `Histories`."""

import hashlib
import json
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Literal, cast

import numpy as np

from zcor.models.errors import InputError, LimitError
from zcor.models.parallel import Shard
from zcor.models.progress import Progress, silent
from zcor.models.readers.detect import Source, read_rows
from zcor.models.readers.fhir.snomed import load_snomed_map
from zcor.models.readers.options import OrderEvidence, ReadOptions
from zcor.models.readers.rows import Remarks, Rows
from zcor.models.readers.staging.calendar import RECENT_DAYS, Calendar
from zcor.models.readers.staging.layout import SHARD_PATIENTS
from zcor.models.readers.staging.shard import StagedKind, StagedShard, Timing
from zcor.models.readers.staging.spill import Spill
from zcor.models.readers.staging.stager import Stager
from zcor.models.readers.staging.vocabulary import Codes
from zcor.models.readers.tables.dates import guessed_right
from zcor.models.records.histories import Histories, to_date, to_day
from zcor.models.records.kinds import KINDS

__all__ = ["Dataset", "ReadOptions", "Shard", "open_dataset"]

DEFAULT_OPTIONS = ReadOptions()
COHORT_PATIENTS = 100
"""Fewer may all have stayed away from their doctors by chance."""


@dataclass(frozen=True, slots=True, repr=False)
class _Loaded:
    histories: Histories

    def load(self) -> Histories:
        return self.histories


@dataclass(frozen=True, slots=True, repr=False)
class Dataset:
    shards: Sequence[Shard]
    """Consecutive patients in input order. The same input always gives the same shards."""
    patients: int
    last_day: int
    simulated: bool
    fingerprint: str
    remarks: list[str] = field(default_factory=list)
    """What was read, assumed and left out, in sentences for the user."""
    calendar: Calendar = field(default_factory=Calendar)
    with_as_of: int = 0
    """How many patients state their own as_of."""

    def require_current(self) -> None:
        """Before scoring: a feed that has stopped must not pass for a healthy population."""
        if not isinstance(shard := self.shards[0], StagedShard) or shard.timing.as_of == "last":
            return
        stated, today, shifted = shard.timing
        patients = self.patients - (self.with_as_of if stated is None else 0)
        if stated is None and shifted and patients:
            raise InputError("most of the data's dates are in the future; give --as-of last, or a date")
        day = stated if isinstance(stated, int) else today
        if patients >= max(COHORT_PATIENTS, self.patients / 2) and self.calendar.is_silent(day):
            raise InputError(
                f"the data has all but no events in the {RECENT_DAYS} days up to {to_date(day)}, so its "
                f"patients would look healthier than they are. Its last date is {to_date(self.last_day)}: "
                "bring it up to date, or give --as-of with a date that it covers"
            )

    def at(self, as_of: date | Literal["last"]) -> "Dataset":
        """The same staged patients, with another `as_of`."""
        return self._retimed(as_of=to_day(as_of) if isinstance(as_of, date) else as_of)

    def on_last_day(self) -> "Dataset":
        """As if it were read on its own last date."""
        return self._retimed(today=self.last_day)

    def _retimed(self, **changes: Any) -> "Dataset":
        staged = cast(Sequence[StagedShard], self.shards)
        return replace(
            self, shards=[replace(each, timing=each.timing._replace(**changes)) for each in staged]
        )

    @staticmethod
    def of(parts: Sequence[Histories]) -> "Dataset":
        """Histories that are already in memory, one shard each."""
        calendar, digest = Calendar(), hashlib.sha256()
        for part in parts:
            calendar.add_events(part.diagnoses.days)
            calendar.add_observation_ends(part.patients.observation_end)
            others = [part.others[kind] for kind in sorted(part.others)]
            digest.update(json.dumps([part.ids, *(list(each.names) for each in others)]).encode())
            columns = [column for each in others for column in (*each.events, each.values, each.known)]
            for column in (*part.patients, *part.diagnoses, *columns):
                digest.update(np.ascontiguousarray(column).data)
        return Dataset(
            [_Loaded(part) for part in parts],
            sum(map(len, parts)),
            calendar.span()[1],
            any(part.simulated for part in parts),
            digest.hexdigest(),
        )


@contextmanager
def open_dataset(
    data: Source,
    options: ReadOptions = DEFAULT_OPTIONS,
    progress: Progress = silent,
) -> Iterator[Dataset]:
    """Read DATA once, checking it as a whole. The shards can be loaded until the block ends."""
    evidence = OrderEvidence()
    options = replace(options, date_order=options.date_order or evidence)
    while True:  # Twice, if the order of day and month was guessed wrong before the data showed it.
        spill = Spill(options.scratch)
        try:
            dataset = _stage(data, options, progress, spill)
            if guessed_right(evidence):
                yield dataset
                return
        finally:
            spill.remove()


def _stage(data: Source, options: ReadOptions, progress: Progress, spill: Spill) -> Dataset:
    remarks = Remarks()
    codes = Codes(remarks, load_snomed_map(options.snomed_map) if options.snomed_map else {})
    stager = Stager(spill, remarks, codes)
    format_name, batches = read_rows(data, options, remarks)
    with closing(_read_ahead(batches)) as ahead:
        for rows in progress(ahead, f"Reading the {format_name}"):
            if rows.kind not in KINDS or options.needs(rows.kind):
                stager.add(rows)
            if options.max_rows is not None and stager.rows.total() > options.max_rows:
                raise LimitError(f"the data has more than {options.max_rows:,} rows")
    if not len(stager.patients):
        raise InputError(f"there are no patients in the {format_name}")
    stager.finish()

    first_day, last_day = stager.calendar.span()
    as_of = to_day(options.as_of) if isinstance(options.as_of, date) else options.as_of
    today = options.today or date.today()
    timing = Timing(as_of, to_day(today), shifted=stager.calendar.present() > to_day(date.today()))
    if as_of is None and not options.training and stager.with_as_of < len(stager.patients):
        default = "each patient's last diagnosis" if timing.shifted else f"today, {today}"
        remarks.note(f"Where the data gives no as_of, it is {default}.")
    remarks.count(
        "Diagnoses dated in the future or long after all others",
        stager.calendar.events_after(last_day),
    )
    kinds = [kind for kind in KINDS if kind in stager.others and options.needs(kind)]
    counts = "; ".join(f"{kind}: {stager.rows[kind]:,}" for kind in ("diagnoses", *kinds))
    summary = (
        f"Read the {format_name}, {to_date(first_day)} to {to_date(last_day)}. "
        f"Patients: {len(stager.patients):,}; {counts}."
    )

    for kind in kinds:
        spill.append(kind, json.dumps(stager.others[kind].names).encode())
    spill.append("unread", json.dumps(list(codes.unread.items())).encode())
    names, unread = {kind: spill.part(kind) for kind in kinds}, spill.part("unread")
    shards = [
        StagedShard(
            first,
            spill.part(f"{shard}.ids"),
            spill.part(f"{shard}.invalid"),
            spill.part(f"{shard}.facts"),
            spill.part(f"{shard}.diagnoses"),
            {
                kind: StagedKind(spill.part(f"{shard}.{kind}"), names[kind], kind not in stager.stated)
                for kind in kinds
            },
            spill.part(f"{shard}.attributes"),
            options.keep,
            unread,
            timing,
            stager.simulated,
        )
        for shard, first in enumerate(range(0, len(stager.patients), SHARD_PATIENTS))
    ]
    lines = [summary, *remarks.lines()]
    return Dataset(
        shards,
        len(stager.patients),
        last_day,
        stager.simulated,
        stager.fingerprint(),
        lines,
        stager.calendar,
        stager.with_as_of,
    )


def _read_ahead(batches: Iterator[Rows]) -> Generator[Rows]:
    """Read the next batch on another thread while this one is staged."""
    with ThreadPoolExecutor(1, "reader") as reader:
        try:
            upcoming = reader.submit(next, batches, None)
            while (rows := upcoming.result()) is not None:
                upcoming = reader.submit(next, batches, None)
                yield rows
        finally:
            if isinstance(batches, Generator):  # A database connection must be closed by its own thread.
                reader.submit(batches.close)
