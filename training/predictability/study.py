"""The whole study, from a data set to its results."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

import polars as pl
from joblib import cpu_count

from zcor.models.errors import CohortError
from zcor.models.icd.hierarchy import LEVELS
from zcor.models.parallel import map_shards
from zcor.models.progress import Progress, silent
from zcor.models.readers.dataset import Dataset
from zcor.models.records.histories import to_date
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.predictability import population
from zcor.training.predictability.corpus import FOLDS, Corpus, Sampler
from zcor.training.predictability.settings import StudySettings
from zcor.training.predictability.survey import Tallies, survey
from zcor.training.predictability.validation import Validation
from zcor.training.reports.numbers import plain
from zcor.training.threads import meanwhile

CODES_AT_ONCE = 10_000_000
"""Levels are validated side by side as far as this allows, since each needs its own memory."""


class Study(NamedTuple):
    results: dict[str, Any]
    """What the JSON file holds."""
    statuses: dict[str, int]
    """How many patients have each status, with no count withheld."""
    corpus: Corpus


def run_study(
    dataset: Dataset,
    settings: StudySettings,
    keep: Callable[[pl.DataFrame], object] = lambda rows: None,
    cluster: str | None = None,
    progress: Progress = silent,
) -> Study:
    """`keep` is given the per-patient table, a shard at a time."""
    tallies, sampler = Tallies(), Sampler(settings.max_codes)
    parts = map_shards(partial(survey, settings=settings), dataset.shards, cluster)
    for part in progress(parts, "Measuring each history", len(dataset.shards)):
        tallies.add(part.tallies)
        sampler.add(part.drawn)
        keep(part.table)
    corpus, statuses = sampler.finish(), tallies.statuses()
    if statuses["included"] < MIN_PATIENTS:
        found = ", ".join(f"{count} {status}" for status, count in statuses.items())
        raise CohortError(f"the study needs {MIN_PATIENTS} included patients, and the data has {found}")
    if corpus.patients < MIN_PATIENTS:
        raise CohortError(
            f"fewer than {MIN_PATIENTS} patients fit in {settings.max_codes:,} codes: raise max-codes"
        )

    levels = population.distributions(tallies)
    with meanwhile(max(1, CODES_AT_ONCE // corpus.diagnoses)) as threads:
        slowest_first = reversed(range(len(LEVELS)))
        tasks = {LEVELS[n]: threads.submit(cross_validate, corpus, n, settings) for n in slowest_first}
        for level, task in progress(tasks.items(), "Cross-validating", len(tasks)):
            levels[level] |= task.result()
    results = {
        "simulated": dataset.simulated,
        "settings": asdict(settings),
        "data": {"fingerprint": dataset.fingerprint, "last_date": to_date(dataset.last_day)},
        "flow": population.flow(tallies),
        "sample": {
            "patients": corpus.patients,
            "diagnoses": corpus.diagnoses,
            "complete": corpus.patients == statuses["included"],
        },
        "descriptive": population.descriptive(tallies),
        "levels": levels,
    }
    return Study(plain(results), statuses, corpus)


def cross_validate(corpus: Corpus, level: int, settings: StudySettings) -> dict[str, Any]:
    validation = Validation(corpus, level, settings)
    with ThreadPoolExecutor(min(cpu_count(), 4), "fold") as threads:
        return validation.summarise([validation.run(fold, threads) for fold in range(FOLDS)])
