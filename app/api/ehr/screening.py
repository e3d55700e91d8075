"""Scoring a chart that came from an EHR, and the sentences that a card and a RiskAssessment share."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from functools import cache
from pathlib import Path

from fastapi import Request

from zcor.app.api.calls import call_of, query
from zcor.app.api.openapi import MODEL_PARAMETER, query_parameter
from zcor.app.api.problems import Problem
from zcor.models.readers.fhir.bundle import Chart
from zcor.models.readers.fhir.concepts import SnomedMap
from zcor.models.readers.fhir.facts import PartialHistoryError
from zcor.models.readers.fhir.resources import FhirError
from zcor.models.records.histories import to_day
from zcor.models.records.requests import from_records
from zcor.models.risk.explanation import Effect, explain
from zcor.models.risk.scorer import Scorer
from zcor.models.risk.scores import Answer

PARAMETERS = [
    query_parameter("as_of", "Nothing after this day is read; today if left out", format="date"),
    MODEL_PARAMETER,
]
SCREEN_ONLY = "This is a screen from diagnosis codes, not a diagnosis."
DEMO_WARNING = "Demo model, trained on simulated patients: not for clinical use."
TOP_DRIVERS = 3

_KNOWN_PARAMETERS = {"as_of", "model", "_format", "_pretty"}
_LAST_YEAR = 9000


@cache
def snomed_map(path: Path | None) -> SnomedMap:
    if path is None:
        return {}
    from zcor.models.readers.fhir.snomed import load_snomed_map  # It needs Polars, which is slow to import.

    return load_snomed_map(path)


def as_of_day(request: Request) -> date:
    if not _KNOWN_PARAMETERS.issuperset(request.query_params):
        raise Problem(422, "unknown query parameter; this route takes as_of and model")
    try:
        text = query(request, "as_of")
        day = date.today() if text is None else date.fromisoformat(text)
    except ValueError:
        day = date.max
    if day.year > _LAST_YEAR:
        raise Problem(422, "as_of must be a date such as 2021-01-31")
    return day


@contextmanager
def located_errors(partial_status: int) -> Iterator[None]:
    try:
        yield
    except FhirError as error:
        status = partial_status if isinstance(error, PartialHistoryError) else 422
        raise Problem(
            status, str(error), errors=[{"pointer": error.expression, "detail": str(error)}]
        ) from None


def screen(request: Request, scorer: Scorer, chart: Chart, as_of: date) -> Answer:
    """What `/v1/score?explain=true` answers, with what the reading left out among its notices."""
    histories = from_records([chart.record], to_day(as_of))
    if histories.invalid:
        raise Problem(422, f"the Patient cannot be scored: {histories.invalid[0]}")
    scores = scorer.score(histories)
    call_of(request).service.metrics.count_scores(scores)
    [answer] = scores.answers()
    [answer["explanation"]] = explain(scorer.model, histories, scores.risks)
    answer["notices"] += [{"code": "fhir_reading", "message": f"{remark}."} for remark in chart.remarks]
    return answer


def model_name(answer: Answer) -> str:
    model = answer["model"]
    return f"zcor model {model['name']}@{model['version']}{' (demo)' * model['demo']}"


def outcome_name(answer: Answer) -> str:
    target = str(answer["model"]["target"])
    return (
        "dementia" if target.startswith("adrd") else {"mci": "mild cognitive impairment"}.get(target, target)
    )


def within(years: int) -> str:
    return f"within {years} year{'s' * (years > 1)}" if years else "at present"


def percent(probability: float) -> str:
    return "under 0.1%" if probability < 0.001 else f"{probability:.1%}"


def risk_sentence(answer: Answer, risk: Answer) -> str:
    side = f"{'above' if risk['flagged'] else 'not above'} the screening threshold"
    if "probability" not in risk:
        return f"The score for {outcome_name(answer)} at present is {side}."
    low, high = map(percent, risk["probability_interval"])
    return (
        f"The chance of a first diagnosis of {outcome_name(answer)} {within(risk['horizon_years'])} is "
        f"{percent(risk['probability'])} (95% interval {low} to {high}), against "
        f"{percent(risk['reference_probability'])} for people of this age and sex. The score is {side}."
    )


def driver_sentences(answer: Answer) -> list[str]:
    if not (explanation := answer["explanation"]):
        return []
    groups = [_driver(each["description"], each) for each in explanation["categories"][:TOP_DRIVERS]]
    codes = [
        _driver(f"{each['code']} {each['description']}", each) for each in explanation["codes"][:TOP_DRIVERS]
    ]
    return [
        f"What moves the risk {within(explanation['horizon_years'])} most: {'; '.join(groups)}.",
        f"Strongest codes: {'; '.join(codes)}.",
        "These are associations, not causes.",
    ]


def _driver(name: str, effect: Effect) -> str:
    direction = "raises it" if effect["effect"] > 0 else "lowers it" if effect["effect"] < 0 else "no change"
    return f"{name} ({direction})"
