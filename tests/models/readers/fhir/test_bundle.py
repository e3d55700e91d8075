import json
from contextlib import suppress
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.models.readers.fhir.builders import (
    ICD9,
    SNOMED,
    bundle,
    claim,
    concept,
    condition,
    encounter,
    patient,
    to,
)
from zcor.models.errors import InputError
from zcor.models.readers.fhir.bundle import read_bundle
from zcor.models.records.requests import from_records

PROBLEM = [concept("problem-list-item", "http://terminology.hl7.org/CodeSystem/condition-category")]


def chart(*resources, snomed=None):
    return read_bundle(bundle(patient(), *resources), snomed or {})


def events(found):
    return sorted({(str(row["date"]), row["code"]) for row in found.record["diagnoses"]})


def test_an_epic_style_bundle_counts_each_diagnosis_once_on_the_day_of_its_encounter():
    person, visit, stay = "e" + "P.-" * 29, "e" + "V.-" * 29, "e" + "S.-" * 29

    def diagnosis(snomed, icd9, icd10, during):
        coding = [
            {"system": "urn:oid:2.16.840.1.113883.6.96", "code": snomed},
            {"system": "http://hl7.org/fhir/sid/icd-9-cm/diagnosis", "code": icd9},
            {"system": "urn:oid:2.16.840.1.113883.6.90", "code": icd10},
            {"system": "urn:oid:1.2.840.114350.1.13.0.1.7.2.728286", "code": "250"},
        ]
        coding = [each for each in coding if each["code"]]
        return condition({"coding": coding}, subject=f"Patient/{person}", encounter=to(f"Encounter/{during}"))

    resources = [
        diagnosis("38341003", "401.9", "I10", visit),
        diagnosis("44054006", "250.00", None, visit),
        diagnosis("233604007", "486", "J18.9", stay),
        encounter(
            visit, "2019-06-07T23:40:00-07:00", "2019-06-08T00:10:00-07:00", subject=f"Patient/{person}"
        ),
        encounter(stay, "2020-02-03", "2020-02-11", "IMP", subject=f"Patient/{person}"),
        patient(person),
    ]
    found = read_bundle(bundle(*resources), {"38341003": ("I15.9",)})
    assert len(person) == 88
    assert found.record["diagnoses"] == [
        {"date": date(2019, 6, 7), "code": "I10", "system": "icd10"},
        {"date": date(2019, 6, 7), "code": "250.00", "system": "icd9"},
        {"date": date(2020, 2, 11), "code": "J18.9", "system": "icd10"},
    ]
    assert (found.subject, found.remarks) == (to(f"Patient/{person}"), [])


@pytest.mark.parametrize(
    "status", ["refuted", "entered-in-error", "provisional", "differential", "unconfirmed"]
)
def test_a_condition_that_is_not_established_is_not_counted_even_when_cited(status):
    doubtful = condition("G30.9", "2020-01-01", id="c", verificationStatus=concept(status))
    billed = claim([], "2020-01-02", diagnosis=[{"sequence": 1, "diagnosisReference": to("Condition/c")}])
    found = chart(
        doubtful, billed, encounter("v", "2020-01-03", diagnosis=[{"condition": to("Condition/c")}])
    )
    assert events(found) == []
    assert found.remarks[0].startswith("Conditions left out")


def test_resolved_conditions_are_history():
    found = chart(condition("J18.9", "2020-01-01", clinicalStatus=concept("resolved")))
    assert events(found) == [("2020-01-01", "J18.9")]


@pytest.mark.parametrize(
    ("subject", "counted"),
    [
        (to("Patient/p"), True),
        (to("Patient/p/_history/3"), True),
        (to("https://ehr.example/r4/Patient/p"), True),
        (to("Patient?identifier=urn:mrn%7C7"), True),
        ({"identifier": {"system": "urn:mrn", "value": "7"}}, True),
        (to("Patient/p2"), False),
        (to("Group/p"), False),
        (to("https://other.example/r4/Patient/p"), False),
        ({"identifier": {"system": "urn:other", "value": "7"}}, False),
        ({"display": "Somebody"}, False),
    ],
)
def test_only_this_patients_resources_are_counted(subject, counted):
    person = ("https://ehr.example/r4/Patient/p", patient(identifier=[{"system": "urn:mrn", "value": "7"}]))
    resources = [condition("I10", "2020-01-01") | {"subject": subject}, claim(["E11.9"], "2020-01-01")]
    resources[1]["patient"] = subject
    found = read_bundle(bundle(person, *resources), {})
    assert len(events(found)) == 2 * counted
    assert found.remarks == ["Resources left out as being about another patient: 2"] * (not counted)


