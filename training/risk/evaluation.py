"""Judging a stored model on other data, and recalibrating it or setting its threshold there."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np

from zcor.models.errors import CohortError, InputError
from zcor.models.progress import Progress, silent
from zcor.models.readers.dataset import Dataset
from zcor.models.records.histories import to_day
from zcor.models.risk.model import RiskModel
from zcor.models.risk.scorer import RETRAIN
from zcor.models.risk.storage import from_artifact
from zcor.models.risk.study import Study
from zcor.models.store.artifact import Artifact, Manifest
from zcor.models.store.store import Store, new_version
from zcor.training.cohorts.cohort import Cohort, main_cohort
from zcor.training.cohorts.draw import draw_cohort_sets
from zcor.training.cohorts.review import NO_REVIEW, Review
from zcor.training.cohorts.sampling import Request
from zcor.training.cohorts.splits import FOLDS, split_patients
from zcor.training.evidence import timing
from zcor.training.evidence.assessment import FIGURES, Assessment, Card, write_up
from zcor.training.evidence.page.words import period, span
from zcor.training.evidence.predictions import Predictions, predict_cohorts, score_rows
from zcor.training.reports.numbers import Json
from zcor.training.risk.calibration import recalibrate
from zcor.training.risk.settings import TrainingSettings
from zcor.training.risk.thresholds import with_thresholds
from zcor.training.risk.train import Trained, describe_data, reference, save

CROSS_FITTED = (
    "This version was recalibrated on these same patients, so its figures are cross-validated: in "
    f"{FOLDS} folds, each patient's probability and flag come from a recalibration without that patient."
)


@dataclass(frozen=True)
class Scope:
    """Whom and when to judge. A model's own study and seed choose the rest, as they did in training."""

    held_out: bool = False
    since: date | None = None
    """No index date is before this day."""
    until: date | None = None
    """Nothing after this day is known."""
    by: Sequence[str] = ()
    review: Review = NO_REVIEW

    def __post_init__(self) -> None:
        if self.since and self.until and self.since >= self.until:
            raise InputError("the period to evaluate must start before it ends")

    @property
    def patients(self) -> str:
        return "held-out patients" if self.held_out else "patients"

    def settings(self, artifact: Artifact, model: RiskModel) -> TrainingSettings:
        stored = artifact.manifest.details["settings"]
        return TrainingSettings.model_validate(stored | {"study": model.study, "until": self.until})

    def study(self, artifact: Artifact, model: RiskModel) -> Study:
        """With training's ages the sample is the one that training drew. Any beyond the model's go later."""
        asked = artifact.manifest.details["settings"]["study"]
        return model.study.model_copy(update={name: asked.get(name) for name in ("min_age", "max_age")})

    def requests(self, settings: TrainingSettings) -> list[Request]:
        requests = settings.requests("test" if self.held_out else "all")
        return [each._replace(since=to_day(self.since)) for each in requests]


