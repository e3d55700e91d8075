"""Opening DATA, in any format, as shards of `Histories`."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache, partial
from typing import Any, Literal, cast

import numpy as np

from zcor.models.errors import InputError
from zcor.models.parallel import Shard
from zcor.models.progress import Progress, silent
from zcor.models.readers.detect import Source, read_rows
from zcor.models.readers.fhir.snomed import load_snomed_map
from zcor.models.readers.options import OrderEvidence, ReadOptions
from zcor.models.readers.staging.calendar import RECENT_DAYS, Calendar
from zcor.models.readers.staging.fingerprint import fingerprint
from zcor.models.readers.staging.layout import SHARD_PATIENTS
from zcor.models.readers.staging.passes import stage
from zcor.models.readers.staging.shard import StagedKind, StagedShard, Timing
from zcor.models.readers.staging.spill import Scratch, Spill
from zcor.models.readers.staging.stager import Stager
from zcor.models.readers.staging.totals import Totals
from zcor.models.readers.staging.vocabulary import Cells
from zcor.models.readers.tables.dates import guessed_right
from zcor.models.records.histories import Histories, to_date, to_day
from zcor.models.records.kinds import KINDS
from zcor.models.records.numbering import Numbering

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
    _fingerprint: Callable[[], str]
    remarks: list[str] = field(default_factory=list)
    """What was read, assumed and left out, in sentences for the user."""
    calendar: Calendar = field(default_factory=Calendar)
    with_as_of: int = 0
    """How many patients state their own as_of."""

    @property
    def fingerprint(self) -> str:
        """It takes a pass over the shards, which scoring is spared."""
        return self._fingerprint()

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
            digest.hexdigest,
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
        scratch = Scratch(options.scratch)
        try:
            dataset = _stage(data, options, progress, Spill(scratch))
            if guessed_right(evidence):
                yield dataset
                return
        finally:
            scratch.remove()


def _stage(data: Source, options: ReadOptions, progress: Progress, spill: Spill) -> Dataset:
    totals = Totals(options.max_rows)
    cells = Cells(load_snomed_map(options.snomed_map) if options.snomed_map else {})
    stager, remarks, calendar = Stager(spill, totals, cells, Numbering()), totals.remarks, totals.calendar
    format_name, batches = read_rows(data, options, remarks)
    stage(batches, stager, options, progress, f"Reading the {format_name}")
    if not len(stager.patients):
        raise InputError(f"there are no patients in the {format_name}")
    totals.check(len(stager.patients))

    first_day, last_day = calendar.span()
    as_of = to_day(options.as_of) if isinstance(options.as_of, date) else options.as_of
    today = options.today or date.today()
    timing = Timing(as_of, to_day(today), shifted=calendar.present() > to_day(date.today()))
    if as_of is None and options.uses_as_of and stager.with_as_of < len(stager.patients):
        default = "each patient's last diagnosis" if timing.shifted else f"today, {today}"
        remarks.note(f"Where the data gives no as_of, it is {default}.")
    remarks.count(
        "Diagnoses dated in the future or long after all others",
        calendar.events_after(last_day),
    )
    kinds = [kind for kind in KINDS if kind in totals.names and options.needs(kind)]
    counts = "; ".join(f"{kind}: {totals.rows[kind]:,}" for kind in ("diagnoses", *kinds))
    summary = (
        f"Read the {format_name}, {to_date(first_day)} to {to_date(last_day)}. "
        f"Patients: {len(stager.patients):,}; {counts}."
    )

    for kind in kinds:
        spill.append(kind, json.dumps(list(totals.names[kind].items())).encode())
    spill.append("unread", json.dumps(list(totals.unread.items())).encode())
    spill.finish()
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
    every_name = [name for each in totals.names.values() for name in each.values()]
    lines = [summary, *remarks.lines()]
    return Dataset(
        shards,
        len(stager.patients),
        last_day,
        stager.simulated,
        cache(partial(fingerprint, stager.ids_digest.hexdigest(), every_name, shards, options.cluster)),
        lines,
        calendar,
        stager.with_as_of,
    )
