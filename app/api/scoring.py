"""The risk model as the service holds it, and scoring the records of requests."""

import asyncio
from collections.abc import Sequence
from datetime import date

from zcor.app.api.registry import ModelKind
from zcor.app.api.service import Service
from zcor.models.records.histories import to_day
from zcor.models.records.requests import Invalid, PatientRecord, from_records
from zcor.models.risk.scorer import Scorer
from zcor.models.risk.scores import Answer
from zcor.models.store.artifact import Artifact

_gathering: dict[Scorer, list[tuple[PatientRecord, asyncio.Future[Answer]]]] = {}


def _load(artifact: Artifact) -> Scorer:
    scorer = Scorer(artifact)
    scorer.warm_up()
    return scorer


RISK = ModelKind("risk", _load)


def answers(
    service: Service, scorer: Scorer, records: Sequence[PatientRecord | Invalid], explained: bool = False
) -> list[Answer]:
    scores = scorer.score(from_records(records, to_day(date.today())), explain=explained)
    service.metrics.count_scores(scores)
    return scores.answers()


def score_with_others(service: Service, scorer: Scorer, record: PatientRecord) -> asyncio.Future[Answer]:
    """Requests that arrive in one turn of the event loop are scored as one shard. None waits for company.

    Most of the cost of scoring one patient is in the calls, not in the kernels, and they share that.
    """
    loop = asyncio.get_running_loop()
    if scorer not in _gathering:
        _gathering[scorer] = []
        loop.call_soon(_score_gathered, service, scorer)
    _gathering[scorer].append((record, answer := loop.create_future()))
    return answer


def _score_gathered(service: Service, scorer: Scorer) -> None:
    gathered = [(record, future) for record, future in _gathering.pop(scorer) if not future.cancelled()]
    try:
        given = answers(service, scorer, [record for record, _ in gathered])
    except Exception as error:
        for _, future in gathered:
            future.set_exception(error)
    else:
        for (_, future), answer in zip(gathered, given, strict=True):
            future.set_result(answer)
