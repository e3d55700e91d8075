"""The monitor on the audit of a real service."""

from datetime import date, timedelta

import polars as pl
import pytest

import zcor
from tests.models.readers.fhir.builders import bundle, renderings
from tests.servers import released_store
from zcor.app.library.audited import Audit
from zcor.app.settings import load_settings

HOOK = "/cds-services/dementia-risk"


def outcomes_of(ids, born, as_of):
    """Everyone is followed for 400 days, and every other patient is diagnosed on the hundredth."""
    patients = pl.DataFrame({"patient_id": ids, "sex": "F", "birth_date": born, "site": "North"})
    diagnoses = pl.DataFrame({"patient_id": ids[::2], "date": as_of + timedelta(100), "code": "G30.9"})
    seen = patients.select("patient_id", date=as_of + timedelta(400), code=pl.lit("I10"))
    return zcor.read(patients=patients, diagnoses=pl.concat([diagnoses, seen]))


def test_every_route_and_the_cards_reach_the_monitor(serve, trained_store, hook_call, frail, tmp_path):
    server, as_of, earlier = serve(trained_store), date(2022, 1, 1), date.today() - date(2022, 1, 1)
    history = [
        each | {"date": str(date.fromisoformat(each["date"]) - earlier)} for each in frail["diagnoses"]
    ]
    records = [
        frail | {"patient_id": f"p{i}", "birth_date": "1933-01-01", "diagnoses": history} for i in range(44)
    ]
    dated = [record | {"as_of": str(as_of)} for record in records]

    def post(path, body):
        return server.client.post(path, json=body).raise_for_status().json()

    cards = [post(f"{HOOK}?as_of={as_of}", hook_call(record))["cards"][0] for record in records[:39]]
    post(f"{HOOK}?as_of={as_of}", hook_call(records[0]))
    accepted = {"outcome": "accepted", "acceptedSuggestions": [{"id": "any"}]}
    reason = {"reason": {"code": "declined", "display": "MARKER"}, "userComment": "MARKER"}
    answers = [accepted] * 21 + [{"outcome": "overridden", "overrideReason": reason}] * 15
    feedback = [
        {"card": card["uuid"].upper(), "outcomeTimestamp": "2022-01-01T10:15:00Z", **answer}
        for card, answer in zip(cards, answers, strict=False)
    ]
    post(f"{HOOK}/feedback", {"feedback": feedback})
    [risk, _] = post("/v1/score", dated[39])["risk"]
    post("/v1/score/batch", [*dated[40:42], {"patient_id": "invalid"}])
    post("/v1/trajectory", dated[0])
    post(f"/fhir/RiskAssessment/$predict?as_of={as_of}", bundle(*renderings(records[42])["encounters"]))
    pl.DataFrame(dated[43:]).drop(pl.selectors.list()).write_csv(tmp_path / "patients.csv")
    pl.DataFrame(history).with_columns(patient_id=pl.lit("p43")).write_csv(tmp_path / "diagnoses.csv")
    server.finished(server.submit(tmp_path))

    ids = [record["patient_id"] for record in records]
    with outcomes_of(ids, "1933-01-01", as_of) as outcomes:
        report = zcor.monitor(
            outcomes=outcomes, audit={"state": server.state}, by="site", store=trained_store
        )
    rows = report.predictions.filter(kind="overall")
    assert sorted(rows["patient_id"]) == sorted(ids)
    assert rows["probability"].to_list() == pytest.approx([risk["probability"]] * 44)
    assert (rows["flagged"].all(), rows["observed"].sum()) == (True, 22)

    used = report.results["models"][0]["cards"]
    counts = {"patients_rounded_up": 40, "accepted": 30, "overridden": 20, "unanswered": None}
    assert [each["name"] for each in used["actions"] if counts.items() <= each.items()] == [
        "All",
        "2022-01",
        "North",
    ]
    assert used["override_reasons"] == {"declined": 20}
    assert "Why cards were overridden" in report.html
    assert "MARKER" not in report.html


def test_the_audit_of_the_first_release_is_read(tmp_path):
    released_store(tmp_path)
    scores = pl.concat(Audit(load_settings(state=tmp_path / "released/state")).scores(), how="diagonal")
    scored = scores.filter(status="scored")
    assert scored["probability_1y"].count() == len(scored) > 1
    with pytest.raises(zcor.InputError, match="there is no audit"):
        zcor.monitor(outcomes="data", audit={"state": tmp_path / "mistyped"})