class Evaluation:
    def __init__(
        self,
        artifact: Artifact,
        dataset: Dataset,
        scope: Scope,
        progress: Progress = silent,
        cluster: str | None = None,
    ) -> None:
        self._manifest, self._progress, self.scope = artifact.manifest, progress, scope
        self._model, details = from_artifact(artifact), artifact.manifest.details
        self._simulated = dataset.simulated
        self._settings = scope.settings(artifact, self._model)
        requests = scope.requests(self._settings)
        latest = [
            timing.latest_request(each, each.horizons[0]) for each in requests if each.design == "screening"
        ]
        self._cohorts, self._latest = draw_cohort_sets(
            dataset,
            scope.study(artifact, self._model),
            self._settings.seed,
            [requests, latest],
            progress,
            cluster,
            scope.review,
        )
        self._data = describe_data(dataset, self._cohorts)
        self._card = Card(
            self._manifest.name,
            details["settings"],
            details["data"],
            self._manifest.demo,
            judged_on=f"{scope.patients} {period(self._data)}",
            cautions=list(cautions(self._manifest, self._model, self._data, scope, self._simulated)),
            recalibration=details.get("recalibration"),
            threshold=details.get("threshold"),
            version=self._manifest.version,
            by=scope.by,
            development=_development(artifact),
        )

    @cached_property
    def predictions(self) -> list[Predictions]:
        return self._predict(self._model)

    def _predict(self, model: RiskModel) -> list[Predictions]:
        return predict_cohorts(model, self._cohorts, None, self._settings.seed, self._progress)

    def assess(self) -> Assessment:
        return self._write_up(self._model, self.predictions, self._with_overlap(self._card))

    def _with_overlap(self, card: Card) -> Card:
        return replace(card, cautions=[*card.cautions, *recalibration_overlap(self._manifest, self._data)])

    def save_with_threshold(
        self, store: Store, dataset: Dataset, rule: Mapping[str, Any], cluster: str | None = None
    ) -> Trained:
        """A new version that differs only in its flags. `rule` is from `threshold_rule`."""
        changed = TrainingSettings.model_validate({**dict(self._settings), **rule})
        day = main_cohort(self._cohorts).last_day
        model = with_thresholds(self._model, dataset, day, changed, cluster, self.scope.review)
        settings = self._card.settings | dict(rule)
        card = replace(self._card, settings=settings, threshold=self._data, version=new_version())
        assessment = self._write_up(model, self._predict(model), self._with_overlap(card))
        details = self._manifest.details | {
            "settings": settings,
            "threshold": self._data | {"of_version": self._manifest.version},
        }
        return Trained(self._save(store, model, assessment, details), assessment.verdicts)

    def _save(
        self, store: Store, model: RiskModel, assessment: Assessment, details: dict[str, Any]
    ) -> Artifact:
        demo = self._manifest.demo or self._simulated
        return save(store, self._manifest.name, model, assessment, details, demo)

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

        remarks = [*self._card.cautions, CROSS_FITTED]
        if kept := [span(predicted.years) for predicted in main if predicted not in fitted]:
            remarks.append(f"Not recalibrated, and so as in {self._card.version}: {', '.join(kept)}.")
        card = replace(
            self._card, cautions=remarks, recalibration=self._data, threshold=None, version=new_version()
        )
        predictions.sort(key=lambda predicted: predicted.years)
        assessment = self._write_up(model, predictions, card)
        details = self._manifest.details | {
            "recalibration": self._data | {"of_version": self._manifest.version},
            "reference": reference(self._cohorts),
        }
        details.pop("threshold", None)
        return self._save(store, model, assessment, details)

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


def _development(artifact: Artifact) -> Json | None:
    """The stored description of the patients whom it learnt from. A report of 0.1.0 has none."""
    stored = json.loads(artifact.read(FIGURES)) if FIGURES in artifact.manifest.files else {}
    return next((each for each in stored.get("population", ()) if each["part"] == "development"), None)


def cautions(
    manifest: Manifest, model: RiskModel, data: Json, scope: Scope, simulated: bool
) -> Iterator[str]:
    if manifest.demo and not simulated:
        yield "This is a demo model, trained on simulated patients. It is not for clinical use."
    if model.is_outdated:
        yield RETRAIN["message"]
    if model.study.onset_table != bool(scope.review.onsets):
        outcome = "the site's table of onsets" if scope.review.onsets else "the target's codes"
        yield f"The outcome here is {outcome}, which is not the outcome that the model learnt."
    if manifest.details.get("excluded_list") and not scope.review.excluded:
        yield "Training left out a list of patients, and no such list was given here: use --exclude."
    trained_on = manifest.details["data"]
    if not _overlap(data, trained_on):
        return
    if data["fingerprint"] == trained_on["fingerprint"]:
        overlap = "This is the training data, so the dates overlap."
        advice = "The model learnt from most of these patients, so the figures flatter it: use --held-out."
    else:
        overlap = f"These dates overlap the training data, whose patients were {period(trained_on)}."
        advice = "If it held any of these patients, the figures flatter the model: use --held-out."
    if scope.held_out:
        advice = "Only patients whom the split rule holds out are judged, which relies on unchanged ids."
    yield f"{overlap} {advice}"


def recalibration_overlap(manifest: Manifest, data: Json) -> Iterator[str]:
    if (earlier := manifest.details.get("recalibration")) and _overlap(data, earlier):
        yield (
            "These dates overlap the data that this version was recalibrated on. For any patient in "
            "both, held out or not, the calibration and the threshold's figures are in-sample."
        )


def _overlap(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    return bool(max(one["first_date"], other["first_date"]) <= min(one["last_date"], other["last_date"]))
