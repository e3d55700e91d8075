"""Who the screened patients were, how long they were followed, and at what age the diagnosis came."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from zcor.models.compiled import Bools, Floats
from zcor.models.records.histories import DAYS_PER_YEAR, FEMALE, SEXES
from zcor.models.risk.eligibility import NEVER
from zcor.models.risk.study import horizon_days
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.cohorts.cohort import Cohort, gather
from zcor.training.cohorts.follow_up import INDEX_SPACING_DAYS
from zcor.training.evidence.fairness import SEX, age_groups, labels_of, split
from zcor.training.evidence.findings import AGE_BAND_EDGES
from zcor.training.evidence.sample import Sample
from zcor.training.reports.numbers import Json, round_up, suppress_parts

QUARTILES = np.array([0.25, 0.5, 0.75])
ENDINGS = ("diagnosed", "competing", "followed", "lost")
MIN_QUARTILE_PATIENTS = 4 * MIN_PATIENTS


def describe(cohort: Cohort, part: str, by: Sequence[str]) -> Json | None:
    """A screening cohort's index dates, weighted for sampling alone: those that were censored count too."""
    rows, sample = cohort.rows, _sample(cohort)
    if sample.patients(np.ones(len(cohort), np.bool_)) < MIN_QUARTILE_PATIENTS:
        return None

    def quartiles(values: Floats, places: int) -> Floats:
        return sample.quantiles(values, QUARTILES).round(places)

    women, men = _shares(sample, [cohort.sex == FEMALE, cohort.sex != FEMALE])
    return {
        "part": part,
        "index_dates_rounded_up": round_up(round(rows.represents.sum())),
        "women": women,
        "men": men,
        "age": quartiles(np.floor(cohort.age), 0),
        "years_of_record": quartiles((rows.index_date - cohort.observed_since) / DAYS_PER_YEAR, 1),
        "diagnoses_on_record": quartiles(_diagnoses_on_record(cohort), 0),
        "years_followed": quartiles(rows.days_followed / DAYS_PER_YEAR, 1),
        "groups": {name: _groups(sample, cohort, name) for name in by if name != SEX},
        "endings": {years: _endings(sample, cohort, years) for years in cohort.horizons},
    }


def _sample(cohort: Cohort) -> Sample:
    """Without resamples."""
    rows = cohort.rows
    alone = np.ones((len(cohort.histories), 1), np.float32)
    return Sample(rows.patient, rows.days_to_diagnosis != NEVER, rows.represents, alone)


def _shares(sample: Sample, parts: Sequence[Bools]) -> list[float | None]:
    """They add up to 1, so a withheld one takes another with it."""
    shown = suppress_parts([sample.patients(part) for part in parts])
    return [None if n is None else round(sample.mean(part), 3) for n, part in zip(shown, parts, strict=True)]


def _diagnoses_on_record(cohort: Cohort) -> Floats:
    offsets, days, _ = cohort.histories.diagnoses
    patient = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    asked = cohort.rows.patient.astype(np.int64)
    ends = np.searchsorted((patient << 32) + days, (asked << 32) + cohort.rows.index_date, "right")
    return (ends - offsets[asked]).astype(float)


def _groups(sample: Sample, cohort: Cohort, name: str) -> dict[str, float]:
    groups = split(sample, labels_of(name, cohort.histories, cohort.rows.patient, cohort.age))
    return {label: round(sample.weight[rows].sum() / sample.weight.sum(), 2) for label, rows in groups}


def _endings(sample: Sample, cohort: Cohort, years: int) -> dict[str, float | None]:
    """What came first, for the index dates that the data reaches a horizon beyond."""
    days = horizon_days(years)
    room = cohort.rows.index_date + days <= cohort.last_day
    sample, rows = sample.take(room), cohort.rows.take(room)
    if not room.any():
        return dict.fromkeys(ENDINGS)
    first = np.select(
        [rows.days_to_diagnosis <= days, rows.days_to_competing <= days, rows.days_followed >= days],
        [0, 1, 2],
        3,
    )
    return dict(zip(ENDINGS, _shares(sample, [first == each for each in range(4)]), strict=True))


def onsets(parts: Sequence[Cohort]) -> Iterator[Json]:
    """The paper's Fig. 1c. A row counts until the patient's next index date, so no time counts twice."""
    histories, rows = gather([(part.histories, part.rows) for part in parts])
    cohort = replace(parts[0], histories=histories, rows=rows)
    sample = _sample(cohort)
    years = np.minimum(rows.days_followed, INDEX_SPACING_DAYS) / DAYS_PER_YEAR
    diagnosed = rows.days_to_diagnosis <= INDEX_SPACING_DAYS
    # Time is placed at its middle. A diagnosis ends the time, but stays in the same band as it.
    for ages, within in split(sample, age_groups(cohort.age + years / 2, AGE_BAND_EDGES), pool=False):
        found: Json = {"ages": ages}
        for sex, name in enumerate(SEXES):
            some = within[cohort.sex[within] == sex]
            cases = some[diagnosed[some]]
            time, events = sample.weight[some] @ years[some], sample.weight[cases].sum()
            shown = sample.patients(cases) >= MIN_PATIENTS
            found[name] = {
                "years_at_risk": round_up(round(time)) if sample.patients(some) >= MIN_PATIENTS else None,
                "diagnoses_rounded_up": round_up(round(events)) if shown else None,
                "per_1000_years": float(f"{1000 * events / time:.2g}") if shown else None,
            }
        yield found
