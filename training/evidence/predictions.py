"""What the model and each baseline predicted for the rows of a cohort, a horizon at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from zcor.models.compiled import Bools, Floats
from zcor.models.icd.targets import Target
from zcor.models.progress import Progress
from zcor.models.risk.eligibility import first_days
from zcor.models.risk.model import RiskModel, Risks
from zcor.training.cohorts.cohort import MIN_FOLLOWED, Cohort, Cohorts, compact
from zcor.training.evidence.baselines import BASELINES, baseline_risks, cross_validated_risks
from zcor.training.evidence.sample import Sample, resample
from zcor.training.threads import meanwhile

MODEL = "model"
NOTABLE_SHARE = 0.02


@dataclass(frozen=True, repr=False, eq=False)
class Predictions:
    years: int
    cohort: Cohort
    """Of this horizon alone, without the rows that say nothing about it."""
    sample: Sample
    scores: dict[str, Floats]
    """The model's `score` under `MODEL`, and the baselines' probabilities."""
    probability: Floats
    flagged: Bools

    @property
    def is_main(self) -> bool:
        """A horizon is judged in the screening design. Horizon 0 exists in the paper's alone."""
        return self.cohort.design == "screening" or self.years == 0

    def high_risk(self, target: Target) -> Bools:
        """Whether a known comorbidity was on record by the index date."""
        since = first_days(self.cohort.histories.diagnoses, target.comorbidity_bounds())
        return since[self.cohort.rows.patient] <= self.cohort.rows.index_date

    def shortfall(self) -> str | None:
        """Why nothing can be said about this horizon, if so."""
        if self.cohort.design == "screening" and self.cohort.consort[self.years].followed < MIN_FOLLOWED:
            return f"fewer than {MIN_FOLLOWED} patients were followed that long"
        if not self.sample.is_enough():
            return "too few cases or non-cases"
        if any(np.isnan(scores).any() for scores in self.scores.values()):
            return "too few patients to fit the baselines"
        return None


def predict_cohorts(
    model: RiskModel, judged: Cohorts, development: Cohorts | None, seed: int, progress: Progress
) -> list[Predictions]:
    """Without development cohorts, the baselines are cross-validated on the judged patients."""
    judged = {design: answerable(model, cohort) for design, cohort in judged.items()}
    with meanwhile() as threads:
        tasks = [
            threads.submit(list, predict(model, *task, seed))
            for task in _cohorts_to_judge(judged, development)
        ]
        found = [each for task in progress(tasks, "Fitting the baselines") for each in task.result()]
    return sorted(found, key=lambda each: each.years)


def answerable(model: RiskModel, cohort: Cohort) -> Cohort:
    """Without the rows of an age or sex that the model did not learn from."""
    patient, index_date, *_ = cohort.rows
    return cohort.take(model.eligibility.check(cohort.histories, patient, index_date).reason == 0)


def outside_population(model: RiskModel, cohort: Cohort) -> Iterator[str]:
    """A caution, if `answerable` leaves out many."""
    everyone, answered = (each.rows.represents.sum() for each in (cohort, answerable(model, cohort)))
    if answered < (1 - NOTABLE_SHARE) * everyone:
        yield (
            f"About {1 - answered / everyone:.0%} of the index dates get no risk and are not judged, since "
            f"the model knows only ages {model.study.min_age} to {model.study.max_age or 'any'} and sex "
            f"{' or '.join(model.study.sexes)}."
        )


def predict(
    model: RiskModel, cohort: Cohort, learning: Cohort | None, names: Sequence[str], seed: int
) -> Iterator[Predictions]:
    """For each horizon. The baselines of those `names` are fitted on `learning`, if it is given."""
    cohort = cohort.known()
    with meanwhile() as threads:
        scoring = threads.submit(score_rows, model, cohort)
        if learning is None:
            baselines = cross_validated_risks(cohort, seed, names)
        else:
            baselines = baseline_risks(learning.known(), cohort, seed, names)
    risks, copies = scoring.result(), resample(len(cohort.histories), seed)
    for column, years in enumerate(cohort.horizons):
        place, known = model.horizons.index(years), cohort.rows.weight[:, column] > 0
        one = cohort.at(years).take(known)
        sample = Sample(one.rows.patient, one.rows.outcome[:, 0], one.rows.weight[:, 0], copies)
        scores = {MODEL: risks.score[known, place]}
        scores |= {name: each[known, column] for name, each in baselines.items()}
        yield Predictions(
            years, one, sample, scores, risks.probability[known, place], risks.flagged[known, place]
        )


def score_rows(model: RiskModel, cohort: Cohort) -> Risks:
    return model.risks(cohort.histories, cohort.rows.patient, cohort.rows.index_date)


def _cohorts_to_judge(
    judged: Cohorts, development: Cohorts | None
) -> Iterator[tuple[Cohort, Cohort | None, Sequence[str]]]:
    """Each cohort to judge, the one that its baselines learn from, and their names."""
    if "screening" in judged:
        yield judged["screening"], development["screening"] if development else None, tuple(BASELINES)
    for years in judged["paper"].horizons:
        learning = _alone(development["paper"], years) if development else None
        yield _alone(judged["paper"], years), learning, ("age_sex",) if years else tuple(BASELINES)


def _alone(cohort: Cohort, years: int) -> Cohort:
    """One horizon of the paper's design, in which each horizon has rows and patients of its own."""
    one = cohort.at(years)
    histories, rows = compact(one.histories, one.rows.take(one.rows.weight[:, 0] > 0))
    return replace(one, histories=histories, rows=rows)
