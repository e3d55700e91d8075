"""Judging two stored models on the same patients."""

from collections.abc import Iterator
from datetime import date

from zcor.models.errors import InputError
from zcor.models.icd.targets import Target
from zcor.models.progress import Progress, silent
from zcor.models.readers.dataset import Dataset
from zcor.models.risk.storage import from_artifact
from zcor.models.store.artifact import REPORT, Artifact
from zcor.training.cohorts.draw import draw_cohort_sets
from zcor.training.cohorts.splits import split_patients
from zcor.training.evidence.assessment import FIGURES
from zcor.training.evidence.comparison import compare
from zcor.training.evidence.page.comparison import write_page
from zcor.training.evidence.page.words import period
from zcor.training.evidence.predictions import outside_population
from zcor.training.reports.numbers import plain, to_json
from zcor.training.risk.evaluation import Scope, cautions, recalibration_overlap
from zcor.training.risk.train import describe_data


def compare_models(
    a: Artifact,
    b: Artifact,
    dataset: Dataset,
    scope: Scope,
    progress: Progress = silent,
    cluster: str | None = None,
) -> dict[str, bytes]:
    """The report's files. The cohort is drawn as for an evaluation of `a`."""
    models = from_artifact(a), from_artifact(b)
    shared = [years for years in models[0].horizons if years in models[1].horizons]
    # Horizon 0 has a design of its own, and is no forecast.
    if not (horizons := tuple(filter(None, shared) if any(shared) else shared)):
        raise InputError(f"{a.reference} and {b.reference} have no horizon in common")
    settings = scope.settings(a, models[0])
    request = scope.requests(settings)[-1 if any(horizons) else 0]._replace(horizons=horizons)
    study = scope.study(a, models[0])
    (drawn,) = draw_cohort_sets(dataset, study, settings.seed, [[request]], progress, cluster, scope.review)
    cohort = drawn[request.design]
    if scope.held_out:  # Another seed holds out other patients.
        unseen = split_patients(cohort.histories.ids, b.manifest.details["settings"]["seed"]).within("test")
        cohort = cohort.take(unseen[cohort.rows.patient])
    data = describe_data(dataset, {cohort.design: cohort})

    def remarks() -> Iterator[str]:
        for letter, artifact, model in zip("AB", (a, b), models, strict=True):
            for caution in (
                *cautions(artifact.manifest, model, data, scope, dataset.simulated),
                *recalibration_overlap(artifact.manifest, data),
                *outside_population(model, cohort),
            ):
                yield f"{letter}: {caution}"
        first, second = (model.target for model in models)
        if _outcome(first) != _outcome(second):
            yield f"B's target ({second.name}) is not A's ({first.name}). Both are judged on A's."
        yield from cohort.assumptions

    figures = plain(
        {
            "a": a.reference,
            "b": b.reference,
            "written": date.today(),
            "simulated": dataset.simulated or a.manifest.demo or b.manifest.demo,
            "judged_on": f"{scope.patients} {period(data)}",
            "cautions": list(remarks()),
            "horizons": list(compare(models, cohort, settings.seed)),
        }
    )
    return {REPORT: write_page(figures).encode(), FIGURES: to_json(figures).encode()}


def _outcome(target: Target) -> tuple[object, ...]:
    return target.name, target.confirm_days, target.drugs, target.outcome_bounds().tolist()
