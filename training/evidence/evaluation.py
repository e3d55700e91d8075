"""Judging a stored model on other data, and recalibrating it there."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from zcor.models.errors import CohortError
from zcor.models.progress import Progress, silent
from zcor.models.readers.dataset import Dataset
from zcor.models.risk.storage import from_artifact
from zcor.models.store.artifact import Artifact
from zcor.models.store.store import Store
from zcor.training.cohorts.cohort import Cohort
from zcor.training.cohorts.draw import draw_cohorts
from zcor.training.cohorts.splits import FOLDS, split_patients
from zcor.training.evidence.assessment import Assessment, Card, write_up
from zcor.training.evidence.page.words import period, span
from zcor.training.evidence.predictions import Predictions, predict_cohorts, score_rows
from zcor.training.risk.calibration import recalibrate
from zcor.training.risk.fitting import cohort_requests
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
    ) -> None:
        self._manifest, self._held_out, self._progress = artifact.manifest, held_out, progress
        self._model, details = from_artifact(artifact), artifact.manifest.details
        self._simulated = dataset.simulated
        settings = TrainingSettings.model_validate(details["settings"] | {"study": self._model.study})
        requests = cohort_requests(settings, "test" if held_out else "all")
        drawn = draw_cohorts(dataset, settings.study, settings.seed, requests, progress, cluster)
        self._cohorts = {cohort.design: cohort for cohort in drawn}
        self.predictions = predict_cohorts(self._model, self._cohorts, None, settings.seed, progress)
        self._data = describe_data(dataset, self._cohorts)
        self._card = Card(
            artifact.reference,
            settings,
            details["data"],
            artifact.manifest.demo,
            judged_on=f"{'held-out patients' if held_out else 'patients'} {period(self._data)}",
            cautions=list(self._cautions()),
            recalibration=details.get("recalibration"),
        )

    def assess(self) -> Assessment:
        card = replace(self._card, cautions=[*self._card.cautions, *self._recalibration_overlap()])
        return write_up(self._model, self.predictions, {"evaluated": self._cohorts}, card, self._progress)

    def save_recalibrated(self, store: Store) -> Artifact:
        """A new version: the same scores, with probabilities and thresholds fitted to these patients."""
        main = [trial for trial in self.predictions if trial.is_main]
        fitted = [trial for trial in main if trial.years and not trial.shortfall()]
        if not fitted:
            why = "; ".join(f"{span(t.years)}: {t.shortfall() or 'it has no probability'}" for t in main)
            raise CohortError(f"no horizon can be recalibrated on these patients ({why})")
        cohort = self._cohorts["screening"].at(*(trial.years for trial in fitted))
        model = recalibrate(self._model, cohort, self._card.settings)
        trials = [
            *self._cross_fit(cohort, fitted),
            *(trial for trial in self.predictions if trial not in fitted),
        ]

        cautions = [*self._card.cautions, CROSS_FITTED]
        if kept := [span(trial.years) for trial in main if trial not in fitted]:
            cautions.append(f"Not recalibrated, and so as in {self._card.name}: {', '.join(kept)}.")
        card = replace(self._card, name=self._manifest.name, cautions=cautions, recalibration=self._data)
        trials.sort(key=lambda trial: trial.years)
        assessment = write_up(model, trials, {"evaluated": self._cohorts}, card, self._progress)
        details = self._manifest.details | {
            "recalibration": self._data | {"of_version": self._manifest.version},
            "reference": reference(self._cohorts),
        }
        demo = self._manifest.demo or self._simulated
        return save(store, self._manifest.name, model, assessment, details, demo)

    def _cross_fit(self, cohort: Cohort, trials: Sequence[Predictions]) -> list[Predictions]:
        folds = split_patients(cohort.histories.ids, self._card.settings.seed).fold
        trials = [replace(t, probability=t.probability.copy(), flagged=t.flagged.copy()) for t in trials]
        for fold in self._progress(range(FOLDS), "Cross-validating the recalibration"):
            others = cohort.take(folds[cohort.rows.patient] != fold)
            model = recalibrate(self._model, others, self._card.settings)
            for trial in trials:
                rows = np.flatnonzero(folds[trial.sample.patient] == fold)
                risks, place = score_rows(model, trial.cohort.take(rows)), model.horizons.index(trial.years)
                trial.probability[rows], trial.flagged[rows] = (
                    risks.probability[:, place],
                    risks.flagged[:, place],
                )
        return trials

    def _cautions(self) -> Iterator[str]:
        if self._manifest.demo and not self._simulated:
            yield "This is a demo model, trained on simulated patients. It is not for clinical use."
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
