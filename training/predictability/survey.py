"""What is measured on every patient, shard by shard: the filters, Fig. 3, and each history's entropies."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from zcor.models.compiled import Floats, Ints
from zcor.models.icd.hierarchy import CODE, LEVELS, symbols
from zcor.models.icd.normalise import LOWEST_JUNK
from zcor.models.predictability.profile import (
    CORRELATED_BOUND,
    LENGTH,
    MEASURES,
    RANDOM,
    SHUFFLED_BOUND,
    Profiles,
    profiles,
)
from zcor.models.predictability.sequence import last_days
from zcor.models.records.histories import Events, Histories
from zcor.training.predictability.corpus import Drawn
from zcor.training.predictability.settings import MAX_VISIT_CODES, MIN_HISTORY_CODES, StudySettings

STATUSES = ("included", "invalid", "no_diagnoses", "too_short")
INCLUDED, INVALID, NO_DIAGNOSES, TOO_SHORT = range(len(STATUSES))

GAIN = "predictability_{}_gain"
"""The bound for the real order less that for shuffled visits."""
DISTRIBUTED = (*MEASURES[RANDOM:], GAIN)
BIN_WIDTHS = {"entropy": 0.25, "predictability": 0.025}

MONDAY = -3
"""Weeks are counted from this day."""


@dataclass
class Tallies:
    """Counts and sums, which add up across shards and do not grow with the number of patients."""

    counts: defaultdict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    """How often each value occurred, by the quantity's name."""
    totals: Counter[str] = field(default_factory=Counter)
    moments: dict[str, Floats] = field(default_factory=dict)
    """The sums of the 0th, 1st and 2nd powers."""

    def count(self, name: str, values: Ints) -> None:
        distinct, counts = np.unique(values, return_counts=True)
        self.counts[name].update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))

    def statuses(self) -> dict[str, int]:
        return {status: self.counts["status"][place] for place, status in enumerate(STATUSES)}

    def add(self, other: "Tallies") -> None:
        for name, counts in other.counts.items():
            self.counts[name].update(counts)
        self.totals.update(other.totals)
        for name, moments in other.moments.items():
            self.moments[name] = self.moments.get(name, 0) + moments


class Surveyed(NamedTuple):
    tallies: Tallies
    drawn: Drawn
    table: pl.DataFrame
    """A row for each patient."""


def survey(histories: Histories, settings: StudySettings) -> Surveyed:
    tallies = Tallies()
    offsets, days, codes = histories.diagnoses
    patient = np.repeat(np.arange(len(histories)), np.diff(offsets))
    read = days <= last_days(histories)[patient]
    patient, days, codes = patient[read], days[read], codes[read]

    visits = np.flatnonzero(np.diff(patient, prepend=-1) | np.diff(days, prepend=days[:1]))
    sizes, lengths = np.diff(visits, append=len(days)), np.bincount(patient, minlength=len(histories))
    _describe(tallies, patient[visits], days[visits], sizes)
    tallies.count("codes_per_patient", lengths[lengths > 0])
    tallies.count("code", symbols(codes, CODE))
    tallies.totals.update(
        visits=len(visits), diagnoses=len(days), unusable=int((histories.left_out.codes >= LOWEST_JUNK).sum())
    )
    tallies.totals.update(after_as_of=len(read) - len(days))

    status = np.where(lengths > 0, INCLUDED, NO_DIAGNOSES)
    if settings.paper_filters:
        large = sizes > MAX_VISIT_CODES
        kept = np.repeat(~large, sizes)
        lengths = np.bincount(patient[kept], minlength=len(histories))
        status[(status == INCLUDED) & (lengths < MIN_HISTORY_CODES)] = TOO_SHORT
        histories = replace(
            histories, diagnoses=Events(np.append(0, np.cumsum(lengths)), days[kept], codes[kept])
        )
        tallies.totals.update(large_visits=int(large.sum()), in_large_visits=int(sizes[large].sum()))
        tallies.totals.update(in_short_histories=int(lengths[status == TOO_SHORT].sum()))
    status[list(histories.invalid)] = INVALID
    tallies.count("status", status)

    measured, included = profiles(histories), np.flatnonzero(status == INCLUDED)
    tallies.totals.update(included=int(measured.values[included, 0, LENGTH].sum()))
    _distribute(tallies, measured.values[included])
    return Surveyed(
        tallies, Drawn.of(histories.take(included), settings.seed), _table(histories, status, measured)
    )


def _describe(tallies: Tallies, patient: Ints, days: Ints, sizes: Ints) -> None:
    """The arrays have an entry for each visit."""
    tallies.count("codes_per_visit", sizes)
    tallies.count("week", (days - MONDAY) // 7)
    same = patient[1:] == patient[:-1]
    owner, gaps = patient[1:][same], np.diff(days)[same]
    tallies.count("days_between_visits", gaps)

    ordered = np.sort(owner << 32 | gaps) & 0xFFFFFFFF
    _, first, count = np.unique(owner, return_index=True, return_counts=True)
    tallies.count(
        "median_days_between_visits", (ordered[first + (count - 1) // 2] + ordered[first + count // 2]) // 2
    )


def _distribute(tallies: Tallies, values: Floats) -> None:
    for place, level in enumerate(LEVELS):
        gain = values[:, place, CORRELATED_BOUND] - values[:, place, SHUFFLED_BOUND]
        for name, column in zip(DISTRIBUTED, (*values[:, place, RANDOM:].T, gain), strict=True):
            defined = column[~np.isnan(column)]
            # A bin holds its upper edge, so that a bound of 1 falls inside [0, 1].
            bins = np.ceil(defined / BIN_WIDTHS[name.partition("_")[0]] - 1e-9).astype(np.int64) - 1
            tallies.count(name.format(level), bins if name == GAIN else bins.clip(min=0))
            tallies.moments[name.format(level)] = np.array([len(defined), defined.sum(), (defined**2).sum()])


def _table(histories: Histories, status: Ints, measured: Profiles) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "patient_id": pl.Series(histories.ids, dtype=pl.String),
            "status": pl.Series(STATUSES).gather(status),
            "reason": pl.Series([histories.invalid.get(i) for i in range(len(histories))], dtype=pl.String),
            "simulated": np.full(len(histories), histories.simulated),
            **{name: column.round(6) for name, column in measured.columns().items()},
        },
        nan_to_null=True,
    )
