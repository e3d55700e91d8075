"""The screening design: index dates chosen without looking ahead, as a clinic would meet its patients.

Every row is followed until a first target code, a competing event or the end of follow-up, and the default
recipe learns from that. At a horizon, a row is a case if the code comes in time, and a non-case if the
patient is followed that long or a competing event comes first. Other rows are censored, and those that remain
stand in for them by inverse probability weights.
"""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.records.histories import Histories
from zcor.models.risk.eligibility import NEVER
from zcor.models.risk.study import horizon_days
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.cohorts.cohort import Cohort, Consort, Rows, age_on, compact
from zcor.training.cohorts.follow_up import FollowUp
from zcor.training.cohorts.sampling import Request, Tally, sampling_rates, spread_draws

AGE_BAND_YEARS = 5
AGE_BANDS = 19  # The last is 90 and over.
MIN_UNCENSORED = 0.05
"""Where fewer of an age band stay in view for a horizon, the few cannot stand in for the rest."""

NOTABLE_SHARE = 0.05
LAST_DAY_ROWS = 8_000
"""Of a sample, and at most a fifth of it. They have no follow-up, and stand for the day of use."""

CENSORED = "Not followed to the horizon, death or a diagnosis"


class _Candidates(NamedTuple):
    patient: Ints
    day: Ints
    ordinal: Ints
    age_band: Ints
    to_onset: Ints
    to_competing: Ints
    followed: Ints
    # The rest are [rows, horizons].
    in_time: Bools
    """The data reaches to the horizon. This does not depend on what happens to the patient."""
    case: Bools
    known: Bools
    days_in_view: Ints


