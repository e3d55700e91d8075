"""Slow, obvious twins of the predictability kernels, and a quick way to write histories."""

from collections import Counter
from itertools import pairwise
from math import log2

import numpy as np
from scipy.optimize import brentq

from zcor.models.icd.normalise import normalise
from zcor.models.predictability.ngrams import BOUNDARY
from zcor.models.records.histories import NO_DATE, Events, Histories, Patients


def correlated_entropy(sequence):
    numbers = {symbol: chr(place) for place, symbol in enumerate(set(sequence))}
    text = "".join(numbers[symbol] for symbol in sequence)
    total = 0
    for k in range(len(text)):
        size = 1
        while k + size <= len(text) and text[k : k + size] in text[:k]:
            size += 1
        total += size
    return len(text) * log2(len(text)) / total


def uncorrelated_entropy(sequence):
    return -sum(n / len(sequence) * log2(n / len(sequence)) for n in Counter(sequence).values())


def fano_bound(entropy, alphabet):
    if alphabet == 1:
        return 1.0
    if entropy >= log2(alphabet) - 1e-12:
        return 1 / alphabet

    def excess(p):
        return -p * log2(p) - (1 - p) * log2((1 - p) / (alphabet - 1)) - entropy

    return brentq(excess, 1 / alphabet, 1 - 1e-15, xtol=1e-14)


def tokens_of(histories):
    return np.array([token for history in histories for token in (*history, BOUNDARY)], np.int32)


def padded_ngrams(history, order):
    padded = (BOUNDARY,) * (order - 1) + (*history, BOUNDARY)
    return [padded[k : k + order] for k in range(len(history) + 1)]


def ngram_probability(histories, ngram, size, delta=0):
    """Of an n-gram's last symbol after the others: Eq. 11 with a `delta`, else Witten-Bell."""
    if not ngram:
        return 1 / size
    grams = (gram for history in histories for gram in padded_ngrams(history, len(ngram)))
    followers = Counter(gram[-1] for gram in grams if gram[:-1] == ngram[:-1])
    if delta:
        return (followers[ngram[-1]] + delta) / (followers.total() + delta * size)
    shorter = ngram_probability(histories, ngram[1:], size)
    if not followers:
        return shorter
    return (followers[ngram[-1]] + len(followers) * shorter) / (followers.total() + len(followers))


def own_shares(past, token):
    if not past:
        return [0] * 4
    shares = [past[-window:].count(token) / len(past[-window:]) for window in (8, 64, 1024)]
    followers = [second for first, second in pairwise(past[-1024:]) if first == past[-1]]
    return [*shares, (followers.count(token) + shares[-1]) / (len(followers) + 1)]


def icd9_codes(count):
    """Distinct three-digit codes, so that cat3 and cat4 agree."""
    return [code for code in map(str, range(290, 999)) if normalise(code, None, 0) > 0][:count]


def histories_of(patients, as_of=10**6, first_position=0):
    """Each patient is a list of (day, code) rows."""
    rows = [sorted({(day, normalise(code, None, 0)) for day, code in patient}) for patient in patients]
    count = len(rows)
    diagnoses = Events(
        np.cumsum([0, *map(len, rows)]),
        np.array([day for patient in rows for day, _ in patient], np.int32),
        np.array([code for patient in rows for _, code in patient], np.int64),
    )
    nothing = Events(np.zeros(count + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int64))
    columns = (np.full(count, value, np.int32) for value in (0, -9000, NO_DATE, NO_DATE, NO_DATE, as_of))
    positions = np.arange(count) + first_position
    return Histories([f"p{i}" for i in positions], positions, Patients(*columns), diagnoses, nothing, {})
