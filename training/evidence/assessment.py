"""The report on a risk model: its figures as JSON, the page that is written from that JSON, and headlines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

from zcor.models.progress import Progress, silent
from zcor.models.risk.model import RiskModel
from zcor.models.store.artifact import REPORT
from zcor.models.store.store import new_version
from zcor.training.cohorts.cohort import Cohorts, main_cohort
from zcor.training.evidence.consort import consort
from zcor.training.evidence.drivers import drivers
from zcor.training.evidence.fairness import BUILT_IN
from zcor.training.evidence.findings import Json, fairness, findings
from zcor.training.evidence.kinds import by_kind
from zcor.training.evidence.page import write_page
from zcor.training.evidence.page.summary import cautions, verdicts
from zcor.training.evidence.population import describe, onsets
from zcor.training.evidence.predictions import Predictions, outside_population, predict_cohorts
from zcor.training.evidence.timing import Latest, in_time
from zcor.training.reports.numbers import plain, to_json
from zcor.training.threads import meanwhile

FIGURES = "report.json"


@dataclass(frozen=True)
class Card:
    """What a report says that the cohorts cannot tell it. None of it may hold a path or a small count."""

    name: str
    settings: Json
    data: Mapping[str, Any]
    """The `fingerprint`, `first_date` and `last_date` of the data that the model was trained on."""
    demo: bool
    """Trained on simulated patients."""
    judged_on: str = "the quarter of the patients who were held out from training"
    cautions: Sequence[str] = ()
    recalibration: Mapping[str, Any] | None = None
    """As `data`, for the data that it was last recalibrated on."""
    threshold: Mapping[str, Any] | None = None
    """The same for the data that its threshold was set on since."""
    version: str = field(default_factory=new_version)
    by: Sequence[str] = ()
    """The groupings to judge fairness by. With none, sex and age."""
    development: Json | None = None
    """From `describe`, where the development patients are not at hand."""


class Assessment(NamedTuple):
    files: dict[str, bytes]
    metrics: Json
    """For the manifest, by horizon."""
    verdicts: list[str]
    """The summary's sentences."""
    version: str
    """Of the model, as the files name it."""


def assess(
    model: RiskModel,
    held_out: Cohorts,
    development: Cohorts,
    latest: Callable[[], Latest | None],
    card: Card,
    progress: Progress = silent,
) -> Assessment:
    """Judge the model on the held-out patients, beside baselines fitted on the development patients."""
    predictions = predict_cohorts(model, held_out, development, card.settings["seed"], progress)
    parts = {"development": development, "held out": held_out}
    return write_up(model, predictions, parts, latest(), card, progress)


def write_up(
    model: RiskModel,
    predictions: Sequence[Predictions],
    parts: Mapping[str, Cohorts],
    latest: Latest | None,
    card: Card,
    progress: Progress,
) -> Assessment:
    """The last of `parts` holds the judged patients."""
    first, judged = (list(parts.values())[place] for place in (0, -1))
    cohorts = [(part, cohort) for part, both in parts.items() for cohort in both.values()]
    # Horizon 0 leads only if there is no other: it is not a prediction of the future.
    usable = sorted((t for t in predictions if t.is_main and not t.shortfall()), key=lambda t: t.years == 0)
    by, seed = card.by or BUILT_IN, card.settings["seed"]

    def judge(predicted: Predictions) -> tuple[Predictions, Json]:
        fair = {"fairness": fairness(predicted, by, len(usable))} if predicted in usable else {}
        return predicted, findings(predicted, model.study) | fair

    with meanwhile() as threads:
        judging = threads.map(judge, predictions)
        overall = {
            "in_time": latest and in_time(model, first["screening"], latest, seed),
            "other_kinds": by_kind(model, usable[0]) if usable and usable[0].years else None,
            "drivers": drivers(model, usable[0], seed) if usable else None,
        }
        found = list(progress(judging, "Judging the model", len(predictions)))
    screened = {part: both["screening"] for part, both in parts.items() if "screening" in both}
    population = [card.development, *(describe(cohort, part, by) for part, cohort in screened.items())]
    figures = plain(
        {
            "name": card.name,
            "version": card.version,
            "written": date.today(),
            "simulated": card.demo or any(cohort.histories.simulated for _, cohort in cohorts),
            "trained_on_simulated": card.demo,
            "settings": card.settings | {"study": model.study.model_dump(mode="json")},
            "training_data": _identify(card.data),
            "recalibration_data": card.recalibration and _identify(card.recalibration),
            "threshold_data": card.threshold and _identify(card.threshold),
            "threshold_on_last_day": any(ensemble.hazards for ensemble in model.ensembles),
            "judged_on": card.judged_on,
            "baselines_cross_validated": len(parts) == 1,
            "cautions": [*card.cautions, *outside_population(model, main_cohort(judged))],
            "assumptions": main_cohort(first).assumptions,
            "consort": [flow for part, cohort in cohorts for flow in consort(cohort, part)],
            "population": list(filter(None, population)),
            "onsets": list(onsets(list(screened.values()))) if screened else [],
            "horizons": [each for predicted, each in found if predicted.is_main],
            "paper_design": [each for predicted, each in found if not predicted.is_main],
            **overall,
        }
    )
    files = {REPORT: write_page(figures).encode(), FIGURES: to_json(figures).encode()}
    metrics = {str(each["horizon_years"]): _headline(each) for each in figures["horizons"]}
    return Assessment(files, metrics, [*cautions(figures), *verdicts(figures)], card.version)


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
