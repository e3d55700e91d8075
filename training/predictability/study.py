"""The whole study, from a data set to a folder of results."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from joblib import cpu_count

from zcor.models.errors import CohortError
from zcor.models.files import atomically
from zcor.models.icd.hierarchy import LEVELS
from zcor.models.parallel import map_shards
from zcor.models.progress import Progress, silent
from zcor.models.readers.dataset import Dataset
from zcor.models.records.histories import to_date
from zcor.models.store.artifact import MIN_PATIENTS, REPORT
from zcor.training.predictability import population
from zcor.training.predictability.corpus import FOLDS, Corpus, Sampler
from zcor.training.predictability.report import report
from zcor.training.predictability.settings import StudySettings
from zcor.training.predictability.survey import Tallies, survey
from zcor.training.predictability.validation import Validation
from zcor.training.reports.numbers import plain, to_json

RESULTS, PATIENTS = "report.json", "patients.csv"


class Study(NamedTuple):
    results: dict[str, Any]
    """What the JSON file holds."""
    statuses: dict[str, int]
    """How many patients have each status, with no count withheld."""
    corpus: Corpus


def run_study(
    dataset: Dataset,
    output: Path,
    settings: StudySettings,
    cluster: str | None = None,
    progress: Progress = silent,
) -> Study:
    """Write the report, its JSON and the per-patient table. If the study fails, `output` is as it was."""
    with (
        atomically(output / PATIENTS) as table,
        atomically(output / RESULTS) as json,
        atomically(output / REPORT) as page,
    ):
        with table.open("wb") as file:
            tallies, corpus = _survey_all(dataset, settings, file, cluster, progress)
        levels = population.distributions(tallies)
        for place, level in enumerate(LEVELS):
            levels[level] |= cross_validate(corpus, place, settings, progress)
        results = plain(
            {
                "simulated": dataset.simulated,
                "settings": asdict(settings),
                "data": {"fingerprint": dataset.fingerprint, "last_date": to_date(dataset.last_day)},
                "flow": population.flow(tallies),
                "sample": {
                    "patients": corpus.patients,
                    "diagnoses": corpus.diagnoses,
                    "complete": corpus.patients == tallies.statuses()["included"],
                },
                "descriptive": population.descriptive(tallies),
                "levels": levels,
            }
        )
        json.write_text(to_json(results), encoding="utf-8")
        page.write_text(report(results), encoding="utf-8")
    return Study(results, tallies.statuses(), corpus)


def cross_validate(
    corpus: Corpus, level: int, settings: StudySettings, progress: Progress = silent
) -> dict[str, Any]:
    validation = Validation(corpus, level, settings)
    folds = progress(range(FOLDS), f"Cross-validating {LEVELS[level]}", FOLDS)
    with ThreadPoolExecutor(min(cpu_count(), 4), "fold") as threads:
        return validation.summarise([validation.run(fold, threads) for fold in folds])


def _survey_all(
    dataset: Dataset, settings: StudySettings, table: IO[bytes], cluster: str | None, progress: Progress
) -> tuple[Tallies, Corpus]:
    tallies, sampler = Tallies(), Sampler(settings.max_codes)
    parts = map_shards(partial(survey, settings=settings), dataset.shards, cluster)
    for part in progress(parts, "Measuring each history", len(dataset.shards)):
        tallies.add(part.tallies)
        sampler.add(part.drawn)
        table.write(part.table.partition(b"\n")[2] if table.tell() else part.table)
    corpus = sampler.finish()
    if tallies.statuses()["included"] < MIN_PATIENTS:
        found = ", ".join(f"{count} {status}" for status, count in tallies.statuses().items())
        raise CohortError(f"the study needs {MIN_PATIENTS} included patients, and the data has {found}")
    if corpus.patients < MIN_PATIENTS:
        raise CohortError(
            f"fewer than {MIN_PATIENTS} patients fit in {settings.max_codes:,} codes: raise max-codes"
        )
    return tallies, corpus
