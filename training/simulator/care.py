"""The care that simulated people get: episodes of visits, the codes of each visit, and prescriptions."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from zcor.models.compiled import Bools, Ints
from zcor.models.records.histories import DAYS_PER_YEAR
from zcor.training.simulator import conditions
from zcor.training.simulator.lives import NEVER, Lives
from zcor.training.simulator.settings import SimulatorSettings
from zcor.training.simulator.vocabulary import Vocabulary

EPISODES_PER_YEAR = 1.76
COMPLAINT_SHARE, RARE_SHARE = 0.5, 0.14
PRODROMAL_COMPLAINT_SHARE = 0.35
DISORDERED_SHARE = 0.85

DAY_BITS, ITEM_BITS = 17, 15


class Rows(NamedTuple):
    person: Ints
    day: Ints
    item: Ints
    """A concept, or the place of a drug."""

    def where(self, keep: Bools) -> "Rows":
        return Rows(*(column[keep] for column in self))


def draw_care(
    random: Generator, lives: Lives, vocabulary: Vocabulary, settings: SimulatorSettings
) -> tuple[Rows, Rows]:
    """Diagnoses and prescriptions, each distinct, in order and within the person's enrolment."""
    visits = _visits(random, lives, vocabulary, settings)
    extra = np.repeat(np.arange(len(visits.day)), random.poisson(0.9, len(visits.day)))
    person, day = visits.person[extra], visits.day[extra]
    mentions = Rows(person, day, _standing_concept(random, lives, vocabulary, person, day))

    has_drug = np.zeros(len(vocabulary.codes) // 2, dtype=bool)
    has_drug[: len(vocabulary.chronic)] = [condition.drug is not None for condition in vocabulary.chronic]
    refills = mentions.where(has_drug[mentions.item] & (random.random(len(extra)) < 0.3))

    diagnoses = [visits, mentions, _dementia(random, lives, vocabulary), *_failures(lives, vocabulary)]
    if settings.signal:
        diagnoses.append(_mild_impairment(random, lives, vocabulary))
    return recorded(lives, diagnoses), recorded(lives, [refills, _dementia_drugs(random, lives, vocabulary)])


def _visits(random: Generator, lives: Lives, vocabulary: Vocabulary, settings: SimulatorSettings) -> Rows:
    """Each visit with its main code."""
    person, day = _episodes(random, lives, settings)
    count = len(person)
    decline = lives.decline(person, day)
    opening, closing = _themes(
        random, lives, vocabulary, person, day, random.random(count) < PRODROMAL_COMPLAINT_SHARE * decline
    )

    sizes = 1 + random.poisson(np.where(opening == closing, 0.7, 1.7))
    episode = np.repeat(np.arange(count), sizes)
    first = (np.cumsum(sizes) - sizes)[episode]
    place = np.arange(len(episode)) - first

    # A disordered episode has the same visits and codes, arranged differently: the person returns week after
    # week, and the symptom follows the diagnosis instead of leading to it.
    disordered = (random.random(count) < 0.1 + (DISORDERED_SHARE - 0.1) * decline)[episode]
    gaps = np.where(disordered, random.integers(6, 9, len(episode)), random.integers(2, 45, len(episode)))
    elapsed = np.cumsum(gaps)
    opens = place == np.where(disordered, sizes[episode] - 1, 0)
    concept = np.where(opens, opening[episode], closing[episode])
    return Rows(person[episode], day[episode] + elapsed - elapsed[first], concept)


def _episodes(random: Generator, lives: Lives, settings: SimulatorSettings) -> tuple[Ints, Ints]:
    """Whose each episode is and when it starts. Use is log-normal over people, so a few have very many."""
    use = settings.use * np.exp(0.35 * lives.morbidity + 0.5 * random.standard_normal(len(lives)))
    days = lives.end - lives.start + 1
    person = np.repeat(np.arange(len(lives)), random.poisson(EPISODES_PER_YEAR * use * days / DAYS_PER_YEAR))
    return person, lives.start[person] + random.integers(days[person])


def _themes(
    random: Generator, lives: Lives, vocabulary: Vocabulary, person: Ints, day: Ints, prodromal: Bools
) -> tuple[Ints, Ints]:
    """The concept that opens each episode and the one of its other visits, which differ for a complaint."""
    count = len(person)
    complaint = np.where(
        prodromal,
        _choose(random, (complaint.prodromal_weight for complaint in conditions.COMPLAINTS), count),
        _choose(random, (complaint.weight for complaint in conditions.COMPLAINTS), count),
    )
    rare = vocabulary.rare[_choose(random, 1 / (np.arange(len(vocabulary.rare)) + 60), count)]
    kind = random.random(count)
    other = np.where(kind > 1 - RARE_SHARE, rare, _standing_concept(random, lives, vocabulary, person, day))
    complains = prodromal | (kind < COMPLAINT_SHARE)
    return (
        np.where(complains, vocabulary.symptoms[complaint], other),
        np.where(complains, vocabulary.diagnoses[complaint], other),
    )


def _standing_concept(
    random: Generator, lives: Lives, vocabulary: Vocabulary, person: Ints, day: Ints
) -> Ints:
    """One of the chronic conditions that each person has by that day, or else routine care."""
    owner, condition = np.nonzero(lives.chronic_onsets < NEVER)
    keys = owner << DAY_BITS | np.maximum(lives.chronic_onsets[owner, condition], 0)
    order = np.argsort(keys, kind="stable")
    first = np.searchsorted(owner, np.arange(len(lives)))[person]
    held = np.searchsorted(keys[order], person << DAY_BITS | day, side="right") - first
    pick = (random.random(len(person)) * (held + 0.4)).astype(np.int64)
    concept = random.choice(vocabulary.routine, len(person))
    chronic = pick < held
    concept[chronic] = condition[order][(first + pick)[chronic]]
    return concept


def _dementia(random: Generator, lives: Lives, vocabulary: Vocabulary) -> Rows:
    person = np.flatnonzero(lives.onset <= lives.end)
    kind = vocabulary.dementias[_choose(random, conditions.DEMENTIAS.values(), len(person))]
    return _repeated(random, Rows(person, lives.onset[person], kind), lives.end[person], per_year=1.5)


def _failures(lives: Lives, vocabulary: Vocabulary) -> Iterator[Rows]:
    """An organ's failure is coded on the day when it begins."""
    for place in map(vocabulary.place_of, conditions.ORGAN_FAILURES):
        if place is not None:
            yield Rows(np.arange(len(lives)), lives.chronic_onsets[:, place], np.full(len(lives), place))


def _mild_impairment(random: Generator, lives: Lives, vocabulary: Vocabulary) -> Rows:
    """Coded late in some prodromes, and in as many of their mimics."""
    person = np.flatnonzero((lives.decline_peak < NEVER) & (random.random(len(lives)) < 0.15))
    peak = lives.decline_peak[person]
    first = Rows(
        person,
        peak - random.integers(90, 1300, len(person)),
        np.full(len(person), vocabulary.mild_impairment),
    )
    return _repeated(random, first, np.minimum(peak, lives.end[person]), per_year=0.7)


def _dementia_drugs(random: Generator, lives: Lives, vocabulary: Vocabulary) -> Rows:
    """Half of the cases are treated, a quarter of them before their first code."""
    person = np.flatnonzero(random.random(len(lives)) < 0.5)
    drug = len(vocabulary.chronic) + _choose(random, conditions.DEMENTIA_DRUGS.values(), len(person))
    first = Rows(person, lives.onset[person] + random.integers(-120, 360, len(person)), drug)
    return _repeated(random, first, lives.end[person], per_year=3.0)


def _repeated(random: Generator, first: Rows, until: Ints, per_year: float) -> Rows:
    days = np.maximum(until - first.day, 0)
    again = np.repeat(np.arange(len(days)), random.poisson(per_year * days / DAYS_PER_YEAR))
    later = Rows(first.person[again], first.day[again] + random.integers(days[again] + 1), first.item[again])
    return Rows(*map(np.concatenate, zip(first, later, strict=True)))


def recorded(lives: Lives, parts: list[Rows]) -> Rows:
    """The distinct rows within enrolment, in order."""
    rows = Rows(*map(np.concatenate, zip(*parts, strict=True)))
    person, day, item = rows.where(
        (rows.day >= lives.start[rows.person]) & (rows.day <= lives.end[rows.person])
    )
    keys = np.sort((person << DAY_BITS | day) << ITEM_BITS | item)
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return Rows(keys >> DAY_BITS + ITEM_BITS, (keys >> ITEM_BITS) % (1 << DAY_BITS), keys % (1 << ITEM_BITS))


def _choose(random: Generator, weights: Iterable[float], count: int) -> Ints:
    chances = np.fromiter(weights, dtype=np.float64)
    return random.choice(len(chances), count, p=chances / chances.sum())
