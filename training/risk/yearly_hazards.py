"""The default recipe's last step: each year's hazards, as they stand on the day of use.

In an extract, a longer record and a longer lead time both mean a later date. Left to themselves, their
coefficients would take up any drift of incidence, chance included, and carry it years past the data. So the
effect of a record's length is set without outcomes, and the calendar gets a term that is never extrapolated.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Floats
from zcor.models.records.histories import DAYS_PER_YEAR
from zcor.models.records.kinds import KINDS
from zcor.models.risk.ensemble import Ensemble
from zcor.models.risk.features.context import ENTRY_MONTHS, ENTRY_NAMES
from zcor.models.risk.hazards import Hazards, incidence_log_odds
from zcor.training.risk.examples import Examples
from zcor.training.risk.poisson import Effect, PersonYears, fit_hazard, hazards_at
from zcor.training.risk.sufficiency import MIN_CASES
from zcor.training.threads import in_threads

COMPETING_MEMBER = "competing"
LENGTH = "log_years_observed"

MEMBER_PENALTY = 20.0
ENTRY_PENALTY = 0.05
LENGTH_PENALTY = 50.0
CALENDAR_PENALTY = 400.0
"""Where everyone is born together the calendar is age, and age must get the effect."""
SURE_DRIFT = 3.0
"""In standard errors."""
FIXED = 1e9
CUT_QUANTILES = (0.03, 0.1, 0.2, 0.4)
"""Of the lengths of record in training, so that the members know such records."""
CUT_PATIENTS = 2_000
CUT_PENALTY = 1e-3


class _Cut(NamedTuple):
    """The inputs of some current patients, from their whole records and from shorter ones."""

    whole: dict[str, Floats]
    shorter: list[dict[str, Floats]]
    weight: Floats


def fit_yearly_hazards(
    examples: Examples,
    members: Ensemble,
    outputs: Mapping[str, Floats],
    target: PersonYears,
    competing: PersonYears,
) -> tuple[Hazards, Floats]:
    """From the members' out-of-fold `outputs`. Also gives each row's log-odds at each horizon."""
    cohort, years = examples.cohort, members.horizons[-1]
    inputs = {**outputs, **{name: examples.context[name] for name in ("age", LENGTH, *ENTRY_NAMES)}}
    cut = _cut_records(examples, members, list(inputs))
    calendar = (cohort.rows.index_date - cohort.last_day) / DAYS_PER_YEAR

    def fit(time: PersonYears, names: list[str]) -> Floats:
        effects = [*_member_effects(names, years), *entry_effects(years)]
        effects += [Effect("age", by_year, 1.0) for by_year in _lead_times(years)]
        return _fit_at_the_present(
            inputs, [*effects, *_length_effects(inputs, effects, time, cut)], time, calendar
        )

    of_target = [member.name for member in members.members if member.name != COMPETING_MEMBER]
    of_competing = fit(competing, [COMPETING_MEMBER] * (COMPETING_MEMBER in outputs))
    kinds, known = [each.concepts.kind for each in members.other_kinds], np.zeros(len(cohort), np.int64)
    for place, kind in enumerate(kinds):
        known |= cohort.histories.others[kind].known[cohort.rows.patient] << place

    def fit_with(bits: int) -> Floats | None:
        having = (known & bits == bits)[:, None]
        if bits and cohort.count_patients((having * target.events).sum(axis=1) > 0) < MIN_CASES:
            return None
        names = of_target + [kind for place, kind in enumerate(kinds) if bits >> place & 1]
        return fit(PersonYears(*(having * each for each in target)), names)

    weights = np.empty((1 << len(kinds), 2, *of_competing.shape))
    for bits, found in enumerate(in_threads(fit_with, range(len(weights)))):
        # Of kinds that are seldom known together, one goes unread.
        weights[bits] = weights[bits & (bits - 1)] if found is None else (found, of_competing)
    matrix = np.column_stack(list(inputs.values())).astype(np.float32)
    log_odds = incidence_log_odds(weights, np.arange(len(inputs)), matrix, known, np.array(members.horizons))
    return Hazards(list(inputs), weights), log_odds


def entry_effects(years: int) -> list[Effect]:
    """What counts is the time since entry in the year at risk, so these fade with the lead time too."""
    fading = (np.exp(-12 * np.arange(years) / months) for months in ENTRY_MONTHS)
    return [Effect(name, by_year, ENTRY_PENALTY) for name, by_year in zip(ENTRY_NAMES, fading, strict=True)]


def _lead_times(years: int) -> tuple[Floats, Floats, Floats]:
    """How an effect may vary over the years ahead: not at all, fading quickly, or steadily."""
    return np.ones(years), np.exp(-np.arange(years)), np.arange(years) / 5


def _member_effects(members: list[str], years: int) -> Iterator[Effect]:
    """Until the data says otherwise, next year's members share the first year, and then give way."""
    constant, fading, trend = _lead_times(years)
    for name in members:
        shared = years > 1 and name not in (COMPETING_MEMBER, *KINDS)
        near = shared and name.endswith("_1y")
        yield Effect(name, constant, MEMBER_PENALTY, 0 if near else 1)
        yield Effect(name, fading, MEMBER_PENALTY, shared * (0.5 if near else -0.5))
        yield Effect(name, trend, MEMBER_PENALTY)


