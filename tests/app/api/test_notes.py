import json
import re
from pathlib import Path

import polars as pl
import pytest
from pydantic import ValidationError

from tests.tutorials import code_blocks, run_in_shell
from zcor.models.notes.requests import StayRequest

ROOT = Path(__file__).parents[3]
STAY = json.loads((ROOT / "examples" / "stay.json").read_text())
MANUAL = (ROOT / "docs" / "notes.md").read_text()


def verdicts(response):
    return "".join("+" if day["verdict"] == "positive" else "-" for day in response.json()["days"])


def test_the_manuals_concepts(server):
    request, answer = map(json.loads, re.findall(r"```json\n(.*?)```", MANUAL, re.DOTALL)[:2])
    assert server.client.post("/v1/notes/concepts", json=request).json() == answer


def test_spans(server):
    body = {"text": "😷 No zorbitis", "spans": [{"start": 5, "end": 13}]}
    (mention,) = server.client.post("/v1/notes/concepts", json=body).json()["mentions"]
    assert (mention["text"], mention["concept"], mention["assertion"]) == ("zorbitis", None, "absent")


def test_with_no_model_the_rule_decides_and_says_so(server):
    response = server.client.post("/v1/notes/phenotype", json=STAY)
    assert verdicts(response) == "---++++"
    assert response.json()["notices"][0]["code"] == "no_trained_model"
    own = STAY | {"phenotype": {"name": "fracture", "terms": ["rib fracture"]}, "as_of": "2024-03-05"}
    assert verdicts(server.client.post("/v1/notes/phenotype", json=own)) == "++"


def test_the_papers_rule_can_be_asked_for(server):
    notes = [
        {"time": f"2024-03-0{day}", "text": "No pneumonia." if day < 4 else "Pneumonia."}
        for day in range(1, 6)
    ]
    stay = {"admitted_at": "2024-03-01", "notes": notes}
    assert verdicts(server.client.post("/v1/notes/phenotype", json=stay)) == "---++"
    response = server.client.post("/v1/notes/phenotype", json=stay | {"rule": "assertion_majority"})
    assert (verdicts(response), response.json()["method"]) == ("-----", "assertion_majority")


@pytest.mark.parametrize(
    ("phenotype", "last"),
    [("cholera", "-"), ("nerve block", "+"), ({"name": "zorb", "terms": ["zorb"]}, "-")],
)
def test_a_phenotype_that_is_known_or_mentioned_or_spelt_out_is_answered(server, phenotype, last):
    assert (
        verdicts(server.client.post("/v1/notes/phenotype", json=STAY | {"phenotype": phenotype}))[-1] == last
    )


@pytest.mark.parametrize(
    ("route", "body"), [("phenotype", STAY), ("concepts", {"text": "Her cough and PNA"})]
)
def test_the_audit_holds_no_note_text(server, route, body):
    response = server.client.post(f"/v1/notes/{route}", json=body)
    (record,) = server.client.get(f"/v1/audit/{response.headers['x-audit-id']}").json()
    assert len(record["result"]["mentions"]) == len(response.json()["mentions"]) > 0
    assert not re.search(r'"text"|PNA|cough|cefepime', json.dumps(record) + server.log())


@pytest.mark.parametrize(
    ("route", "body", "status", "cause"),
    [
        ("concepts", {"text": "SECRET", "spans": [{"start": 0, "end": 7}]}, 422, "/spans/0"),
        ("concepts", {"text": "SECRET", "spans": [{"start": 2, "end": 2}]}, 422, "/spans/0"),
        (
            "concepts",
            {"text": "x" * 10**6, "spans": [{"start": 0, "end": 10**6}] * 6},
            413,
            "spans together",
        ),
        ("phenotype", STAY | {"notes": [{"time": "SECRET", "text": ""}]}, 422, "/notes/0/time"),
        ("phenotype", STAY | {"notes": [{"time": "9999-12-31T23:59Z", "text": ""}]}, 413, "1,000 days"),
        ("phenotype", STAY | {"as_of": "2024-03-05T10:00Z"}, 422, "all with an offset"),
        ("phenotype", STAY | {"phenotype": {"name": "x", "terms": ["?"]}}, 422, "/phenotype/terms/0"),
        ("phenotype?model=test", STAY | {"phenotype": "sepsis"}, 422, "not both"),
        ("phenotype?model=test", STAY | {"rule": "recent_evidence"}, 422, "not both"),
        ("phenotype", STAY | {"phenotype": "pnuemonia"}, 422, 'Did you mean \\"pneumonia'),
        ("concepts", {"text": "PNA " * 100_001}, 413, "100,000 mentions"),
        ("phenotype?model=test", STAY, 404, "not notes"),
    ],
)
def test_bad_requests(server, route, body, status, cause):
    response = server.client.post(f"/v1/notes/{route}", json=body)
    assert response.status_code == status and cause in response.text and "SECRET" not in response.text


def test_the_tutorial(tmp_path, serve):
    run_in_shell(code_blocks("notes.md", "sh")[:1], tmp_path)

    (report,) = tmp_path.glob("store/*/*/report.html")
    assert all(
        part in report.read_text()
        for part in ("Day 7+", "Aggregate", "Look-back", "types combined", "made-up")
    )
    metrics = json.loads((tmp_path / "evaluation" / "metrics.json").read_text())
    assert metrics["aggregate"]["f1"] > metrics["aggregate"]["rule_f1"] + 0.1 and not metrics["training_data"]

    table = pl.read_csv(tmp_path / "verdicts.csv")
    patient = table.filter(patient_id=table["patient_id"][0])
    stays, notes = (
        pl.read_csv(tmp_path / "new-stays" / name).filter(patient_id=patient["patient_id"][0])
        for name in ("stays.csv", "notes.csv")
    )
    body = {"admitted_at": stays["admitted_at"][0], "notes": notes.drop("patient_id").to_dicts()}
    answer = serve(tmp_path / "store").client.post("/v1/notes/phenotype", json=body).json()
    assert [day["score"] for day in answer["days"]] == patient["score"].to_list()
    assert answer["model"]["demo"] and table["demo"].all()


def test_errors_are_not_built_in_bulk():
    unknown, stay = dict.fromkeys(map(str, range(5000)), 0), {"admitted_at": "2020-01-01", "notes": []}
    phenotypes = (unknown, {"name": "gout", "terms": [1] * 5000}, {"name": "gout", "exclude": [1] * 5000})
    for body in (unknown, stay | {"notes": [unknown]}, *(stay | {"phenotype": each} for each in phenotypes)):
        with pytest.raises(ValidationError) as raised:
            StayRequest.model_validate(body)
        assert raised.value.error_count() == 1
