"""A staged shard, and how its rows become `Histories`: merging each patient's facts and settling as_of."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zcor.models.compiled import Ints
from zcor.models.readers.staging.layout import EVENT, FACT, FACTS, NO_EVENT, VALUED, layout_of
from zcor.models.readers.staging.spill import Part
from zcor.models.records.assembly import EventRows, NamedRows, assemble
from zcor.models.records.histories import NO_DATE, Histories
from zcor.models.records.numbering import Numbering
from zcor.models.records.stand_ins import UNDATED, real_spans, stands_in

_OPEN_END = 2**30


class Timing(NamedTuple):
    as_of: int | Literal["last"] | None
    """The run's own, which overrides each patient's."""
    today: int
    shifted: bool
    """Whether the data's dates were moved into the future, so that today means nothing in it."""


class StagedKind(NamedTuple):
    rows: Part
    names: Part
    known_for_all: bool

    def named(self) -> dict[int, str]:
        return dict(json.loads(self.names.text()))


@dataclass(frozen=True, slots=True, repr=False)
class StagedShard:
    first_position: int
    ids: Part
    invalid: Part
    facts: Part
    diagnoses: Part
    others: Mapping[str, StagedKind]
    attributes: Part
    kept: Sequence[str]
    unread: Part
    timing: Timing
    simulated: bool

    def load(self) -> Histories:
        ids = [patient_id for line in self.ids.text().splitlines() for patient_id in json.loads(line)]
        invalid: dict[int, str] = dict(map(json.loads, reversed(self.invalid.text().splitlines())))
        facts, diagnoses = self.facts.array(FACT), self.diagnoses.array(EVENT)
        rows = self._rows(diagnoses, diagnoses["code"].copy())

        columns = np.full((len(FACTS), len(ids)), NO_DATE, np.int32)
        named = dict(zip(FACTS, columns, strict=True))
        owners = facts["patient"] - self.first_position
        for name in ("sex", "birth_date", "death_date", "as_of"):
            np.maximum.at(named[name], owners, facts[name])
            if name == "as_of" and self.timing.as_of is not None:
                continue
            for place in owners[(facts[name] > UNDATED) & (facts[name] != named[name][owners])].tolist():
                invalid.setdefault(place, f"the patient is listed more than once, with different {name}")
        dead = owners[facts["death_date"] == UNDATED]
        named["death_date"][dead[stands_in(named["death_date"][dead])]] = UNDATED
        as_of = self._settle_as_of(named["as_of"], named["birth_date"], rows)
        _choose_periods(facts, owners, as_of, named["observation_start"], named["observation_end"])

        others = {kind: self._named_rows(kind, len(ids)) for kind in self.others}
        others = {kind: each for kind, each in others.items() if each.known.any()}
        texts = dict(json.loads(self.unread.text()))
        unread = (
            {code: texts[code] for code in np.unique(rows.codes[rows.codes < 0]).tolist()} if texts else {}
        )
        today = self.timing.today
        histories = assemble(
            ids, columns, rows, others, unread, invalid, today, self.first_position, self.simulated
        )
        histories.attributes = self._attributes(len(ids))
        return histories

    def _rows(self, staged: NDArray[Any], codes: Ints) -> EventRows:
        return EventRows(staged["patient"] - self.first_position, staged["day"].copy(), codes)

    def _named_rows(self, kind: str, size: int) -> NamedRows:
        staged = self.others[kind]
        rows = staged.rows.array(layout_of(kind))
        known = np.full(size, staged.known_for_all)
        if not staged.known_for_all:
            known[rows["patient"] - self.first_position] = True
            rows = rows[rows["code"] != NO_EVENT]
        numbers, new_rows = Numbering().add(rows["code"].copy())
        names = staged.named() if len(rows) else {}
        return NamedRows(
            self._rows(rows, numbers.astype(np.int64)),
            rows["value"].copy() if rows.dtype == VALUED else None,
            [names[code] for code in rows["code"][new_rows].tolist()],
            known,
        )

    def _attributes(self, size: int) -> dict[str, list[str | None]]:
        """Of a patient who is listed more than once, the last that is filled."""
        attributes: dict[str, list[str | None]] = {name: [None] * size for name in self.kept}
        for places, columns in map(json.loads, self.attributes.text().splitlines()):
            for name, texts in columns.items():
                for place, text in zip(places, texts, strict=True):
                    attributes[name][place] = text or attributes[name][place]
        return attributes

    def _settle_as_of(self, as_of: Ints, births: Ints, diagnoses: EventRows) -> Ints:
        stated, today, shifted = self.timing
        as_of[stands_in(as_of)] = NO_DATE
        if isinstance(stated, int):
            as_of[:] = stated
        elif stated == "last" or shifted:
            last = real_spans(births, diagnoses.patients, diagnoses.days, today)[1]
            np.copyto(as_of, last, where=last != NO_DATE if stated else as_of == NO_DATE)
        as_of[as_of == NO_DATE] = today
        return as_of


def _choose_periods(facts: NDArray[Any], owners: Ints, as_of: Ints, starts: Ints, ends: Ints) -> None:
    """Join periods that touch, then keep the last that starts by as_of, or failing that the first."""
    stated = (facts["observation_start"] != NO_DATE) | (facts["observation_end"] != NO_DATE)
    owner, start, end = owners[stated], facts["observation_start"][stated], facts["observation_end"][stated]
    if not len(owner):
        return
    order = np.lexsort((end, start, owner))
    owner, start, end = owner[order], start[order], np.where(end == NO_DATE, _OPEN_END, end)[order]

    # Lifting each patient above the one before lets a single running maximum serve them all.
    lift = owner.astype(np.int64) << 32
    reach = np.maximum.accumulate(lift + end)
    opens = np.concatenate(([True], lift[1:] + start[1:] > reach[:-1] + 1))
    closes = np.roll(opens, -1)
    owner, start, end = owner[opens], start[opens], (reach - lift)[closes]

    eligible = (np.diff(owner, prepend=-1) != 0) | (start <= as_of[owner])
    owner, start, end = owner[eligible], start[eligible], end[eligible]
    last = np.diff(owner, append=-1) != 0
    starts[owner[last]] = start[last]
    ends[owner[last]] = np.where(end == _OPEN_END, NO_DATE, end)[last]
