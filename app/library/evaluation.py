"""Judging stored models on data: the reports of `Model.evaluate` and `compare`, and new thresholds."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from zcor.app.console import log, progress_bar
from zcor.app.library.data import Data, as_data
from zcor.app.library.model import Model
from zcor.app.library.reports import RESULTS, Report, ReportWithRows, by_horizon, grouping_names, say
from zcor.app.library.store import advise_promotion
from zcor.models.errors import InputError
from zcor.models.readers.options import parse_date
from zcor.models.store.artifact import REPORT, Artifact
from zcor.models.store.store import Store
from zcor.training.cohorts.review import Review
from zcor.training.evidence.fairness import BUILT_IN, labels_of
from zcor.training.evidence.page import comparison
from zcor.training.evidence.predictions import MODEL, Predictions
from zcor.training.risk.evaluation import Evaluation, Scope

Names = str | Iterable[str] | None
Day = date | str | None


def groupings(data: Data | str | Path, by: Names) -> tuple[Data, tuple[str, ...]]:
    """The names in `by`, and the data with the attributes that they need."""
    names = grouping_names(by)
    return as_data(data).keeping(name for name in names if name not in BUILT_IN), names


def scope(held_out: bool, since: Day, until: Day, by: tuple[str, ...], review: Review) -> Scope:
    return Scope(held_out, parse_date(since), parse_date(until), by, review)


def set_threshold(
    artifact: Artifact, store: Store, data: Data, judged: Scope, rule: Mapping[str, Any], cluster: str | None
) -> Model:
    _refuse_demo(store, "a new threshold")
    with data.open(uses_as_of=False, cluster=cluster) as dataset:
        if dataset.fingerprint == artifact.manifest.details["data"]["fingerprint"]:
            judged = replace(judged, held_out=True)
        evaluation = Evaluation(artifact, dataset, judged, progress_bar, cluster)
        new, summary = evaluation.save_with_threshold(store, dataset, rule, cluster)
    log.warning("\n".join(summary))
    log.info("Report: %s", new.folder / REPORT)
    advise_promotion(store, new)
    return Model(new, store)


def _refuse_demo(store: Store, what: str) -> None:
    if len(store.roots) > 1:  # In the user's store, a demo would answer without being asked for.
        raise InputError(f"{what} stores a new version, which the demo does not allow")


def comparison_report(files: Mapping[str, bytes]) -> Report:
    results = json.loads(files[RESULTS])
    rows = [
        [found["horizon_years"], name, each["a"]["value"], each["b"]["value"], *each["difference"].values()]
        for found in results["horizons"]
        for name, each in found.get("figures", {}).items()
    ]
    figures = dict.fromkeys(("a", "b", "difference", "difference_low", "difference_high"), pl.Float64)
    metrics = pl.DataFrame(rows, {"horizon_years": pl.Int64, "figure": pl.String, **figures}, orient="row")
    say(results, [*results["cautions"], *comparison.sentences(results)])
    return Report(files, metrics)


class EvaluationReport(ReportWithRows):
    def __init__(self, evaluation: Evaluation, store: Store) -> None:
        assessment = evaluation.assess()
        super().__init__(assessment.files, by_horizon(assessment.metrics))
        self._evaluation, self._store = evaluation, store
        say(self.results, assessment.verdicts)

    @cached_property
    def predictions(self) -> pl.DataFrame:
        """The rows behind `metrics`, one for each horizon, patient and index date. `save` leaves them out."""
        by = self._evaluation.scope.by or BUILT_IN
        tables = [_table(each, by) for each in self._evaluation.predictions if each.is_main]
        return pl.concat(tables, how="diagonal").with_columns(simulated=self.results["simulated"])

    def recalibrate(self) -> Model:
        """Store a new version, with the same scores and with probabilities fitted to these patients."""
        _refuse_demo(self._store, "recalibrating")
        artifact = self._evaluation.save_recalibrated(self._store)
        log.info("Report of the recalibrated version: %s", artifact.folder / REPORT)
        advise_promotion(self._store, artifact)
        return Model(artifact, self._store)


def _table(predicted: Predictions, by: Iterable[str]) -> pl.DataFrame:
    cohort = predicted.cohort
    rows, baselines = cohort.rows, dict(predicted.scores)
    columns = {
        "patient_id": pl.Series(cohort.histories.ids, dtype=pl.String).gather(rows.patient),
        "index_date": pl.Series(rows.index_date, dtype=pl.Int32).cast(pl.Date),
        "horizon_years": np.full(len(rows.patient), predicted.years),
        "outcome": predicted.sample.case,
        "weight": predicted.sample.weight,
        "score": baselines.pop(MODEL),
        "probability": predicted.probability,
        "flagged": predicted.flagged,
        **{f"{name}_probability": values for name, values in baselines.items()},
        **{
            f"by_{name}": labels_of(name, cohort.histories, rows.patient, cohort.age).cast(pl.String)
            for name in (*by, *cohort.histories.attributes)
        },
    }
    return pl.DataFrame(columns, nan_to_null=True).cast({pl.Float32: pl.Float64})
