import json

import pytest

from tests.models.readers.fhir.builders import (
    bundle,
    claim,
    concept,
    condition,
    encounter,
    export,
    load,
    patient,
    to,
)
from zcor.models.errors import InputError
from zcor.models.readers.fhir.bundle import read_bundle, read_searches
from zcor.models.records.kinds import KINDS

CPT = "http://www.ama-assn.org/go/cpt"


def observation(subject="Patient/p", **value):
    about = {
        "subject": to(subject),
        "code": concept("1-1", "http://loinc.org"),
        "effectiveDateTime": "2020-01-02",
    }
    return {"resourceType": "Observation", **about, **value}


def search(query):
    return {
        "resourceType": "Bundle",
        "link": [{"relation": "self", "url": f"https://ehr.example/r4/{query}"}],
    }


def lists(chart):
    return {
        kind: [tuple(map(str, each.values())) for each in chart.record[kind]]
        for kind in KINDS
        if kind in chart.record
    }


@pytest.mark.parametrize(
    ("entry", "known"),
    [
        ({"resource": condition("I10")}, {}),
        ({"resource": search("Observation?patient=p&category=laboratory")}, {"measurements": []}),
        ({"resource": search("MedicationRequest?subject=Patient%2Fp")}, {"prescriptions": []}),
        ({"resource": search("Observation?patient=p&code=1-1")}, {}),
        ({"resource": search("Procedure?patient=other")}, {}),
        ({"resource": observation("Group/p", valueInteger=1)}, {}),
        ({"resource": encounter("e", "2020-01-02"), "search": {"mode": "include"}}, {}),
        (
            {"resource": encounter("e", "2020-01-02", "2020-01-09", "IMP")},
            {"visits": [("2020-01-02", "inpatient")]},
        ),
    ],
)
def test_a_kind_is_known_only_if_it_was_asked_for_or_sent(entry, known):
    assert (
        lists(read_bundle({"resourceType": "Bundle", "entry": [{"resource": patient()}, entry]}, {})) == known
    )


def test_a_panel_gives_its_components():
    parts = [{"code": concept(code), "valueQuantity": {"value": 80, "unit": "mmHg"}} for code in "ab"]
    found = lists(read_bundle(bundle(patient(), observation(component=parts)), {}))
    assert found == {"measurements": [("2020-01-02", code, "80.0", "mmHg") for code in "ab"]}


def test_a_null_prefetch_means_none():
    chart = read_searches({"patient": patient(), "conditions": None, "observations": None}, {}, "prefetch")
    assert lists(chart) == {"measurements": []}


def test_a_claim_gives_its_procedures_and_the_visit_that_they_imply():
    lines = [
        {"productOrService": concept(code, CPT), "servicedDate": "2020-01-02"} for code in ("99283", "80053")
    ]
    assert lists(read_bundle(bundle(patient(), claim(["I10"], "2020-01-05", item=lines)), {})) == {
        "procedures": [("2020-01-02", "99283"), ("2020-01-02", "80053")],
        "visits": [("2020-01-02", "emergency")],
    }


def test_an_export_speaks_for_all_its_patients_and_a_bundle_for_its_own(tmp_path):
    bound = observation(valueQuantity={"value": 5, "comparator": "<", "code": "g"})
    own = [patient(), bound, observation(valueCodeableConcept={"text": "Detected"})]
    (tmp_path / "bulk").mkdir()
    results = load(export(tmp_path / "bulk", [*own, patient("q")]))[0].others["measurements"]
    assert (results.known.tolist(), results.names) == ([True, True], ["1-1\tg", "1-1\tyes/no"])
    assert str(results.values.tolist()) == "[nan, 1.0]"
    (tmp_path / "both.json").write_text(json.dumps([bundle(*own), bundle(patient("q"))]))
    assert load(tmp_path / "both.json")[0].others["measurements"].known.tolist() == [True, False]


def test_attributes_come_from_the_patient_and_the_latest_coverage(tmp_path):
    spoken = [{"language": {"text": "English"}}, {"language": {"text": "Polish"}, "preferred": True}]
    plans = [
        {
            "resourceType": "Coverage",
            "beneficiary": to("Patient/p"),
            "payor": [{"display": name}],
            "period": {"start": year},
        }
        for name, year in (("Medicare", "2015"), ("Union", "2001"))
    ]
    export(
        tmp_path,
        [patient(communication=spoken, generalPractitioner=[to("Practitioner/007")]), patient("q"), *plans],
    )
    assert load(tmp_path, keep=("Provider", "language", "payer"))[0].attributes == {
        "Provider": ["007", None],
        "language": ["Polish", None],
        "payer": ["Medicare", None],
    }
    with pytest.raises(InputError, match="it has language, payer, provider, sex"):
        load(tmp_path, keep=("race",))
