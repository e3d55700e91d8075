"""The risks that the service gave, and what clinicians did with its cards, from its audit."""

from collections.abc import Iterator
from datetime import date
from itertools import islice
from typing import Any

import orjson
import polars as pl

from zcor.app.database.audit import Record, read_records
from zcor.app.database.engine import open_database
from zcor.app.settings import Settings
from zcor.models.errors import InputError
from zcor.models.records.histories import DAYS_PER_YEAR
from zcor.training.programme.cards import CARD
from zcor.training.programme.issued import Reading, from_answers, read_scores

RECORDS_AT_ONCE = 20_000

Json = dict[str, Any]


class Audit:
    def __init__(self, settings: Settings) -> None:
        if settings.database_url is None and not (settings.state / "zcor.sqlite").is_file():
            raise InputError(f"there is no audit in {settings.state}: set ZCOR_STATE or ZCOR_DATABASE_URL")
        self._settings = settings
        self._shown: dict[str, tuple[str | None, date, str | None]] = {}
        self._feedback: dict[str, tuple[str, str | None]] = {}

    def scores(self) -> Iterator[pl.DataFrame]:
        """As `read_scores` gives them."""
        database = open_database(self._settings)
        try:
            records = read_records(database)
            while batch := list(islice(records, RECORDS_AT_ONCE)):
                if rows := [
                    _job_row(record) for record in batch if record.route == "/v1/jobs" and record.model
                ]:
                    yield from read_scores(pl.DataFrame(rows, infer_schema_length=None), Reading())
                answers = [
                    each for record in batch if record.route != "/v1/jobs" for each in self._read(record)
                ]
                if answers:
                    yield from_answers(answers, "the audit")
        finally:
            database.dispose()

    def cards(self) -> pl.DataFrame:
        """Once `scores` has been read. Of several answers to one card, the last stands."""
        rows = [(*shown, *self._feedback.get(card, (None, None))) for card, shown in self._shown.items()]
        return pl.DataFrame(rows, CARD, orient="row")

    def _read(self, record: Record) -> list[Json]:
        """The risk answers in a record, of which most routes have none."""
        result = orjson.loads(record.result)
        if not isinstance(result, dict):
            return []
        if record.route.endswith("/feedback"):
            self._feedback[_card_id(result["card"])] = result["outcome"], _reason(result)
        if result.get("resourceType") == "RiskAssessment":
            return [_from_assessment(result, record)]
        answer = result.get("answer") or result
        if not {"risk", "status", "model"} <= answer.keys():
            return []
        for card in result.get("cards", ()):
            self._shown[_card_id(card["uuid"])] = (
                record.patient_id,
                date.fromisoformat(answer["as_of"]),
                record.model,
            )
        return [answer | {"patient_id": record.patient_id}]


def _job_row(record: Record) -> Json:
    return {**orjson.loads(record.result), "patient_id": record.patient_id, "model": record.model}


def _card_id(uuid: str) -> str:
    return uuid.replace("-", "").lower()


def _reason(feedback: Json) -> str | None:
    """Its code. A display or a comment is free text, which may name the patient."""
    given = feedback.get("overrideReason") or feedback.get("override_reason") or []
    reasons = given if isinstance(given, list) else [given]
    return next((code for each in reasons if (code := (each.get("reason") or {}).get("code"))), None)


def _from_assessment(assessment: Json, record: Record) -> Json:
    """A RiskAssessment has the chances and the flags, and no score."""
    name, _, version = str(record.model).partition("@")
    risk = []
    for each in assessment.get("prediction", ()):
        start, end = (date.fromisoformat(each["whenPeriod"][side]) for side in ("start", "end"))
        percentage = each.get("probabilityDecimal")
        risk.append(
            {
                "horizon_years": round((end - start).days / DAYS_PER_YEAR),
                "probability": None if percentage is None else percentage / 100,
                "flagged": "coding" in each["qualitativeRisk"],
            }
        )
    return {
        "patient_id": record.patient_id,
        "as_of": assessment["occurrenceDateTime"],
        "status": assessment["meta"]["tag"][0]["code"],
        "model": {"name": name, "version": version, "demo": "security" in assessment["meta"]},
        "risk": risk,
    }
