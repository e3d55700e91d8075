"""Patients from sources whose statistics are known."""

import numpy as np

from tests.models.predictability.naive import histories_of, icd9_codes
from zcor.models.readers.dataset import Dataset
from zcor.training.predictability.corpus import Drawn, Sampler


def markov_patients(transitions, patients, length, seed=0):
    """One code a day, starting from the uniform distribution."""
    rng, codes = np.random.default_rng(seed), icd9_codes(len(transitions))
    states = [rng.integers(len(transitions), size=patients)]
    for _ in range(length - 1):
        states.append((rng.random((patients, 1)) > np.cumsum(transitions, axis=1)[states[-1]]).sum(axis=1))
    return [[(day, codes[state]) for day, state in enumerate(row)] for row in np.transpose(states).tolist()]


def independent_patients(patients, visits, per_visit, alphabet=8, seed=0):
    """Everyone comes on the same days, and each visit draws its distinct codes afresh."""
    codes, weights = icd9_codes(alphabet), 1 / np.arange(1, alphabet + 1)
    clocks = np.random.default_rng(seed).exponential(size=(patients, visits, alphabet)) / weights
    draws = np.argsort(clocks)[:, :, :per_visit].tolist()
    return [[(7 * day, codes[i]) for day, visit in enumerate(draw) for i in visit] for draw in draws]


def dataset_of(patients, shard=1000):
    firsts = range(0, len(patients), shard)
    return Dataset.of([histories_of(patients[i : i + shard], first_position=i) for i in firsts])


def corpus_of(patients, limit=10**7, shard=1000):
    sampler = Sampler(limit)
    for part in dataset_of(patients, shard).shards:
        sampler.add(Drawn.of(part.load(), 0))
    return sampler.finish()
