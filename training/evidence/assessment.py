"""The report on a risk model: its figures as JSON, the page that is written from that JSON, and headlines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from zcor.models.progress import Progress, silent
from zcor.models.risk.model import RiskModel
from zcor.models.store.artifact import REPORT
from zcor.training.evidence.consort import consort
from zcor.training.evidence.drivers import drivers
from zcor.training.evidence.findings import Json, findings
from zcor.training.evidence.page import write_page
from zcor.training.evidence.page.summary import verdict
from zcor.training.evidence.predictions import Predictions, predict_cohorts
from zcor.training.reports.numbers import plain, to_json
from zcor.training.risk.fitting import Cohorts
from zcor.training.risk.settings import TrainingSettings

FIGURES = "report.json"


@dataclass(frozen=True)
class Card:
    """What a report says that the cohorts cannot tell it. None of it may hold a path or a small count."""

    name: str
    settings: TrainingSettings
    data: Mapping[str, Any]
    """The `fingerprint`, `first_date` and `last_date` of the data that the model was trained on."""
    demo: bool
    """Trained on simulated patients."""
    judged_on: str = "the quarter of the patients who were held out from training"
    cautions: Sequence[str] = ()
    recalibration: Mapping[str, Any] | None = None
    """As `data`, for the data that it was last recalibrated on."""


class Assessment(NamedTuple):
    files: dict[str, bytes]
    metrics: Json
    """For the manifest, by horizon."""
    verdicts: list[str]
    """The summary's sentences."""


def assess(
    model: RiskModel, held_out: Cohorts, development: Cohorts, card: Card, progress: Progress = silent
) -> Assessment:
    """Judge the model on the held-out patients, beside baselines fitted on the development patients."""
    trials = predict_cohorts(model, held_out, development, card.settings.seed, progress)
    return write_up(model, trials, {"development": development, "held out": held_out}, card, progress)


def write_up(
    model: RiskModel,
    trials: Sequence[Predictions],
    parts: Mapping[str, Cohorts],
    card: Card,
    progress: Progress,
) -> Assessment:
    """The last of `parts` holds the judged patients."""
    *_, judged = parts.values()
    cohorts = [(part, cohort) for part, both in parts.items() for cohort in both.values()]
    found = [(trial, findings(trial, model.study)) for trial in progress(trials, "Judging the model")]
    # Horizon 0 leads only if there is no other: it is not a prediction of the future.
    usable = sorted((t for t in trials if t.is_main and not t.shortfall()), key=lambda t: t.years == 0)
    figures = plain(
        {
            "name": card.name,
            "simulated": card.demo or any(cohort.histories.simulated for _, cohort in cohorts),
            "trained_on_simulated": card.demo,
            "settings": card.settings.model_copy(update={"study": model.study}).model_dump(mode="json"),
            "training_data": _identify(card.data),
            "recalibration_data": card.recalibration and _identify(card.recalibration),
            "judged_on": card.judged_on,
            "baselines_cross_validated": len(parts) == 1,
            "cautions": list(card.cautions),
            "assumptions": [line for cohort in judged.values() for line in cohort.assumptions],
            "consort": [flow for part, cohort in cohorts for flow in consort(cohort, part)],
            "horizons": [each for trial, each in found if trial.is_main],
            "paper_design": [each for trial, each in found if not trial.is_main],
            "drivers": drivers(model, usable[0], card.settings.seed) if usable else None,
        }
    )
    files = {REPORT: write_page(figures).encode(), FIGURES: to_json(figures).encode()}
    metrics = {str(each["horizon_years"]): _headline(each) for each in figures["horizons"]}
    return Assessment(files, metrics, [*card.cautions, *map(verdict, figures["horizons"])])


def _identify(data: Mapping[str, Any]) -> Json:
    return {key: data[key] for key in ("fingerprint", "first_date", "last_date")}


def _headline(found: Json) -> Json:
    if found["not_evaluated"]:
        return {"not_evaluated": found["not_evaluated"]}
    (_, ours), *baselines = found["discrimination"].items()
    fit = found.get("calibration", {})
    return {
        "auc": ours["auc"]["value"],
        "auc_interval": [ours["auc"]["low"], ours["auc"]["high"]],
        **{f"{name}_auc": theirs["auc"]["value"] for name, theirs in baselines},
        **{name: fit[name]["value"] for name in ("slope", "observed_over_expected", "brier") if fit},
    }
