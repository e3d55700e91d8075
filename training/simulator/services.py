"""The rest of a simulated record, on the days of its diagnoses: settings, procedures, results and drugs."""

import numpy as np
from numpy.random import Generator

from zcor.models.compiled import Floats, Ints
from zcor.models.records.histories import DAYS_PER_YEAR
from zcor.training.simulator import conditions
from zcor.training.simulator.care import DAY_BITS, Rows
from zcor.training.simulator.conditions import HEART_FAILURE, KIDNEY_DISEASE
from zcor.training.simulator.lives import NEVER, Lives
from zcor.training.simulator.vocabulary import Vocabulary

TESTED_SHARE, REFILLED_SHARE = 0.2, 0.25


class Services:
    """Each method's items are places in the table of `conditions`, or `SETTINGS`, that it reads."""

    def __init__(self, random: Generator, lives: Lives, vocabulary: Vocabulary, diagnoses: Rows) -> None:
        self._random, self._lives, self._vocabulary = random, lives, vocabulary
        first = np.diff(diagnoses.person << DAY_BITS | diagnoses.day, prepend=-1) > 0
        self._person, self._day = diagnoses.person[first], diagnoses.day[first]

    def visits(self) -> Rows:
        person, day = self._person, self._day
        acute = 0.04 * np.exp(0.3 * self._lives.morbidity)[person]
        acute *= 1 + 2 * self._lives.decline(person, day) + 2 * self._level(HEART_FAILURE, person, day)
        luck = self._random.random(len(person))
        return Rows(person, day, np.digitize(-luck / acute, [-1.5, -0.5]))

    def procedures(self) -> Rows:
        person, day = self._person, self._day
        services = conditions.PROCEDURES
        item = self._random.integers(len(services), size=len(person))
        luck = self._random.random(len(person)) / len(services)
        done = np.zeros(len(person), np.bool_)
        for place, service in enumerate(services):
            rows = np.flatnonzero(item == place)
            level = self._level(service.follows, person[rows], day[rows])
            done[rows] = luck[rows] < service.chance * (1 + service.rise * level)
        return Rows(person, day, item).where(done)

    def measurements(self) -> tuple[Rows, Floats]:
        random, tests = self._random, conditions.MEASUREMENTS
        tested = random.random(len(self._person)) < TESTED_SHARE
        person, day = self._person[tested], self._day[tested]
        visit, item = np.nonzero(random.random((len(person), len(tests))) < [test.chance for test in tests])
        person, day = person[visit], day[visit]
        values = np.empty(len(item))
        for place, test in enumerate(tests):
            rows = np.flatnonzero(item == place)
            own = test.spread * random.standard_normal(len(self._lives))[person[rows]]
            noise = test.noise * random.standard_normal(len(rows))
            level = self._level(test.follows, person[rows], day[rows])
            values[rows] = test.usual * test.ratio**level * np.exp(own + noise)
        return Rows(person, day, item), values.round(1)

    def exposures(self) -> Rows:
        """Prescriptions of the drugs that no diagnosis gives away."""
        visit, item = np.nonzero(self._lives.exposed[self._person])
        rows = Rows(self._person[visit], self._day[visit], item + self._vocabulary.first_exposure)
        return rows.where(self._random.random(len(visit)) < REFILLED_SHARE)

    def _level(self, state: str | None, person: Ints, day: Ints) -> Floats:
        """How far each person is into a state of `conditions`, from 0 to 1."""
        if state == conditions.PRODROME:
            return self._lives.decline(person, day)
        if state == conditions.DEFICIENCY:
            return self._lives.deficient[person].astype(np.float64)
        if (place := self._vocabulary.place_of(state)) is None:
            return np.zeros(len(person))
        onset = self._lives.chronic_onsets[person, place]
        silent_years = 8 if state in (HEART_FAILURE, KIDNEY_DISEASE) else 1
        level = np.clip(1 - (onset - day) / (silent_years * DAYS_PER_YEAR), 0, 1)
        return np.where(onset < NEVER, level, 0.0)
