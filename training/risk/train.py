"""Training from end to end: draw the cohorts, fit on one part, judge on the other, and store the result."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from zcor.models.errors import CohortError
from zcor.models.icd.cells import is_unusable
from zcor.models.progress import Progress, silent
from zcor.models.readers.dataset import Dataset
from zcor.models.records.histories import NO_DATE, to_date
from zcor.models.risk.model import RiskModel
from zcor.models.risk.storage import to_artifact
from zcor.models.store.artifact import Artifact
from zcor.models.store.store import Store
from zcor.training.cohorts.cohort import Cohorts, main_cohort
from zcor.training.cohorts.draw import Plan, draw_plans
from zcor.training.cohorts.review import NO_REVIEW, Review
from zcor.training.evidence import timing
from zcor.training.evidence.assessment import Assessment, Card, assess
from zcor.training.risk.fitting import fit_model
from zcor.training.risk.settings import TrainingSettings
from zcor.training.risk.sufficiency import require_follow_up
from zcor.training.threads import meanwhile, side_by_side

REFIT_ROWS = 16_000
"""Enough to show whether the recipe holds in later years."""


class Trained(NamedTuple):
    artifact: Artifact
    summary: list[str]


class Drawn(NamedTuple):
    development: Cohorts
    test: Cohorts
    earlier: Cohorts
    """The development patients, as if the data ended before its latest period."""
    latest: Cohorts
    """Everyone, in that period."""


class Order(NamedTuple):
    """One model to train."""

    name: str
    settings: TrainingSettings
    review: Review = NO_REVIEW
    by: Sequence[str] = ()
    """The groupings that its report judges fairness by."""


def train(
    dataset: Dataset, store: Store, name: str, settings: TrainingSettings, progress: Progress = silent
) -> Trained:
    (trained,) = train_several(dataset, store, [Order(name, settings)], progress)
    return trained


def train_several(
    dataset: Dataset,
    store: Store,
    orders: Sequence[Order],
    progress: Progress = silent,
    cluster: str | None = None,
) -> Iterator[Trained]:
    """Each model is the one that it would be alone. They share a seed, and the passes over the shards.

    A target with too few cases does not cost the others: its error comes once they are stored.
    """
    plans = [_plan(order.settings, order.review) for order in orders]
    cohorts = draw_plans(dataset, plans, orders[0].settings.seed, progress, cluster)
    fits = [partial(_fit, dataset, order, Drawn(*sets)) for order, sets in zip(orders, cohorts, strict=True)]
    faults = []
    with side_by_side(fits, progress) as results:
        for order, result in zip(orders, results, strict=True):
            try:
                model, assessment, details = result()
            except CohortError as error:
                faults.append(f"{order.name}: {error}" if len(orders) > 1 else str(error))
                continue
            artifact = save(store, order.name, model, assessment, details, dataset.simulated)
            yield Trained(artifact, [*assessment.verdicts, *_headlines(assessment, dataset.simulated)])
    if faults:
        raise CohortError("\n".join(faults))


def _fit(
    dataset: Dataset, order: Order, drawn: Drawn, progress: Progress
) -> tuple[RiskModel, Assessment, dict[str, Any]]:
    settings, development, test = order.settings, drawn.development, drawn.test
    if "screening" in development:
        for years in development["screening"].horizons:
            require_follow_up(development["screening"], years, test["screening"].consort[years].followed)
    data = describe_data(dataset, development)
    with meanwhile() as threads:
        latest = threads.submit(_fit_without_latest, drawn, settings)
        model = fit_model(development, settings, progress)
        cautions, chosen = _cautions(model, development, settings), settings.model_dump(mode="json")
        card = Card(order.name, chosen, data, dataset.simulated, cautions=cautions, by=order.by)
        assessment = assess(model, test, development, latest.result, card, progress)
    details = {"settings": card.settings, "data": data, "reference": reference(development)}
    return model, assessment, details | {"excluded_list": bool(order.review.excluded)}


def _plan(settings: TrainingSettings, review: Review) -> Plan:
    requests = [settings.requests("development"), settings.requests("test"), [], []]
    if settings.study.horizons[-1]:
        earlier = _for_next_year(settings)
        requests[2] = [
            each._replace(withheld_days=timing.latest_days(1))
            for each in earlier.requests("development")
            if each.design == "screening" or settings.recipe == "paper"
        ]
        requests[3] = [timing.latest_request(settings.requests("all")[-1], 1)]
    return Plan(settings.study, requests, review)


def _for_next_year(settings: TrainingSettings) -> TrainingSettings:
    study = settings.study.model_copy(update={"horizons": (1,)})
    return settings.model_copy(update={"study": study, "max_rows": min(settings.max_rows, REFIT_ROWS)})


def _fit_without_latest(drawn: Drawn, settings: TrainingSettings) -> timing.Latest | None:
    if not drawn.latest:
        return None
    try:
        earlier = fit_model(drawn.earlier, _for_next_year(settings), explains=False)
    except CohortError:
        return timing.Latest(drawn.latest["screening"], "the data before it is too little to train on", True)
    return timing.Latest(drawn.latest["screening"], earlier, True)


def _cautions(model: RiskModel, development: Cohorts, settings: TrainingSettings) -> list[str]:
    cautions = [
        f"The data holds too few patients of sex {sex}, so the model gives them no risk."
        for sex in settings.study.sexes
        if sex not in model.study.sexes
    ]
    target, names = settings.study.target, main_cohort(development).histories.of_kind("prescriptions").names
    if target.drugs and not any(map(target.matches_drug, set(names))):
        cautions.append("No prescription in the data names a target drug, so only diagnoses made a case.")
    if settings.drugs and not target.drugs:
        cautions.append(f"No drug stands for {target.title}, so only diagnoses made a case.")
    return cautions


def save(
    store: Store, name: str, model: RiskModel, assessment: Assessment, details: dict[str, Any], demo: bool
) -> Artifact:
    own_details, files = to_artifact(model)
    details = {**details, **own_details, "metrics": assessment.metrics}
    return store.save(
        name, "risk", demo=demo, details=details, files=files | assessment.files, version=assessment.version
    )


def describe_data(dataset: Dataset, cohorts: Cohorts) -> dict[str, Any]:
    last_day = main_cohort(cohorts).last_day
    if last_day == NO_DATE:  # The data has no diagnosis.
        last_day = dataset.last_day
    first_day = min(int(cohort.rows.index_date.min(initial=last_day)) for cohort in cohorts.values())
    return {
        "fingerprint": dataset.fingerprint,
        "patients": dataset.patients,
        "first_date": f"{to_date(first_day):%Y-%m}-01",  # Of the index dates. A day would be one patient's.
        "last_date": str(to_date(last_day)),
    }


def reference(cohorts: Cohorts) -> dict[str, float]:
    """What a service compares its traffic with. Scores need no entry, since percentiles are uniform here."""
    histories = main_cohort(cohorts).histories
    junk = int(np.count_nonzero(is_unusable(histories.left_out.codes)))
    return {"unusable_share": junk / max(junk + len(histories.diagnoses.codes), 1)}


def _headlines(assessment: Assessment, simulated: bool) -> list[str]:
    auc = f"AUC on held-out {'simulated ' * simulated}patients"
    return [
        f"{years}-year {auc}: {found['auc']:.3f} (age and sex alone: {found['age_sex_auc']:.3f})"
        for years, found in assessment.metrics.items()
        if "not_evaluated" not in found
    ]
