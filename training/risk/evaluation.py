"""Judging a stored model on other data, and recalibrating it there."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from zcor.models.errors import CohortError, InputError
from zcor.models.progress import Progress, silent
from zcor.models.readers.dataset import Dataset
from zcor.models.records.histories import to_day
from zcor.models.risk.model import RiskModel
from zcor.models.risk.scorer import RETRAIN
from zcor.models.risk.storage import from_artifact
from zcor.models.store.artifact import Artifact
from zcor.models.store.store import Store
from zcor.training.cohorts.cohort import Cohort
from zcor.training.cohorts.draw import draw_cohort_sets
from zcor.training.cohorts.splits import FOLDS, split_patients
from zcor.training.evidence import timing
from zcor.training.evidence.assessment import Assessment, Card, write_up
from zcor.training.evidence.page.words import period, span
from zcor.training.evidence.predictions import Predictions, predict_cohorts, score_rows
from zcor.training.risk.calibration import recalibrate
from zcor.training.risk.settings import TrainingSettings
from zcor.training.risk.train import describe_data, reference, save

CROSS_FITTED = (
    "This version was recalibrated on these same patients, so its figures are cross-validated: in "
    f"{FOLDS} folds, each patient's probability and flag come from a recalibration without that patient."
)


class Evaluation:
    """The model's own study and seed choose the cohorts, so the rules are those that it was trained under."""

    def __init__(
        self,
        artifact: Artifact,
        dataset: Dataset,
        held_out: bool = False,
        progress: Progress = silent,
        cluster: str | None = None,
        since: date | None = None,
        until: date | None = None,
    ) -> None:
        """No index date is before `since`, and nothing after `until` is known."""
        if since and until and since >= until:
            raise InputError("the period to evaluate must start before it ends")
        self._manifest, self._held_out, self._progress = artifact.manifest, held_out, progress
        self._model, details = from_artifact(artifact), artifact.manifest.details
        self._simulated = dataset.simulated
        settings = TrainingSettings.model_validate(details["settings"] | {"study": self._model.study})
        # With training's ages the sample is the one that training drew. Those beyond the model's go later.
        ages = {name: details["settings"]["study"].get(name) for name in ("min_age", "max_age")}
        self._settings = settings = settings.model_copy(update={"until": until})
        requests = [
            each._replace(since=to_day(since)) for each in settings.requests("test" if held_out else "all")
        ]
        latest = [
            timing.latest_request(each, each.horizons[0]) for each in requests if each.design == "screening"
        ]
        study = settings.study.model_copy(update=ages)
        self._cohorts, self._latest = draw_cohort_sets(
            dataset, study, settings.seed, [requests, latest], progress, cluster
        )
        self.predictions = predict_cohorts(self._model, self._cohorts, None, settings.seed, progress)
        self._data = describe_data(dataset, self._cohorts)
        self._card = Card(
            artifact.reference,
            details["settings"],
            details["data"],
            artifact.manifest.demo,
            judged_on=f"{'held-out patients' if held_out else 'patients'} {period(self._data)}",
            cautions=list(self._cautions()),
            recalibration=details.get("recalibration"),
        )

    def assess(self) -> Assessment:
        card = replace(self._card, cautions=[*self._card.cautions, *self._recalibration_overlap()])
        return self._write_up(self._model, self.predictions, card)

    def _write_up(self, model: RiskModel, predictions: Sequence[Predictions], card: Card) -> Assessment:
        latest = None
        if (cohort := self._latest.get("screening")) is not None:
            learnt_until = max(each["last_date"] for each in (card.data, card.recalibration) if each)
            first_day = cohort.last_day - timing.latest_days(cohort.horizons[0])
            latest = timing.Latest(cohort, model, to_day(date.fromisoformat(learnt_until)) <= first_day)
        return write_up(model, predictions, {"evaluated": self._cohorts}, latest, card, self._progress)

    def save_recalibrated(self, store: Store) -> Artifact:
        """A new version: the same scores, with probabilities and thresholds fitted to these patients."""
        main = [predicted for predicted in self.predictions if predicted.is_main]
        fitted = [predicted for predicted in main if predicted.years and not predicted.shortfall()]
        if not fitted:
            why = "; ".join(f"{span(t.years)}: {t.shortfall() or 'it has no probability'}" for t in main)
            raise CohortError(f"no horizon can be recalibrated on these patients ({why})")
        cohort = self._cohorts["screening"].at(*(predicted.years for predicted in fitted))
        model = recalibrate(self._model, cohort, self._settings)
        predictions = [
            *self._cross_fit(cohort, fitted),
            *(predicted for predicted in self.predictions if predicted not in fitted),
        ]

        cautions = [*self._card.cautions, CROSS_FITTED]
        if kept := [span(predicted.years) for predicted in main if predicted not in fitted]:
            cautions.append(f"Not recalibrated, and so as in {self._card.name}: {', '.join(kept)}.")
        card = replace(self._card, name=self._manifest.name, cautions=cautions, recalibration=self._data)
        predictions.sort(key=lambda predicted: predicted.years)
        assessment = self._write_up(model, predictions, card)
        details = self._manifest.details | {
            "recalibration": self._data | {"of_version": self._manifest.version},
            "reference": reference(self._cohorts),
        }
        demo = self._manifest.demo or self._simulated
        return save(store, self._manifest.name, model, assessment, details, demo)

    def _cross_fit(self, cohort: Cohort, predictions: Sequence[Predictions]) -> list[Predictions]:
        folds = split_patients(cohort.histories.ids, self._settings.seed).fold
        predictions = [
            replace(t, probability=t.probability.copy(), flagged=t.flagged.copy()) for t in predictions
        ]
        for fold in self._progress(range(FOLDS), "Cross-validating the recalibration"):
            others = cohort.take(folds[cohort.rows.patient] != fold)
            model = recalibrate(self._model, others, self._settings)
            for predicted in predictions:
                rows = np.flatnonzero(folds[predicted.sample.patient] == fold)
                risks, place = (
                    score_rows(model, predicted.cohort.take(rows)),
                    model.horizons.index(predicted.years),
                )
                predicted.probability[rows], predicted.flagged[rows] = (
                    risks.probability[:, place],
                    risks.flagged[:, place],
                )
        return predictions

    def _cautions(self) -> Iterator[str]:
        if self._manifest.demo and not self._simulated:
            yield "This is a demo model, trained on simulated patients. It is not for clinical use."
        if self._model.is_outdated:
            yield RETRAIN["message"]
        trained_on = self._manifest.details["data"]
        if not _overlap(self._data, trained_on):
            return
        if self._data["fingerprint"] == trained_on["fingerprint"]:
            overlap = "This is the training data, so the dates overlap."
            advice = (
                "The model learnt from most of these patients, so the figures flatter it: use --held-out."
            )
        else:
            overlap = f"These dates overlap the training data, whose patients were {period(trained_on)}."
            advice = "If it held any of these patients, the figures flatter the model: use --held-out."
        if self._held_out:
            advice = "Only patients whom the split rule holds out are judged, which relies on unchanged ids."
        yield f"{overlap} {advice}"

    def _recalibration_overlap(self) -> Iterator[str]:
        if (earlier := self._card.recalibration) and _overlap(self._data, earlier):
            yield (
                "These dates overlap the data that this version was recalibrated on. For any patient in "
                "both, held out or not, the calibration and the threshold's figures are in-sample."
            )


def _overlap(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    return bool(max(one["first_date"], other["first_date"]) <= min(one["last_date"], other["last_date"]))