def test_references_resolve_by_full_url_and_within_a_resource():
    nameless = {key: value for key, value in patient().items() if key != "id"}
    inner = condition("E11.9", subject="urn:uuid:a", id="c")
    cites = [{"sequence": 1, "diagnosisReference": to("#c")}]
    found = read_bundle(
        bundle(
            ("urn:uuid:a", nameless),
            ("urn:uuid:b", encounter("v", "2020-01-01", subject="urn:uuid:a")),
            condition("I10", subject="urn:uuid:a", encounter=to("urn:uuid:b")),
            claim([], "2020-02-02", subject="urn:uuid:a", contained=[inner], diagnosis=cites),
            claim(
                [],
                "2020-03-03",
                subject="urn:uuid:a",
                contained=[inner | {"code": concept("R05")}],
                diagnosis=cites,
            ),
        ),
        {},
    )
    assert events(found) == [("2020-01-01", "I10"), ("2020-02-02", "E11.9"), ("2020-03-03", "R05")]
    assert found.subject == to("urn:uuid:a")


def test_claims_may_each_contain_the_patient():
    claims = [claim([code], "2020-01-01", subject="#p", contained=[patient()]) for code in ("I10", "R05")]
    assert len(events(read_bundle(bundle(*claims), {}))) == 2


@pytest.mark.parametrize(
    ("fields", "day"),
    [
        ({"encounter": to("Encounter/v"), "recordedDate": "2020-05-05"}, "2020-01-01"),
        ({"encounter": to("Encounter/v"), "recordedDate": "2020-05-05", "category": PROBLEM}, "2020-05-05"),
        ({"encounter": to("Encounter/void"), "recordedDate": "2020-05-05"}, "2020-05-05"),
        ({"recordedDate": "2020-05-05T22:00:00-08:00", "onsetDateTime": "2003-01-01"}, "2020-05-05"),
        ({"onsetPeriod": {"start": "2003-04"}}, "2003-04-01"),
        ({"recordedDate": "1900-01-01", "onsetDateTime": "2019-09-09"}, "2019-09-09"),
        ({"recordedDate": "05/06/2020"}, "None"),
        ({"recordedDate": "2020-02-30"}, "None"),
        ({"meta": {"lastUpdated": "2021-01-01T00:00:00Z"}}, "None"),
    ],
)
def test_a_condition_is_dated_when_it_was_coded(fields, day):
    visits = [encounter("v", "2020-01-01"), encounter("void", "2020-03-03", status="entered-in-error")]
    assert events(chart(condition("I10", **fields), *visits)) == [(day, "I10")]


def test_each_visit_that_cites_a_condition_counts_it():
    cites = {"diagnosis": [{"condition": to("Condition/c")}]}
    visits = [
        encounter("a", "2020-01-01", **cites),
        encounter("b", "2020-02-02", reasonCode=[concept("R05")], **cites),
    ]
    expected = [("2020-01-01", "I10"), ("2020-02-02", "I10"), ("2020-02-02", "R05")]
    assert events(chart(condition("I10", "2020-01-04", id="c"), *visits)) == expected
    listed = condition("I10", "2015-01-01", id="c", category=PROBLEM)
    assert events(chart(listed, *visits)) == [("2015-01-01", "I10"), *expected]


def test_a_claim_is_dated_by_its_lines_and_a_stay_at_discharge():
    lines = {"item": [{"diagnosisSequence": [1], "servicedDate": "2020-01-03"}], "created": "2021-06-01"}
    visit = claim(["I10", "R05", "9999999"], "2020-01-01", "2020-01-09", **lines)
    assert events(chart(visit)) == [("2020-01-03", "I10"), ("2020-01-09", "R05")]
    assert events(chart(visit | {"subType": concept("inpatient")})) == [
        ("2020-01-09", "I10"),
        ("2020-01-09", "R05"),
    ]
    for change in ({"status": "cancelled"}, {"status": "entered-in-error"}, {"use": "preauthorization"}):
        assert events(chart(visit | change)) == []


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (concept("G30.1† F00.1*", "http://hl7.org/fhir/sid/icd-10"), 2),
        ({"coding": concept("F02.80")["coding"] + concept("G30.9")["coding"]}, 2),
        (concept("44054006", SNOMED), 1),
        (concept("38341003", SNOMED), 0),
        (concept("81.54", ICD9), 0),
        (concept("8154", "http://hl7.org/fhir/sid/icd-9-cm/procedure"), 0),
        (concept("I10", "http://hl7.org/fhir/sid/icd-10-nl"), 1),
        (concept("I10, E11.9 R05"), 3),
        (concept("B020ZZZ", "http://hl7.org/fhir/sid/icd-10-pcs"), 0),
        (concept("G30..00", "http://read.info/readv2"), 0),
        ({"text": "I10"}, 0),
    ],
)
def test_a_coding_is_either_usable_or_counted_as_unusable(code, expected):
    found = chart(condition(code, "2020-01-01"), snomed={"44054006": ("E11.9",)})
    histories = from_records([found.record], 20_000)
    assert (len(histories.diagnoses.codes), len(histories.left_out.codes)) == (expected, int(not expected))


