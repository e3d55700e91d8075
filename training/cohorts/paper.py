"""The paper's design: each case against controls who never get the diagnosis, one index date a patient.

A case's window ends the horizon and one day before the first target code. A control is followed for a year
beyond the horizon. Controls' index dates are drawn, and then weighted, to match the cases' calendar time and
prior observation, which would otherwise give the label away.
"""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.records.histories import Histories
from zcor.models.risk.eligibility import NEVER, Reason
from zcor.models.risk.study import horizon_days
from zcor.training.cohorts.cohort import Cohort, Consort, Rows, compact
from zcor.training.cohorts.follow_up import FollowUp, observed_since
from zcor.training.cohorts.sampling import Request, Tally, sampling_rates

MIN_RECORD_YEARS = 3
CALENDAR_YEARS = 130
PRIOR_OBSERVATION_DAYS = np.array([horizon_days(years) for years in (0.75, 1, 1.5, 2, 3, 5, 8, 12)])
CELLS = CALENDAR_YEARS * (len(PRIOR_OBSERVATION_DAYS) + 1)

SHORT_RECORD = f"Under {MIN_RECORD_YEARS} years of record"
NEITHER = "Diagnosed too early or late for the horizon, excluded, or not followed long enough"
UNMATCHED = "No match in calendar time and prior observation"


class _Dates(NamedTuple):
    patient: Ints
    day: Ints
    cell: Ints
    """Calendar year and prior observation."""


@dataclass
class Paper:
    request: Request
    first_day: int
    last_day: int

    def survey(self, follow_up: FollowUp) -> Tally:
        among = follow_up.split.within(self.request.part)
        cells = np.zeros((len(self.request.horizons), 2, CELLS))
        for h, years in enumerate(self.request.horizons):
            cases, controls = self._candidates(follow_up, years)
            cells[h, 0] = np.bincount(cases.cell, minlength=CELLS)
            cells[h, 1] = np.bincount(
                controls.cell, 1 / np.bincount(controls.patient)[controls.patient], CELLS
            )
        removed = Counter({SHORT_RECORD: int((among & ~_long_enough(follow_up)).sum())})
        return Tally(removed, patients=among.sum(), cells=cells)

    def sample(self, follow_up: FollowUp, tally: Tally) -> tuple[Histories, Rows]:
        horizons = len(self.request.horizons)
        rates = self._rates(tally)
        parts = []
        for h, years in enumerate(self.request.horizons):
            cases, controls = self._candidates(follow_up, years)
            case_cells, control_cells = tally["cells"][h]
            demand = case_cells[controls.cell] / control_cells[controls.cell]
            drawn = _draw_one_each(controls, demand, follow_up.split.phase)
            for dates, is_case, rate in ((cases, True, rates[h]), (drawn, False, rates[horizons + h])):
                kept = follow_up.split.draw[dates.patient] < rate
                weight = np.zeros((kept.sum(), horizons))
                weight[:, h] = 1 / max(rate, 1e-12)
                to_onset = np.full(len(weight), horizon_days(years) + 1 if is_case else NEVER)
                parts.append(
                    Rows.labelled(
                        dates.patient[kept], dates.day[kept], to_onset, is_case & (weight > 0), weight
                    )
                )
        return compact(follow_up.histories, Rows(*map(np.concatenate, zip(*parts, strict=True))))

    def cohort(self, histories: Histories, rows: Rows, tally: Tally) -> Cohort:
        cell = _cells(rows.index_date, observed_since(histories)[rows.patient])
        patients, consort = int(tally["patients"]), {}
        for h, years in enumerate(self.request.horizons):
            weight, case = rows.weight[:, h], rows.outcome[:, h]
            _match(weight, case, cell)
            case &= weight > 0
            candidates = round(tally["cells"][h].sum())
            cases = min(round(weight[case].sum()), candidates)
            controls = min(round(weight[~case].sum()), candidates - cases)
            neither = patients - tally.removed.total() - candidates
            removed = Counter({**tally.removed, NEITHER: neither, UNMATCHED: candidates - cases - controls})
            consort[years] = Consort(patients, removed, cases, controls, cases + controls)
        rows = rows.take(rows.weight.sum(axis=1) > 0)
        return Cohort("paper", self.request.horizons, histories, rows, consort, [], self.last_day)

    def _rates(self, tally: Tally) -> Floats:
        return sampling_rates(tally["cells"].sum(axis=2).round().T.ravel(), self.request.max_rows)

    def _candidates(self, follow_up: FollowUp, years: int) -> tuple[_Dates, _Dates]:
        """Each case's index date, and every date that a control could take."""
        among = follow_up.split.within(self.request.part) & _long_enough(follow_up)

        case = np.flatnonzero(among & (follow_up.onset != NEVER) & (follow_up.first_sign > follow_up.start))
        case_day = (follow_up.first_sign[case] - horizon_days(years) - 1).astype(np.int32)
        eligible = follow_up.eligibility.check(follow_up.histories, case, case_day).reason == Reason.NONE
        # No control can have a later index date, so a later one would mark a case.
        eligible &= (case_day + horizon_days(years + 1) <= self.last_day) & (case_day >= self.first_day)

        control, day, _ = follow_up.index_dates
        followed = day + horizon_days(years + 1) <= follow_up.end[control]
        free = among[control] & (follow_up.exclusion[control] > self.last_day) & followed

        def dates(patient: Ints, day: Ints) -> _Dates:
            return _Dates(patient, day, _cells(day, follow_up.start[patient]))

        return dates(case[eligible], case_day[eligible]), dates(control[free], day[free])


def _long_enough(follow_up: FollowUp) -> Bools:
    return follow_up.end - follow_up.start + 1 >= 365 * MIN_RECORD_YEARS


def _cells(day: Ints, start: Ints) -> Ints:
    year = day.astype("datetime64[D]").astype("datetime64[Y]").astype(np.int64) % CALENDAR_YEARS
    return np.searchsorted(PRIOR_OBSERVATION_DAYS, day - start) * CALENDAR_YEARS + year


def _draw_one_each(dates: _Dates, demand: Floats, draw: Floats) -> _Dates:
    """One date for each patient, with chances in proportion to `demand`."""
    wanted = _Dates(*(column[demand > 0] for column in dates))
    patients, firsts, counts = np.unique(wanted.patient, return_index=True, return_counts=True)
    # Whole numbers add up exactly, so a patient's draw does not depend on who shares their shard.
    running = np.concatenate([[0], np.ceil(demand[demand > 0] * 2**20).astype(np.int64).cumsum()])
    span = running[firsts + counts] - running[firsts]
    point = running[firsts] + ((draw[patients] * 2**16 % 1) * span).astype(np.int64)
    chosen = np.searchsorted(running, point, side="right") - 1
    return _Dates(*(column[chosen] for column in wanted))


def _match(weight: Floats, case: Bools, cell: Ints) -> None:
    """Reweight the controls to the cases' share of each cell. A cell that lacks either is dropped."""
    cases, controls = (np.bincount(cell, weight * side, CELLS) for side in (case, ~case))
    matched = (cases > 0) & (controls > 0)
    weight *= matched[cell]
    if matched.any():
        factor = cases / np.maximum(controls, 1e-12) * controls[matched].sum() / cases[matched].sum()
        weight[~case] *= factor[cell[~case]]
