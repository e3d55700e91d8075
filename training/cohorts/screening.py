"""The screening design: index dates chosen without looking ahead, as a clinic would meet its patients.

A row is a case if a first target code follows within the horizon, and a non-case if the patient is followed
that long or dies first. Other rows are censored, and those that remain stand in for them by inverse
probability weights.
"""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.records.histories import Histories
from zcor.models.risk.eligibility import NEVER
from zcor.models.risk.study import horizon_days
from zcor.training.cohorts.cohort import Cohort, Consort, Rows, age_on, compact
from zcor.training.cohorts.follow_up import FollowUp
from zcor.training.cohorts.sampling import Request, Tally, sampling_rates, spread_draws

AGE_BAND_YEARS = 5
AGE_BANDS = 19  # The last is 90 and over.
MIN_UNCENSORED = 0.05
"""Where fewer of an age band stay in view for a horizon, the few cannot stand in for the rest."""

CENSORED = "Not followed to the horizon, death or a diagnosis"


class _Candidates(NamedTuple):
    patient: Ints
    day: Ints
    ordinal: Ints
    age_band: Ints
    to_onset: Ints
    # The rest are [rows, horizons].
    in_time: Bools
    """The data reaches to the horizon. This does not depend on what happens to the patient."""
    case: Bools
    known: Bools
    days_in_view: Ints


@dataclass
class Screening:
    request: Request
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
        strata = _strata(rows)
        return Tally(
            follow_up.removed(among),
            patients=among.sum(),
            end_unknown=(among & ~follow_up.end_known).sum(),
            deaths=(among & follow_up.died).sum(),
            exits=exits,
            by_horizon=patients,
            strata=np.bincount(strata[strata >= 0], minlength=2 * len(horizons)),
        )

    def sample(self, follow_up: FollowUp, tally: Tally) -> tuple[Histories, Rows]:
        rows = self._candidates(follow_up)
        strata = _strata(rows)
        rate = sampling_rates(tally["strata"], self.request.max_rows)[strata]
        kept = (strata >= 0) & (spread_draws(follow_up.split.draw[rows.patient], rows.ordinal) < rate)
        rows, rate = _Candidates._make(column[kept] for column in rows), rate[kept]

        uncensored = _uncensored(tally["exits"])
        weight = np.zeros(rows.known.shape)
        for h, years in enumerate(self.request.horizons):
            usable = rows.known[:, h] & (uncensored[h, rows.age_band, horizon_days(years)] >= MIN_UNCENSORED)
            chance = uncensored[h, rows.age_band, rows.days_in_view[:, h]] * rate
            weight[usable, h] = 1 / chance[usable]
        sample = Rows(rows.patient, rows.day, rows.to_onset, rows.case & (weight > 0), weight)
        return compact(follow_up.histories, sample.take(weight.sum(axis=1) > 0))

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
        onset = follow_up.onset[patient]
        to_onset = np.where(onset == NEVER, NEVER, onset - day)
        # An excluded code, such as another dementia, ends follow-up: that patient is nobody's control.
        to_exclusion = (follow_up.exclusion[patient] - 1 - day)[:, None]
        to_end = (follow_up.end[patient] - day)[:, None]

        horizon = np.array([horizon_days(years) for years in self.request.horizons])
        in_time = day[:, None] + horizon <= self.last_day
        case = in_time & (to_onset[:, None] <= horizon)
        free_for = np.minimum(to_end, to_exclusion)
        died_free = follow_up.died[patient, None] & (to_end <= to_exclusion)
        known = case | in_time & (died_free | (free_for >= horizon))
        days_in_view = np.where(case, to_onset[:, None], np.minimum(free_for, horizon))
        return _Candidates(patient, day, ordinal, age_band, to_onset, in_time, case, known, days_in_view)

    def _assumptions(self, tally: Tally) -> list[str]:
        assumptions = ["Within a five-year age band, leaving the data is assumed to be unrelated to risk."]
        if tally["end_unknown"]:
            share = tally["end_unknown"] / tally["patients"]
            who = (
                "every patient"
                if share == 1
                else "some patients"
                if share < 0.05
                else f"{share:.0%} of patients"
            )
            assumptions.append(
                f"observation_end is missing for {who}, so follow-up is assumed to end at their last record. "
                "People who stay well leave fewer records, so probabilities may be too high."
            )
        if not tally["deaths"]:
            assumptions.append(
                "The data records no deaths, so those who died count as lost to follow-up. Probabilities "
                "then describe people who stay alive, and are too high where death is common."
            )
        uncensored = _uncensored(tally["exits"])
        for h, years in enumerate(self.request.horizons):
            if len(thin := np.flatnonzero(uncensored[h, :, horizon_days(years)] < MIN_UNCENSORED)):
                ages = ", ".join(str(band * AGE_BAND_YEARS) for band in thin)
                assumptions.append(
                    f"At {years} years, under {MIN_UNCENSORED:.0%} stay in view in the age bands from "
                    f"{ages}. Those index dates are left out, and risks at those ages are extrapolated."
                )
        return assumptions


def _strata(rows: _Candidates) -> Ints:
    """Cases by their shortest horizon, then non-cases by their longest; -1 for a row that says nothing."""
    horizons = rows.known.shape[1]
    longest = horizons - 1 - rows.known[:, ::-1].argmax(axis=1)
    controls = np.where(rows.known.any(axis=1), horizons + longest, -1)
    return np.where(rows.case.any(axis=1), rows.case.argmax(axis=1), controls)


def _uncensored(exits: Ints) -> Floats:
    """The Kaplan-Meier chance of still being in view on each day: [horizons, age bands, days]."""
    censored, resolved = exits[:, 0], exits[:, 1]
    remaining = (censored + resolved)[..., ::-1].cumsum(axis=-1)[..., ::-1]
    # A patient censored on a day was in view for all of it, so that day's outcomes come first.
    staying = 1 - censored / np.maximum(remaining - resolved, 1)
    return np.concatenate([np.ones_like(staying[..., :1]), staying.cumprod(axis=-1)[..., :-1]], axis=-1)
