import pytest

from zcor.app.api.schemas import EXAMPLE_PATIENT
from zcor.models.readers.dataset import open_dataset
from zcor.models.store.store import Store
from zcor.training.predictability import train_next_diagnoses

DIABETIC = EXAMPLE_PATIENT | {
    "diagnoses": [{"date": f"2020-{month:02}-01", "code": "E11.9"} for month in range(1, 13)]
}


@pytest.fixture(scope="module")
def client(simulated_folder, tmp_path_factory, serve_module):
    root = tmp_path_factory.mktemp("store")
    with open_dataset(str(simulated_folder)) as dataset:
        train_next_diagnoses(dataset, Store(root), "next")
    return serve_module(root).client


def ask(client, patient=DIABETIC, **parameters):
    return client.post("/v1/next-diagnoses", json=patient, params=parameters)


def test_answers_as_documented_and_is_audited(client):
    response = ask(client)
    answer = response.json()
    schema = client.get("/openapi.json").json()["components"]["schemas"]["NextDiagnosesAnswer"]
    assert set(answer) == set(schema["required"])
    assert (answer["level"], answer["length"], answer["model"]["demo"]) == ("cat3", 12, True)
    chances = [each["probability"] for each in answer["predictions"]]
    assert len(chances) == 5 and chances == sorted(chances, reverse=True)
    assert "diabetes" in answer["predictions"][0]["description"].lower()
    (record,) = client.get(f"/v1/audit/{response.headers['x-audit-id']}").json()
    assert (record["patient_id"], record["result"]) == ("p1", answer)


@pytest.mark.parametrize(("level", "code"), [("cat1", "240-279"), ("cat3", "250"), ("cat4", "E11.9")])
def test_each_level_names_its_own_codes(client, level, code):
    assert [each["code"] for each in ask(client, level=level, top=1).json()["predictions"]] == [code]


@pytest.mark.parametrize(("own", "system", "other"), [("E11.9", "icd10", "I10"), ("250.00", "icd9", "401.9")])
def test_codes_are_named_in_the_system_of_the_record(client, own, system, other):
    patient = DIABETIC | {"diagnoses": [each | {"code": own} for each in DIABETIC["diagnoses"]]}
    found = {each["code"]: each for each in ask(client, patient, level="cat4", top=100).json()["predictions"]}
    assert found[own]["system"] == found[other]["system"] == system
    assert "hypertension" in found[other]["description"] and "Malignant" not in found[other]["description"]
    assert system == "icd9" or "401.0" not in found


def test_row_order_repeats_and_later_diagnoses_change_nothing(client):
    rows = [*EXAMPLE_PATIENT["diagnoses"], {"date": "2020-11-19", "code": "I10"}]
    changed = [*rows[::-1], rows[0], {"date": "2021-01-02", "code": "G30.9"}]
    first, second = (ask(client, EXAMPLE_PATIENT | {"diagnoses": each}).json() for each in (rows, changed))
    assert first == second


def test_says_what_was_left_out(client):
    unusable = [{"date": "2020-01-01", "code": "XX000"}, {"code": "I10"}]
    answer = ask(client, DIABETIC | {"diagnoses": DIABETIC["diagnoses"] + unusable}).json()
    assert [notice["code"] for notice in answer["notices"]] == ["unrecognised_codes", "undated_diagnoses"]
    assert answer["predictions"] == ask(client).json()["predictions"]


def test_nothing_is_predicted_after_death(client):
    answer = ask(client, DIABETIC | {"death_date": "2020-12-24"}).json()
    assert (answer["predictions"], answer["notices"][0]["code"]) == ([], "deceased")


@pytest.mark.parametrize("parameter", [{"level": "cat5"}, {"top": 0}, {"top": 101}, {"top": "five"}])
def test_a_bad_parameter_is_named(client, parameter):
    response = ask(client, **parameter)
    assert response.status_code == 422 and response.json()["detail"].startswith(
        "/query/{}: ".format(*parameter)
    )


def test_an_impossible_patient_is_refused(client):
    assert ask(client, DIABETIC | {"birth_date": "2030-01-01"}).status_code == 422
