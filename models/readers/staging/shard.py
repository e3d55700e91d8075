"""A staged shard, and how its rows become `Histories`: merging each patient's facts and settling as_of."""

import json
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zcor.models.compiled import Ints
from zcor.models.readers.staging.layout import EVENT, FACT, FACTS
from zcor.models.readers.staging.spill import Part, contents
from zcor.models.records.assembly import EventRows, assemble
from zcor.models.records.histories import NO_DATE, Histories

_OPEN_END = 2**30


class Timing(NamedTuple):
    as_of: int | Literal["last"] | None
    last_day: int
    present: int
    """Anything dated after this is a placeholder or an error."""


@dataclass(frozen=True, slots=True, repr=False)
class StagedShard:
    first_position: int
    ids: Part
    invalid: Part
    facts: Part
    diagnoses: Part
    prescriptions: Part
    drug_names: Part
    timing: Timing
    simulated: bool

    def load(self) -> Histories:
        ids = [patient_id for line in contents(self.ids).splitlines() for patient_id in json.loads(line)]
        invalid: dict[int, str] = dict(map(json.loads, reversed(contents(self.invalid).splitlines())))
        facts = np.frombuffer(contents(self.facts), FACT)
        diagnoses = np.frombuffer(contents(self.diagnoses), EVENT)
        prescriptions = np.frombuffer(contents(self.prescriptions), EVENT)

        columns = np.full((len(FACTS), len(ids)), NO_DATE, np.int32)
        named = dict(zip(FACTS, columns, strict=True))
        owners = facts["patient"] - self.first_position
        for name in ("sex", "birth_date", "death_date", "as_of"):
            np.maximum.at(named[name], owners, facts[name])
            if name == "as_of" and self.timing.as_of is not None:
                continue
            for place in owners[(facts[name] != NO_DATE) & (facts[name] != named[name][owners])].tolist():
                invalid.setdefault(place, f"the patient is listed more than once, with different {name}")
        as_of = self._settle_as_of(named["as_of"], diagnoses)
        _choose_periods(facts, owners, as_of, named["observation_start"], named["observation_end"])
        # An open end, such as 9999-12-31, must not count as follow-up.
        ends = named["observation_end"]
        latest = np.maximum(np.maximum(as_of, self.timing.last_day), named["observation_start"])
        np.minimum(ends, latest, out=ends)

        diagnoses, prescriptions = self._possible(diagnoses, as_of), self._possible(prescriptions, as_of)
        drugs, drug_places = np.unique(prescriptions["code"], return_inverse=True)
        names = json.loads(contents(self.drug_names)) if len(drugs) else []
        rows = EventRows(
            np.concatenate((diagnoses["patient"], prescriptions["patient"])) - self.first_position,
            np.concatenate((diagnoses["day"], prescriptions["day"])),
            np.concatenate((diagnoses["code"], drug_places)),
            len(diagnoses),
        )
        drug_names = [names[drug] for drug in drugs.tolist()]
        return assemble(ids, columns, rows, drug_names, invalid, self.first_position, self.simulated)

    def _settle_as_of(self, as_of: Ints, diagnoses: NDArray[Any]) -> Ints:
        if isinstance(self.timing.as_of, int):
            as_of[:] = self.timing.as_of
        elif self.timing.as_of == "last":
            last = np.full_like(as_of, NO_DATE)
            days = np.where(diagnoses["day"] > self.timing.present, NO_DATE, diagnoses["day"])
            np.maximum.at(last, diagnoses["patient"] - self.first_position, days)
            np.copyto(as_of, last, where=last != NO_DATE)
        as_of[as_of == NO_DATE] = self.timing.last_day
        return as_of

    def _possible(self, events: NDArray[Any], as_of: Ints) -> NDArray[Any]:
        """Without future dates, which training would take for follow-up. A future as_of may read them."""
        future = events["day"] > self.timing.present
        if not future.any():
            return events
        return events.compress(~future | (events["day"] <= as_of[events["patient"] - self.first_position]))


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