@dataclass
class Screening:
    request: Request
    first_day: int
    last_day: int

    def survey(self, follow_up: FollowUp) -> Tally:
        rows = self._candidates(follow_up)
        among = follow_up.split.within(self.request.part)
        horizons = self.request.horizons
        longest = horizon_days(horizons[-1]) + 1
        exits = np.zeros((len(horizons), 2, AGE_BANDS, longest), np.int64)
        patients = np.zeros((len(horizons), 3), np.int64)
        for h, years in enumerate(horizons):
            case, known, days = rows.case[:, h], rows.known[:, h], rows.days_in_view[:, h]
            cell = (known * AGE_BANDS + rows.age_band) * longest + days
            exits[h].flat = np.bincount(cell[rows.in_time[:, h]], minlength=exits[h].size)
            followed = known & (follow_up.end[rows.patient] - rows.day >= horizon_days(years))
            patients[h] = [follow_up.having(rows.patient[some]).sum() for some in (case, known, followed)]
        return Tally(
            follow_up.removed(among),
            patients=among.sum(),
            end_unknown=(among & ~follow_up.end_known).sum(),
            deaths=(among & follow_up.died).sum(),
            cases=(among & (follow_up.onset != NEVER)).sum(),
            uncoded=(among & follow_up.having(rows.patient) & _withheld_without_a_code(follow_up)).sum(),
            exits=exits,
            by_horizon=patients,
            strata=np.bincount(self._strata(rows), minlength=2 * len(horizons) + 1),
        )

    def sample(self, follow_up: FollowUp, tally: Tally) -> tuple[Histories, Rows]:
        rows = self._candidates(follow_up)
        counts, max_rows = tally["strata"], self.request.max_rows
        last_day_rows = min(counts[-1], LAST_DAY_ROWS, max_rows // 5)
        rates = sampling_rates(counts[:-1], max_rows - last_day_rows)
        rate = np.append(rates, last_day_rows / max(counts[-1], 1))[self._strata(rows)]
        kept = spread_draws(follow_up.split.draw[rows.patient], rows.ordinal) < rate
        rows, rate = _Candidates._make(column[kept] for column in rows), rate[kept]

        in_view = uncensored(tally["exits"])
        weight = np.zeros(rows.known.shape)
        for h, years in enumerate(self.request.horizons):
            usable = rows.known[:, h] & (in_view[h, rows.age_band, horizon_days(years)] >= MIN_UNCENSORED)
            chance = in_view[h, rows.age_band, rows.days_in_view[:, h]] * rate
            weight[usable, h] = 1 / chance[usable]
        follow = rows.to_onset, rows.to_competing, rows.followed
        sample = Rows(rows.patient, rows.day, *follow, 1 / rate, rows.case & (weight > 0), weight)
        return compact(follow_up.histories, sample)

    def cohort(self, histories: Histories, rows: Rows, tally: Tally) -> Cohort:
        horizons, patients = self.request.horizons, int(tally["patients"])
        consort, followed = {}, {}
        for years, (cases, known, followed[years]) in zip(
            horizons, tally["by_horizon"].tolist(), strict=True
        ):
            removed = Counter({**tally.removed, CENSORED: patients - tally.removed.total() - known})
            consort[years] = Consort(patients, removed, cases, known - cases, followed[years])
        return Cohort(
            "screening", horizons, histories, rows, consort, self._assumptions(tally), self.last_day
        )

    def _candidates(self, follow_up: FollowUp) -> _Candidates:
        among = follow_up.split.within(self.request.part)[follow_up.index_dates.patient]
        patient, day, ordinal = (column[among] for column in follow_up.index_dates)
        age = age_on(day, follow_up.histories.patients.birth[patient])
        age_band = np.minimum(age // AGE_BAND_YEARS, AGE_BANDS - 1).astype(np.int64)
        onset, competing = follow_up.onset[patient], follow_up.competing[patient]
        to_onset = np.where((onset != NEVER) & (onset <= competing), onset - day, NEVER)
        to_competing = np.where(competing < onset, competing - day, NEVER)
        resolved = np.minimum(to_onset, to_competing)
        followed = np.clip(follow_up.end[patient] - day, 0, resolved)

        horizon = np.array([horizon_days(years) for years in self.request.horizons])
        in_time = day[:, None] + horizon <= self.last_day
        case = in_time & (to_onset[:, None] <= horizon)
        known = in_time & ((resolved != NEVER)[:, None] | (followed[:, None] >= horizon))
        in_view = np.minimum(followed[:, None], horizon)
        return _Candidates(
            patient, day, ordinal, age_band, to_onset, to_competing, followed, in_time, case, known, in_view
        )

    def _strata(self, rows: _Candidates) -> Ints:
        """Cases by their shortest horizon, then the others by their longest known one, then the last day."""
        days = [horizon_days(years) for years in self.request.horizons]
        shortest = np.searchsorted(days, rows.to_onset)
        longest = np.maximum(rows.known.sum(axis=1) - 1, 0)
        strata = np.where(shortest < len(days), shortest, len(days) + longest)
        return np.where(rows.day == self.last_day, 2 * len(days), strata)

    def _assumptions(self, tally: Tally) -> list[str]:
        assumptions = []
        share = tally["end_unknown"] / max(tally["patients"], 1)
        if share:
            who = (
                "every patient"
                if share == 1
                else "some patients"
                if share < 0.05
                else f"{share:.0%} of patients"
            )
            assumptions.append(
                f"observation_end is missing for {who}, so they count as followed until the data ends. "
                f"Any who left{'' if tally['deaths'] else ' or died'} unnoticed count as staying well, so "
                "probabilities may be too low."
            )
        if not tally["deaths"] and share < 1:
            assumptions.append(
                "The data records no deaths, so those who died count as lost to follow-up. Probabilities "
                "then describe people who stay alive, and are too high where death is common."
            )
        if tally["uncoded"] > max(NOTABLE_SHARE * tally["cases"], MIN_PATIENTS):
            assumptions.append(
                f"For every 100 cases, about {100 * tally['uncoded'] / max(tally['cases'], 1):.0f} more "
                "patients show only a drug, unread text or a vague code that may mean the disease. They "
                "count as non-cases, so probabilities may be too low."
            )
        in_view = uncensored(tally["exits"])
        for h, years in enumerate(self.request.horizons):
            if len(thin := np.flatnonzero(in_view[h, :, horizon_days(years)] < MIN_UNCENSORED)):
                ages = ", ".join(str(band * AGE_BAND_YEARS) for band in thin)
                assumptions.append(
                    f"At {years} years, under {MIN_UNCENSORED:.0%} stay in view in the age bands from "
                    f"{ages}. The report cannot judge risks at those ages."
                )
        return assumptions


def _withheld_without_a_code(follow_up: FollowUp) -> Bools:
    withheld = follow_up.exclusion < np.minimum(follow_up.end, follow_up.competing)
    return np.asarray(withheld & (follow_up.first_sign == NEVER))


def uncensored(exits: Ints) -> Floats:
    """The Kaplan-Meier chance of still being in view on each day: [horizons, age bands, days]."""
    censored, resolved = exits[:, 0], exits[:, 1]
    remaining = (censored + resolved)[..., ::-1].cumsum(axis=-1)[..., ::-1]
    # A patient censored on a day was in view for all of it, so that day's outcomes come first.
    staying = 1 - censored / np.maximum(remaining - resolved, 1)
    return np.concatenate([np.ones_like(staying[..., :1]), staying.cumprod(axis=-1)[..., :-1]], axis=-1)
