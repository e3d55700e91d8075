"""Training from end to end: draw the cohorts, fit on one part, judge on the other, and store the result."""

from typing import Any, NamedTuple

import numpy as np

from zcor.models.icd.cells import is_unusable
from zcor.models.progress import Progress, silent
from zcor.models.readers.dataset import Dataset
from zcor.models.records.histories import to_date
from zcor.models.risk.model import RiskModel
from zcor.models.risk.storage import to_artifact
from zcor.models.store.artifact import Artifact
from zcor.models.store.store import Store
from zcor.training.cohorts.cohort import Cohort
from zcor.training.cohorts.draw import draw_cohorts
from zcor.training.cohorts.splits import Part
from zcor.training.evidence.assessment import Assessment, Card, assess
from zcor.training.risk.fitting import Cohorts, cohort_requests, fit_model
from zcor.training.risk.settings import TrainingSettings
from zcor.training.risk.sufficiency import require_follow_up


class Trained(NamedTuple):
    artifact: Artifact
    summary: list[str]


def train(
    dataset: Dataset,
    store: Store,
    name: str,
    settings: TrainingSettings,
    progress: Progress = silent,
    cluster: str | None = None,
) -> Trained:
    development, test = split_cohorts(dataset, settings, progress, cluster)
    if "screening" in development:
        for years in development["screening"].horizons:
            require_follow_up(development["screening"], years, test["screening"].consort[years].followed)
    model = fit_model(development, settings, progress)

    cautions = [
        f"The data holds too few patients of sex {sex}, so the model gives them no risk."
        for sex in settings.study.sexes
        if sex not in model.study.sexes
    ]
    target, names = settings.study.target, _main(development).histories.drug_names
    if target.drugs and not any(map(target.matches_drug, set(names))):
        cautions.append("No prescription in the data names a target drug, so only diagnoses made a case.")
    data = describe_data(dataset, development)
    card = Card(name, settings, data, dataset.simulated, cautions=cautions)
    assessment = assess(model, test, development, card, progress)
    details = {
        "settings": settings.model_dump(mode="json"),
        "data": data,
        "reference": reference(development),
    }
    artifact = save(store, name, model, assessment, details, dataset.simulated)
    return Trained(artifact, [*cautions, *_headlines(assessment, dataset.simulated)])


def split_cohorts(
    dataset: Dataset, settings: TrainingSettings, progress: Progress = silent, cluster: str | None = None
) -> tuple[Cohorts, Cohorts]:
    """The development patients' cohorts, and the test patients'."""
    parts: tuple[Part, Part] = ("development", "test")
    requests = [request for part in parts for request in cohort_requests(settings, part)]
    cohorts = draw_cohorts(dataset, settings.study, settings.seed, requests, progress, cluster)
    half = len(cohorts) // 2
    return {each.design: each for each in cohorts[:half]}, {each.design: each for each in cohorts[half:]}


def save(
    store: Store, name: str, model: RiskModel, assessment: Assessment, details: dict[str, Any], demo: bool
) -> Artifact:
    own_details, files = to_artifact(model)
    details = {**details, **own_details, "metrics": assessment.metrics}
    return store.save(name, "risk", demo=demo, details=details, files=files | assessment.files)


def describe_data(dataset: Dataset, cohorts: Cohorts) -> dict[str, Any]:
    first_day = min(int(cohort.rows.index_date.min(initial=dataset.last_day)) for cohort in cohorts.values())
    return {
        "fingerprint": dataset.fingerprint,
        "patients": dataset.patients,
        "first_date": f"{to_date(first_day):%Y-%m}-01",  # Of the index dates. A day would be one patient's.
        "last_date": str(to_date(dataset.last_day)),
    }


def reference(cohorts: Cohorts) -> dict[str, float]:
    """What a service compares its traffic with. Scores need no entry, since percentiles are uniform here."""
    histories = _main(cohorts).histories
    junk = int(np.count_nonzero(is_unusable(histories.left_out.codes)))
    return {"unusable_share": junk / max(junk + len(histories.diagnoses.codes), 1)}


def _main(cohorts: Cohorts) -> Cohort:
    return cohorts.get("screening", cohorts["paper"])


def _headlines(assessment: Assessment, simulated: bool) -> list[str]:
    auc = f"AUC on held-out {'simulated ' * simulated}patients"
    return [
        f"{years}-year horizon: {found['not_evaluated']}"
        if "not_evaluated" in found
        else f"{years}-year {auc}: {found['auc']:.3f} (age and sex alone: {found['age_sex_auc']:.3f})"
        for years, found in assessment.metrics.items()
    ]
