"""Scoring a chart that came from an EHR, and the sentences that a card and a RiskAssessment share."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from functools import cache
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Query

from zcor.app.api.drift import Tally
from zcor.app.api.problems import Problem
from zcor.models.readers.fhir.bundle import Chart
from zcor.models.readers.fhir.concepts import SnomedMap
from zcor.models.readers.fhir.resources import FhirError, PartialHistoryError
from zcor.models.records.histories import to_day
from zcor.models.records.requests import Day, Invalid, from_records
from zcor.models.risk.explanation import explain
from zcor.models.risk.scorer import Scorer
from zcor.models.risk.scores import HorizonRisk, RiskAnswer

SCREEN_ONLY = "This is a screen from the health record, not a diagnosis."
DEMO_WARNING = "Demo model, trained on simulated patients: not for clinical use."
LAST_YEAR = 9000


@cache
def snomed_map(path: Path | None) -> SnomedMap:
    if path is None:
        return {}
    from zcor.models.readers.fhir.snomed import load_snomed_map  # It needs Polars, which is slow to import.

    return load_snomed_map(path)


async def _as_of(
    as_of: Annotated[
        Day | None, Query(description="Nothing after this day is read; today if left out")
    ] = None,
    _format: Annotated[str | None, Query(include_in_schema=False)] = None,
    _pretty: Annotated[str | None, Query(include_in_schema=False)] = None,
) -> date:
    """FHIR clients may add `_format` and `_pretty` to any request. Neither changes the answer."""
    if as_of and as_of.year > LAST_YEAR:
        raise Problem(422, "as_of must be a date such as 2021-01-31")
    return as_of or date.today()


AsOf = Annotated[date, Depends(_as_of)]


@contextmanager
def located_errors(partial_status: int) -> Iterator[None]:
    try:
        yield
    except FhirError as error:
        status = partial_status if isinstance(error, PartialHistoryError) else 422
        raise Problem(
            status, str(error), errors=[{"pointer": error.expression, "detail": str(error)}]
        ) from None


def screen(scorer: Scorer, chart: Chart, as_of: date) -> tuple[RiskAnswer, Tally]:
    """What `/v1/score?explain=true` answers, with what the reading left out among its notices."""
    histories = from_records([chart.record], to_day(as_of))
    retired = isinstance(chart.record, Invalid)  # That is no fault of the call.
    if histories.invalid and not retired:
        raise Problem(422, f"the Patient cannot be scored: {histories.invalid[0]}")
    scores = scorer.score(histories)
    [answer] = scores.answers()
    [answer["explanation"]] = explain(scorer.model, histories, scores.risks)
    answer["notices"] += [{"code": "fhir_reading", "message": f"{remark}."} for remark in chart.remarks]
    return answer, Tally().add(scores)


def model_name(answer: RiskAnswer) -> str:
    model = answer["model"]
    return f"zcor model {model['name']}@{model['version']}{' (demo)' * model['demo']}"


def within(years: int) -> str:
    return f"within {years} year{'s' * (years > 1)}" if years else "at present"


def percent(probability: float) -> str:
    return "under 0.1%" if probability < 0.001 else f"{probability:.1%}"


def risk_sentence(outcome: str, risk: HorizonRisk) -> str:
    side = f"{'above' if risk['flagged'] else 'not above'} the screening threshold"
    if "probability" not in risk:
        return f"The score for {outcome} at present is {side}."
    low, high = map(percent, risk["probability_interval"])
    return (
        f"The chance of a first diagnosis of {outcome} {within(risk['horizon_years'])} is "
        f"{percent(risk['probability'])} (95% interval {low} to {high}), against "
        f"{percent(risk['reference_probability'])} for people of this age and sex. The score is {side}."
    )


def driver_sentences(answer: RiskAnswer) -> list[str]:
    """What raises the risk. What lowers it is left to the page, since nobody acts on it."""
    if not (explanation := answer["explanation"]) or not (reasons := explanation["reasons"]):
        return []
    return [f"Raised by: {'; '.join(reasons)}. These are associations, not causes."]
