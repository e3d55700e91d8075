"""Who the simulated people are: enrolment, chronic conditions, dementia and death."""

from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.random import Generator

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.records.histories import DAYS_PER_YEAR, FEMALE, MALE, SEXES, to_day
from zcor.training.simulator import conditions
from zcor.training.simulator.settings import SimulatorSettings
from zcor.training.simulator.vocabulary import Vocabulary

FIRST_DAY = to_day(date(2006, 1, 1))
LAST_DAY = to_day(date(2023, 12, 31))
NEVER = to_day(date(2200, 1, 1))

# Corrada et al., Ann Neurol 2010: 12.7% a year at ages 90 to 94, doubling every five years from 65.
# One person's hazard must rise faster than that, because those most at risk leave the population first.
INCIDENCE, INCIDENCE_AGE, INCIDENCE_DOUBLING_YEARS = 0.16, 92.5, 4.6
MORTALITY, MORTALITY_AGE, MORTALITY_DOUBLING_YEARS = 0.035, 80.0, 7.0
UNRELATED_INCIDENCE = UNRELATED_MORTALITY = 0.02
YEARS_LIVED_WITH_DEMENTIA = 7.0
FAILURE_RATE, FAILURE_AGE, FAILURE_DOUBLING_YEARS = 0.0001, 40.0, 9.0

PRODROME_SHARE = 0.8
MIMIC_SHARE = 0.12


@dataclass(frozen=True)
class Lives:
    """One entry a person. Times are days since 1970; `onset` and `death` may lie after `end`."""

    sex: Ints
    birth: Ints
    start: Ints
    end: Ints
    death: Ints
    onset: Ints
    """The first diagnosis of dementia."""
    morbidity: Floats
    """A standard normal that raises the number of conditions, the use of care and mortality."""
    chronic_onsets: Ints
    """[person, condition], or `NEVER`."""
    decline_start: Ints
    decline_peak: Ints
    decline_end: Ints
    """A prodrome grows until the diagnosis and stays. Its mimic, in other people, passes."""
    exposed: Bools
    """[person, exposure]"""
    deficient: Bools

    def __len__(self) -> int:
        return len(self.sex)

    def decline(self, person: Ints, day: Ints) -> Floats:
        """How far the prodrome or its mimic has come, from 0 to 1."""
        start = self.decline_start[person]
        progress = np.clip((day - start) / (self.decline_peak[person] - start), 0, 1)
        return np.where(day < self.decline_end[person], progress, 0.0)


def draw_lives(
    random: Generator, aside: Generator, count: int, vocabulary: Vocabulary, settings: SimulatorSettings
) -> Lives:
    """`aside` draws what can change without moving anybody's dementia, death or visits."""
    sex = np.where(random.random(count) < 0.55, FEMALE, MALE)
    start = np.maximum(FIRST_DAY, random.integers(FIRST_DAY - 2200, LAST_DAY - 730, count))
    age = np.clip(random.normal(67, 9, count), 40, 95)
    birth = start - _days(age)
    morbidity = random.standard_normal(count)
    has = _draw_conditions(random, sex, morbidity, vocabulary, settings)
    usual_ages = np.array([condition.usual_age for condition in vocabulary.chronic])
    chronic_onsets = np.where(has, birth[:, None] + _days(random.normal(usual_ages, 9, has.shape)), NEVER)

    planted = np.where(has[:, -1], settings.planted.hazard_ratio, 1.0) if settings.planted else np.ones(count)
    if settings.signal:
        incidence = INCIDENCE * 2 ** ((age - INCIDENCE_AGE) / INCIDENCE_DOUBLING_YEARS)
        incidence *= planted * _relative_hazard(has, vocabulary)
        mortality = MORTALITY * 2 ** ((age - MORTALITY_AGE) / MORTALITY_DOUBLING_YEARS)
        mortality *= np.exp(0.3 * morbidity) * np.where(sex == MALE, 1.2, 0.85)
        onset = start + _gompertz_wait(random, incidence, INCIDENCE_DOUBLING_YEARS)
        growth = np.log(2) / INCIDENCE_DOUBLING_YEARS
        withstood = incidence * np.expm1(growth * (onset - start) / DAYS_PER_YEAR) / growth
        death = start + _gompertz_wait(random, mortality, MORTALITY_DOUBLING_YEARS)
        death = np.minimum(death, onset + _days(random.gamma(2, YEARS_LIVED_WITH_DEMENTIA / 2, count)))
    else:
        onset = start + _days(random.exponential(1 / (UNRELATED_INCIDENCE * planted)))
        death = start + _days(random.exponential(1 / UNRELATED_MORTALITY, count))
        withstood = aside.exponential(size=count)
    end = np.minimum(np.minimum(start + _days(1 + random.exponential(13, count)), LAST_DAY), death)

    prodrome = (random.random(count) < PRODROME_SHARE) & settings.signal
    mimic = random.random(count) < MIMIC_SHARE
    mimic_peak = random.integers(FIRST_DAY, LAST_DAY + 1500, count)
    length = _days(1 + random.gamma(4, 2, count))
    # A mimic takes the place of a prodrome only when that would come too late to be seen.
    mimic &= ~prodrome | (onset - length > end)
    peak = np.select([mimic, prodrome], [mimic_peak, onset], NEVER)
    decline_end = np.where(mimic, peak + 365, NEVER)

    exposed = np.column_stack(
        [
            _carriers(aside, withstood, each.share, 1.0 if each.organ else each.hazard_ratio)
            for each in conditions.EXPOSURES
        ]
    )
    deficient = _carriers(aside, withstood, conditions.DEFICIENCY_SHARE, conditions.DEFICIENCY_RATIO)
    for organ in conditions.ORGAN_FAILURES:
        if (place := vocabulary.place_of(organ)) is not None:
            chronic_onsets[:, place] = np.minimum(
                birth + _failure_age(aside, organ, has, exposed, vocabulary), NEVER
            )
    decline = peak - length, peak, decline_end
    return Lives(
        sex, birth, start, end, death, onset, morbidity, chronic_onsets, *decline, exposed, deficient
    )