def test_medications_are_read_by_name():
    def use(kind, **fields):
        return {"resourceType": f"Medication{kind}", "subject": to("Patient/p"), **fields}

    aricept = {"coding": [{"code": "997224", "display": "Aricept 10 MG"}]}
    found = chart(
        use("Request", authoredOn="2020-01-01", medicationCodeableConcept=aricept),
        use("Request", authoredOn="2020-01-02", medicationCodeableConcept=aricept, status="entered-in-error"),
        use("Request", authoredOn="2020-01-03", medicationCodeableConcept=aricept, doNotPerform=True),
        use("Statement", effectivePeriod={"start": "2020-02-01"}, medicationReference=to("Medication/m")),
        {"resourceType": "Medication", "id": "m", "code": {"text": "memantine"}},
        claim([], "2020-03-01", type=concept("pharmacy"), item=[{"productOrService": {"text": "Exelon"}}]),
    )
    drugs = [(str(row["date"]), row["drug"]) for row in found.record["prescriptions"]]
    assert drugs == [("2020-01-01", "Aricept 10 MG"), ("2020-02-01", "memantine"), ("2020-03-01", "Exelon")]


@pytest.mark.parametrize(
    ("fields", "death"),
    [
        ({"deceasedDateTime": "2020-06-01T23:00:00-05:00"}, date(2020, 6, 1)),
        ({"deceasedBoolean": True}, date(2020, 1, 1)),
        ({"deceasedDateTime": "last June"}, date(2020, 1, 1)),
        ({"deceasedBoolean": False}, None),
        ({"deceasedDateTime": "9999-12-31"}, None),
    ],
)
def test_death(fields, death):
    assert (
        read_bundle(bundle(patient(**fields), condition("I10", "2020-01-01")), {}).record["death_date"]
        == death
    )


@pytest.mark.parametrize(
    ("written", "day"), [("1941", "1941-07-01"), ("1941-03", "1941-03-15"), ("1970-01-01", "1970-01-01")]
)
def test_birth(written, day):
    assert str(read_bundle(patient(birthDate=written), {}).record["birth_date"]) == day


FAILED = {"resourceType": "OperationOutcome", "issue": [{"severity": "error"}]}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ([], "should be a FHIR resource"),
        (bundle(patient(), condition("G30.9", resourceType="condition")), "should be a FHIR resource"),
        (bundle(patient(), claim(["G30.9"], "2020", status="MARKER")), "status: should be one of active"),
        (bundle(), "exactly one Patient.*holds 0"),
        (bundle(patient("a"), patient("b")), "holds 2"),
        (bundle(patient(birthDate="MARKER")), "Patient.birthDate"),
        (bundle(patient(), link=[{"relation": "next", "url": "MARKER"}]), "one page of a search"),
        (bundle(patient(), total=2), "found more"),
        (bundle(patient(), bundle(FAILED)), r"entry\[1\].resource.entry\[0\].resource: an OperationOutcome"),
        (
            bundle(patient(), condition("I10", verificationStatus="MARKER")),
            r"\[1\].resource.verificationStatus: .*R4",
        ),
    ],
)
def test_a_refusal_names_its_cause_and_quotes_nothing(body, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read_bundle(body, {})
    assert "MARKER" not in str(refusal.value)


@given(st.data(), st.sampled_from([None, 1, "", " ", "#", "x", [], [None], {}, True, "0000-00"]))
def test_any_damaged_element_gives_a_record_or_a_refusal(data, junk):
    cites = [{"condition": to("Condition/c")}]
    resources = [
        condition("I10", "2020", id="c"),
        encounter("v", "2020", diagnosis=cites),
        claim(["R05"], "2020"),
    ]
    node = body = bundle(patient(), *resources)
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not isinstance(node[key], dict | list) or data.draw(st.integers(0, 9)) == 9:
            break
        node = node[key]
    node[key] = junk
    with suppress(InputError):
        assert len(from_records([read_bundle(body, {}).record], 20_000)) == 1


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bluebutton/eob_read_carrier_v2", ("2015-12-01", "M810")),
        ("bluebutton/eob_read_in_pt_v2", ("2015-04-01", "49392")),
        ("bfd/ExplanationOfBenefit-Carrier", ("2025-01-02", "M48.062")),
        ("bfd/eobByPatientIdAll", ("2011-01-24", "A40")),
    ],
)
def test_published_claims_are_read_once_their_patient_is_added(reference_data, name, expected):
    resource = json.loads((reference_data / "fhir" / f"{name}.json").read_text())
    first = resource["entry"][0]["resource"] if "entry" in resource else resource
    found = read_bundle(bundle(patient(first["patient"]["reference"].removeprefix("Patient/")), resource), {})
    assert expected in events(found)
    assert not any(code.startswith("?") for _, code in events(found))