def _cut_records(examples: Examples, members: Ensemble, names: list[str]) -> _Cut:
    cohort, current = examples.cohort, examples.cohort.current_rows()
    current = current[:: len(current) // CUT_PATIENTS + 1]
    patient = cohort.rows.patient[current]

    def inputs(weeks: int | None) -> dict[str, Floats]:
        windows = examples.windows(current, weeks)
        days = 7 * weeks if weeks else examples.study.lookback_days
        others = members.read_others(cohort.histories, patient, windows.as_of, days)
        columns = members.outputs(windows, cohort.histories.patients, patient, others)
        return {name: columns[:, members.names.index(name)] for name in names}

    days = np.quantile(cohort.rows.index_date - cohort.observed_since, CUT_QUANTILES)
    return _Cut(inputs(None), [inputs(int(each) // 7 + 1) for each in days], cohort.rows.represents[current])


def _length_effects(
    inputs: Mapping[str, Floats], effects: list[Effect], time: PersonYears, cut: _Cut
) -> list[Effect]:
    """Those that give the same people the same mean hazard, however much of their record is read."""
    names = (LENGTH, *ENTRY_NAMES)
    free = [Effect(name, np.ones(time.events.shape[1]), LENGTH_PENALTY) for name in names]
    weights = fit_hazard(inputs, [*effects, *free], time)
    whole = cut.weight[:, None] * hazards_at(cut.whole, weights)
    gaps, changes = [], []
    for short in cut.shorter:
        by_members = cut.weight @ hazards_at(short | {name: cut.whole[name] for name in names}, weights)
        gaps.append(np.log(whole.sum(axis=0) / by_members))
        changes.append([np.average(short[name] - cut.whole[name], weights=whole[:, 0]) for name in names])
    change = np.array(changes)
    slopes = np.linalg.solve(change.T @ change + CUT_PENALTY * np.eye(len(names)), change.T @ np.array(gaps))
    return [Effect(name, by_year, FIXED, 1) for name, by_year in zip(names, slopes, strict=True)]


def _fit_at_the_present(
    inputs: Mapping[str, Floats], effects: list[Effect], time: PersonYears, calendar: Floats
) -> Floats:
    """Every year ahead gets the last day's incidence, by as much of the calendar's drift as is not chance."""
    lead, cases = np.arange(time.events.shape[1]), time.events[:, 0]

    def fit(penalty: float, drift: float) -> Floats:
        by_calendar = Effect("calendar", np.ones(len(lead)), penalty, drift)
        return fit_hazard({"calendar": calendar, **inputs}, [*effects, by_calendar], time)

    drift = fit(CALENDAR_PENALTY, 0)[0, 0]
    if drift and cases.any():
        spread = np.average((calendar - np.average(calendar, weights=cases)) ** 2, weights=cases)
        information = np.count_nonzero(cases) / 2 * spread  # An event is in the first year of two rows.
        drift *= 1 - SURE_DRIFT**2 / max(drift**2 * information, SURE_DRIFT**2)
    weights = fit(FIXED, drift)
    weights[:, -1] -= drift * (lead + 0.5)
    return weights[:, 1:]