def _carriers(random: Generator, withstood: Floats, share: float, ratio: float) -> Bools:
    """Who has a cause of dementia, by Bayes' rule from the cumulative hazard that each withstood."""
    odds = share / (1 - share) * ratio * np.exp((1 - ratio) * withstood)
    return np.asarray(random.random(len(withstood)) < odds / (1 + odds))


def _failure_age(random: Generator, organ: str, has: Bools, exposed: Bools, vocabulary: Vocabulary) -> Ints:
    """In days. The organ's own column of `has` is a hidden frailty, which it shares with dementia."""
    by_code = conditions.ORGAN_FAILURES[organ] | {organ: 2.0}
    ratios = [by_code.get(condition.icd10, 1.0) for condition in vocabulary.chronic]
    ratios += [each.hazard_ratio if each.organ == organ else 1.0 for each in conditions.EXPOSURES]
    rate = FAILURE_RATE * np.exp(np.hstack((has, exposed)) @ np.log(ratios))
    return _gompertz_wait(random, rate, FAILURE_DOUBLING_YEARS) + int(FAILURE_AGE * DAYS_PER_YEAR)


def _draw_conditions(
    random: Generator, sex: Ints, morbidity: Floats, vocabulary: Vocabulary, settings: SimulatorSettings
) -> Bools:
    shares = np.array([[c.share * (c.sex in (None, name)) for c in vocabulary.chronic] for name in SEXES])
    chance = shares[sex] * np.exp(0.4 * morbidity - 0.08)[:, None]
    if settings.planted:
        chance[:, -1] = settings.planted.share  # Independent of all else, so that it is no proxy.
    return np.asarray(random.random(chance.shape) < chance)


def _relative_hazard(has: Bools, vocabulary: Vocabulary) -> Floats:
    """The product of a person's hazard ratios, scaled so that the population keeps the published rate."""
    ratios = np.array([condition.hazard_ratio for condition in vocabulary.chronic])
    shares = np.array([condition.share for condition in vocabulary.chronic])
    return np.asarray(np.where(has, ratios, 1.0).prod(axis=1) / np.prod(1 + shares * (ratios - 1)))


def _gompertz_wait(random: Generator, yearly_rate: Floats, doubling_years: float) -> Ints:
    growth = np.log(2) / doubling_years
    return _days(np.log1p(growth * random.exponential(1 / yearly_rate)) / growth)


def _days(years: Floats) -> Ints:
    return np.asarray(np.ceil(years * DAYS_PER_YEAR), np.int64)
