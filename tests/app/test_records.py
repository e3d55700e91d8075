import json
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"

PATIENTS = "patient_id;sex;birth_date;as_of\n007;female;1940-05-01;2021-01-01\nunborn;M;;\n"
DIAGNOSES = [("2014-01-05", "E835.2"), ("2020-03-01", "i10"), ("", "E11.9"), ("2016-03-01", "XX000")]


def upload(server, **texts):
    files = [{"name": name, "text": text} for name, text in texts.items()]
    return server.client.post("/v1/records", json={"files": files})


def score(server, patient):
    return server.client.post("/v1/score", json=patient).json()


def test_tables_give_a_body_with_the_same_answer(server):
    rows = "".join(f"007,{day},{code}\n" for day, code in DIAGNOSES)
    files = {"patients.csv": PATIENTS, "diagnoses.csv": f"patient_id,date,code\n{rows}"}
    read = upload(server, **files).json()
    direct = {"patient_id": "007", "sex": "F", "birth_date": "1940-05-01", "as_of": "2021-01-01"}
    direct |= {"diagnoses": [{"date": day or None, "code": code} for day, code in DIAGNOSES]}

    (patient,) = read["patients"]
    answer = score(server, patient)
    assert answer == score(server, direct)
    left_out = [notice for notice in answer["notices"] if notice["code"] != "missing_events"]
    assert (answer["status"], len(left_out)) == ("scored", 2)
    assert [each["patient_id"] for each in read["invalid"]] == ["unborn"]
    assert not list(server.state.glob("records-*"))


def test_a_bundle_gives_the_risk_of_the_fhir_route(server):
    bundle = (EXAMPLES / "bundle.json").read_text()
    (patient,) = upload(server, **{"chart.json": bundle}).json()["patients"]
    patient["as_of"] = "2021-01-01"
    assessment = server.client.post(
        "/fhir/RiskAssessment/$predict", json=json.loads(bundle), params={"as_of": patient["as_of"]}
    ).json()
    percentages = [100 * risk["probability"] for risk in score(server, patient)["risk"]]
    expected = [prediction["probabilityDecimal"] for prediction in assessment["prediction"]]
    assert percentages == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(
    ("files", "status", "cause"),
    [
        ({}, 422, "/files"),
        ({"../patients.csv": PATIENTS}, 422, "/files/0/name"),
        ({"patients.pdf": ""}, 422, "must end in"),
        ({"a/../../patients.csv": PATIENTS}, 422, "/files/0/name"),
        ({"patients.xlsx": "text"}, 422, "not a readable Excel workbook"),
        ({"patients.csv": PATIENTS, "patients (1).csv": PATIENTS}, 422, "two copies of patients.csv"),
        ({"é" * 200 + ".csv": ""}, 422, "too long"),
        ({"empty.csv": ""}, 422, "empty.csv"),
        ({"patients.csv": PATIENTS, "other.csv": PATIENTS}, 422, "diagnoses"),
        ({"many.dat": "".join(f"p{n},F,1940-01-01,2020-01-01,I10\n" for n in range(1001))}, 413, "1,000"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(server, files, status, cause):
    response = upload(server, **files)
    assert response.status_code == status
    assert cause in response.json()["detail"]
    assert str(server.state) not in response.text
