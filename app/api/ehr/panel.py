"""One patient's panel: a result for each active risk model, with all that the page draws."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from fastapi import Response

from zcor.app.api.dependencies import RISK, Call, Reply, encode
from zcor.app.api.ehr.screening import screen
from zcor.app.api.ehr.wording import ModelWords, model_words
from zcor.app.api.problems import Problem
from zcor.app.api.registry import Loaded
from zcor.app.api.service import Service
from zcor.app.database.audit import new_id
from zcor.models.readers.fhir.bundle import Chart
from zcor.models.records.histories import to_day
from zcor.models.records.requests import from_records
from zcor.models.risk.scorer import Scorer
from zcor.models.risk.timeline import timeline
from zcor.models.risk.trajectory import trajectory

EVERY_WEEKS, POINTS = 13, 21


class Member(NamedTuple):
    scorer: Scorer
    words: ModelWords


def panel_models(service: Service) -> list[Loaded[Scorer]]:
    """The default model, in the version that answers by default, and then the other names in order."""
    models = service.models
    default = models.ready(RISK.name, None)
    first = {default.artifact.manifest.name: default} if default else {}
    others = [models.active[name] for name in sorted(models.names(RISK.name)) if name not in first]
    if not first and not others:
        raise Problem(404, "The service has no risk model.")
    return [*first.values(), *others]


def members_of(models: Sequence[Loaded[Scorer]]) -> list[Member]:
    return [Member(each.model, model_words(each.artifact.manifest)) for each in models]


def screen_panel(members: Sequence[Member], chart: Chart, as_of: date) -> list[Reply]:
    """The first reply holds the whole panel. Each holds one model's answer, for the audit."""
    history = from_records([chart.record], to_day(as_of))
    if history.invalid:
        raise Problem(422, f"No risk can be given: {history.invalid[0]}.")
    screened = [screen(scorer, chart, as_of) for scorer, _ in members]
    results = [
        {
            "answer": answer,
            "model": words,
            "timeline": timeline(scorer.model.categories, history),
            "points": trajectory(scorer.model, history, EVERY_WEEKS, POINTS),
        }
        for (scorer, words), (answer, _) in zip(members, screened, strict=True)
    ]
    panel = encode({"label": chart.label._asdict(), "results": results})
    return [
        Reply(b"" if place else panel, [chart.patient_id], [encode(answer)], tally)
        for place, (answer, tally) in enumerate(screened)
    ]


async def respond(call: Call, replies: Sequence[Reply], models: Sequence[Loaded[Scorer]]) -> Response:
    """An audit record names one model, so each further model gets a record of its own."""
    for each, model in zip(replies[1:], models[1:], strict=True):
        await replace(call, id=new_id()).respond(each, model)
    return await call.respond(replies[0], models[0])
