"""The study of how predictable a population's diagnoses are."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from zcor.app.console import log, progress_bar
from zcor.app.library.data import AsOf, Data, as_data
from zcor.app.library.reports import RESULTS, Report, check_folder
from zcor.app.library.store import advise_promotion, open_store
from zcor.models.errors import InputError
from zcor.models.files import atomically
from zcor.models.readers.tables.safe_csv import write_csv
from zcor.models.store.artifact import REPORT
from zcor.training.predictability.network import patient_page
from zcor.training.predictability.next_diagnoses import save_next_diagnoses
from zcor.training.predictability.report import report
from zcor.training.predictability.settings import Smoothing, StudySettings
from zcor.training.predictability.study import run_study
from zcor.training.reports.numbers import to_json

PATIENTS, PATIENT_PAGE = "patients.csv", "patient.html"


class PredictabilityReport(Report):
    def __init__(self, results: Mapping[str, Any], tables: list[pl.DataFrame]) -> None:
        files = {REPORT: report(dict(results)).encode(), RESULTS: to_json(results).encode()}
        super().__init__(files, pl.DataFrame(_headlines(*level) for level in results["levels"].items()))
        self._tables = tables

    @property
    def patients(self) -> pl.DataFrame:
        """Each patient's entropies and bounds."""
        if not self._tables:
            raise InputError(
                f"the patients' rows were not held in memory: they are in the output's {PATIENTS}"
            )
        return pl.concat(self._tables)

    def save(self, folder: str | Path) -> Path:
        page = super().save(folder)
        if self._tables:
            with atomically(page.with_name(PATIENTS)) as draft:
                write_csv(self.patients, draft)
        return page


def predictability(
    data: Data | str | Path,
    output: str | Path | None = None,
    *,
    paper_filters: bool = False,
    smoothing: Smoothing = "witten-bell",
    delta: float | None = None,
    max_codes: int | None = None,
    seed: int = 0,
    as_of: AsOf = None,
    name: str | None = None,
    store: str | Path | None = None,
    cluster: str | None = None,
    patient: str | None = None,
) -> PredictabilityReport:
    """Study how predictable the diagnoses are. With `name`, also store a next-diagnosis model.

    With `output`, the report is saved in that folder, and the patients' rows go there and not into memory.
    With a `patient`'s id, `patient.html` there draws their transitions.
    """
    if delta is not None and smoothing != "additive":
        raise InputError("--delta needs --smoothing additive")
    delta = StudySettings.delta if delta is None else delta
    max_codes = StudySettings.max_codes if max_codes is None else max_codes
    settings, models = StudySettings(paper_filters, smoothing, delta, max_codes, seed), open_store(store)
    if name is not None:
        models.check_name(name, "next-diagnoses")
    if output is not None:
        check_folder(Path(output))
    elif patient is not None:
        raise InputError("drawing a patient needs an output folder")

    tables: list[pl.DataFrame] = []
    with ExitStack() as stack:
        dataset = stack.enter_context(as_data(data).open(as_of, training=True, kinds=(), cluster=cluster))
        if patient is not None and output is not None:
            drawn = stack.enter_context(atomically(Path(output) / PATIENT_PAGE))
            drawn.write_text(patient_page(dataset, patient), encoding="utf-8")
        keep = tables.append if output is None else stack.enter_context(_writing(Path(output) / PATIENTS))
        study = run_study(dataset, settings, keep, cluster, progress_bar)
        found = PredictabilityReport(study.results, tables)
        where = "" if output is None else f" The report is {found.save(output)}."
    counts = ", ".join(f"{count:,} {status}" for status, count in study.statuses.items())
    log.warning("Patients: %s.%s", counts, where)
    if name is not None:
        artifact = save_next_diagnoses(study.corpus, dataset, settings, models, name, progress_bar)
        log.info("Saved %s.", artifact.reference)
        advise_promotion(models, artifact)
    return found


@contextmanager
def _writing(path: Path) -> Iterator[Callable[[pl.DataFrame], None]]:
    with atomically(path) as draft, draft.open("wb") as file:
        yield lambda rows: write_csv(rows, file, include_header=not file.tell())


def _headlines(level: str, found: Mapping[str, Any]) -> dict[str, Any]:
    """The means over patients, and how often the mixed model is right."""
    kinds = ("entropy", "predictability")
    means = {f"{kind}_{name}": each["mean"] for kind in kinds for name, each in found[kind].items()}
    hits = {top: found["predictors"]["mixed"][top]["mean"] for top in ("top_1", "top_5")}
    return {"level": level, **means, **hits}
