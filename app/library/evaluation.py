"""The report of `Model.evaluate`."""

from functools import cached_property

import numpy as np
import polars as pl

from zcor.app.console import log
from zcor.app.library.model import Model
from zcor.app.library.reports import Report, by_horizon
from zcor.app.library.store import advise_promotion
from zcor.models.errors import InputError
from zcor.models.store.artifact import REPORT
from zcor.models.store.store import Store
from zcor.training.evidence.predictions import MODEL, Predictions
from zcor.training.risk.evaluation import Evaluation


class EvaluationReport(Report):
    def __init__(self, evaluation: Evaluation, store: Store) -> None:
        assessment = evaluation.assess()
        super().__init__(assessment.files, by_horizon(assessment.metrics))
        self._evaluation, self._store = evaluation, store
        if self.results["simulated"]:
            log.warning("These figures rest on simulated patients, and are no clinical evidence.")
        log.warning("\n".join(assessment.verdicts))

    @cached_property
    def predictions(self) -> pl.DataFrame:
        """The rows behind `metrics`, one for each horizon, patient and index date. `save` leaves them out."""
        tables = [_table(each) for each in self._evaluation.predictions if each.is_main]
        return pl.concat(tables, how="diagonal").with_columns(simulated=self.results["simulated"])

    def recalibrate(self) -> Model:
        """Store a new version, with the same scores and with probabilities fitted to these patients."""
        if len(self._store.roots) > 1:  # In the user's store, a demo would answer without being asked for.
            raise InputError("recalibrating stores a new version, which the demo does not allow")
        artifact = self._evaluation.save_recalibrated(self._store)
        log.info("Report of the recalibrated version: %s", artifact.folder / REPORT)
        advise_promotion(self._store, artifact)
        return Model(artifact, self._store)


def _table(predicted: Predictions) -> pl.DataFrame:
    rows, baselines = predicted.cohort.rows, dict(predicted.scores)
    columns = {
        "patient_id": pl.Series(predicted.cohort.histories.ids, dtype=pl.String).gather(rows.patient),
        "index_date": pl.Series(rows.index_date, dtype=pl.Int32).cast(pl.Date),
        "horizon_years": np.full(len(rows.patient), predicted.years),
        "outcome": predicted.sample.case,
        "weight": predicted.sample.weight,
        "score": baselines.pop(MODEL),
        "probability": predicted.probability,
        "flagged": predicted.flagged,
        **{f"{name}_probability": values for name, values in baselines.items()},
    }
    return pl.DataFrame(columns, nan_to_null=True).cast({pl.Float32: pl.Float64})
