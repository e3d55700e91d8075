import gzip
import hmac
import json
import signal
from contextlib import ExitStack, closing
from datetime import date, timedelta
from http.client import HTTPConnection

import pytest
from pydantic import TypeAdapter

from zcor.app.api.schemas import EXAMPLE_PATIENT as PATIENT
from zcor.models.records.requests import from_records, parse_patient
from zcor.models.risk.scores import RiskAnswer

ANSWER = TypeAdapter(RiskAnswer)


def problem(response, status):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()


def test_one_patient_a_batch_and_the_library_give_the_same_answer(server, scorer):
    answer = server.client.post("/v1/score", json=PATIENT).json()
    assert answer["status"] == "scored"
    assert answer == scorer.score(from_records([parse_patient(json.dumps(PATIENT))], 0)).answers()[0]
    for copies in (2, 300):  # Scored on the spot, and in a thread.
        assert server.client.post("/v1/score/batch", json=[PATIENT] * copies).json() == [answer] * copies


def test_requests_that_arrive_together_each_get_their_own_answer(server):
    patients = [{**PATIENT, "patient_id": str(n), "birth_date": f"{1930 + 3 * n}-01-01"} for n in range(32)]
    patients[0]["diagnoses"] = patients[5]["sex"] = 7  # Unreadable bodies must not shift the others' answers.
    with ExitStack() as opened:
        links = [opened.enter_context(closing(HTTPConnection("127.0.0.1", server.port))) for _ in patients]
        server.process.send_signal(signal.SIGSTOP)  # So that they are all there when it next looks.
        try:
            for link, patient in zip(links, patients, strict=True):
                link.request("POST", "/v1/score", json.dumps(patient))
        finally:
            server.process.send_signal(signal.SIGCONT)
        together = [json.load(link.getresponse()) for link in links]
    assert together == [server.client.post("/v1/score", json=patient).json() for patient in patients]
    assert {answer["status"] for answer in together} == {"scored", "outside_population", 422}


def test_every_kind_of_answer_is_as_documented(server):
    patients = [
        {**PATIENT, "birth_date": "1935-01-01"},
        {**PATIENT, "diagnoses": []},
        {**PATIENT, "death_date": "2020-12-01"},
        {"sex": "F"},
        7,
    ]
    answers = server.client.post("/v1/score/batch?explain=true", json=patients).json()
    statuses = [answer["status"] for answer in answers]
    assert statuses == ["scored", "insufficient_history", "deceased", "invalid", "invalid"]
    assert answers[0]["explanation"]["reasons"] and answers[2]["explanation"] is None
    for answer in answers:
        assert ANSWER.dump_python(ANSWER.validate_json(json.dumps(answer)), mode="json") == answer
    assert server.client.post("/v1/score/batch", json=[]).json() == []


def test_as_of_is_today_by_default(server):
    undated = {key: value for key, value in PATIENT.items() if key != "as_of"}
    before = date.today().isoformat()
    assert before <= server.client.post("/v1/score", json=undated).json()["as_of"] <= date.today().isoformat()


def test_a_patient_with_20000_diagnoses_is_scored(server):
    days = (date(2021, 1, 1) - timedelta(place // 10) for place in range(20_000))
    diagnoses = [{"date": str(day), "code": f"E11.{place % 10}"} for place, day in enumerate(days)]
    answer = server.client.post("/v1/score", json={**PATIENT, "diagnoses": diagnoses}).json()
    assert (answer["status"], answer["entropy"]["cat1"]["length"]) == ("scored", 20_000)


@pytest.mark.parametrize(
    ("change", "pointer"),
    [
        ({"birth_date": "21/12/1947"}, "/birth_date"),
        ({"asof": "2020-01-01"}, "/asof"),
        ({"diagnoses": [{"date": "2020-01-01", "code": 1947}]}, "/diagnoses/0/code"),
        ({"diagnoses": [{"code": "I10"}] * 200_001}, "/diagnoses"),
    ],
)
def test_a_bad_field_is_pointed_at_without_its_value(server, change, pointer):
    response = server.client.post("/v1/score", json={**PATIENT, **change})
    assert problem(response, 422)["errors"][0]["pointer"] == pointer
    assert "1947" not in response.text and "x-audit-id" not in response.headers


def test_birth_after_as_of_is_malformed(server):
    response = server.client.post("/v1/score", json={**PATIENT, "birth_date": "2022-01-01"})
    assert "as_of" in problem(response, 422)["detail"]


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("modle=test", 422),
        ("model=test&model=test", 422),
        ("explain=maybe", 422),
        ("model=other", 404),
        ("model=test@1", 404),
    ],
)
def test_a_query_that_could_be_misread_is_refused(server, query, status):
    problem(server.client.post(f"/v1/score?{query}", json=PATIENT), status)


def test_unknown_routes_and_methods_are_problems(server):
    problem(server.client.get("/v2/score"), 404)
    response = server.client.get("/v1/score")
    assert problem(response, 405) and response.headers["allow"] == "POST"


def test_bodies_past_a_limit_are_refused(server):
    post = server.client.post
    assert "10,000 patients" in problem(post("/v1/score/batch", json=[0] * 10_001), 413)["detail"]
    assert (
        "values" in problem(post("/v1/score/batch", content=b"[%b[]]" % (b"[]," * 2_000_000)), 413)["detail"]
    )
    assert "recursion" in problem(post("/v1/score", content=b"[" * 100_000), 422)["detail"]


def test_gzip_is_read_whole_or_refused(server):
    def post(content, encoding="gzip"):
        return server.client.post("/v1/score", content=content, headers={"Content-Encoding": encoding})

    body = json.dumps(PATIENT).encode()
    assert post(gzip.compress(body[:50]) + gzip.compress(body[50:])).json() == post(body, "identity").json()
    problem(post(gzip.compress(body)[:-4]), 400)
    problem(post(body), 400)
    problem(post(body, "br"), 415)


def test_an_answer_has_its_audit_record(server):
    body = json.dumps([PATIENT, {**PATIENT, "patient_id": "audited"}]).encode()
    response = server.client.post("/v1/score/batch", content=body)
    records = server.client.get(f"/v1/audit/{response.headers['x-audit-id']}").json()
    assert [record["result"] for record in records] == response.json()
    assert [record["patient_id"] for record in records] == ["p1", "audited"]
    assert records[0]["model"] == "{name}@{version}".format(**response.json()[0]["model"])
    secret = (server.state / "audit-secret").read_bytes()
    assert records[0]["input_digest"] == hmac.new(secret, body, "sha256").hexdigest()
    assert server.client.post("/v1/audit/search", json={"patient_id": "audited"}).json() == records[1:]


def test_models_are_listed_with_their_reports(server):
    (model,) = (each for each in server.client.get("/v1/models").json() if each["name"] == "test")
    assert model["active"] and model["default"] and model["demo"]
    assert (model["kind"], model["target"], model["horizons"]) == ("risk", "dementia", [1, 5])
    report = server.client.get(model["report"])
    assert "<html" in report.text and report.headers["content-security-policy"].startswith("sandbox;")
    problem(server.client.get("/v1/models/test/1/report"), 404)
