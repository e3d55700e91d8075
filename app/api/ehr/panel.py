"""One patient's panel: a result for each active risk model, with all that the page draws."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from zcor.app.api.dependencies import Reply, encode
from zcor.app.api.ehr.screening import screen
from zcor.app.api.ehr.wording import ModelWords, model_words
from zcor.app.api.problems import Problem
from zcor.app.api.registry import Loaded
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


def members_of(models: Sequence[Loaded[Scorer]]) -> list[Member]:
    return [Member(each.model, model_words(each.artifact.manifest)) for each in models]


def screen_panel(members: Sequence[Member], chart: Chart, as_of: date) -> tuple[bytes, list[Reply]]:
    """The whole panel, and each model's answer for the audit."""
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
    return panel, [Reply(b"", [chart.patient_id], [encode(answer)], tally) for answer, tally in screened]
