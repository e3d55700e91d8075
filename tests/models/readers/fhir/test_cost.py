"""Small inputs must not make large work."""

import tracemalloc
from datetime import date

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
from zcor.models.errors import InputError, LimitError
from zcor.models.readers.fhir.bundle import read_bundle

DAYS = [str(date.fromordinal(735_000 + n)) for n in range(600)]
CODES = [f"{letter}{number}" for letter in "IJKM" for number in range(10, 60)]
MANY_CODINGS = {"coding": [concept(code)["coding"][0] for code in CODES]}
JUNK = [1] * 300_000


def lines(*sequences):
    return [{"diagnosisSequence": list(sequences), "servicedDate": day} for day in DAYS]


def visits(**fields):
    return [encounter(day, day, **fields) for day in DAYS]


@pytest.mark.parametrize(
    "body",
    [
        bundle(entry=JUNK),
        bundle(entry=[{}] * len(JUNK)),
        bundle(link=JUNK),
        patient(identifier=JUNK),
        patient(contained=JUNK),
        claim([], "2020", item=[{"diagnosisSequence": [[]] * len(JUNK)}]),
        {"resourceType": "Parameters", "parameter": JUNK},
    ],
    ids=lambda body: body["resourceType"],
)
def test_a_list_of_faults_is_refused_at_the_first(body):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"\[0\]: "):
            read_bundle(body, {})
        assert tracemalloc.get_traced_memory()[1] < 10 * len(JUNK)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "resources",
    [
        [claim([], "2020", item=lines(1), diagnosis=claim(["I10"], "2020")["diagnosis"] * 250)],
        [claim([MANY_CODINGS], "2020", item=lines(1))],
        [condition(MANY_CODINGS, id="c"), *visits(reasonReference=[to("Condition/c")])],
        [condition({"text": "x" * 50_000}, id="c"), *visits(diagnosis=[{"condition": to("Condition/c")}])],
    ],
    ids=["one sequence", "codings", "citations", "text"],
)
def test_a_record_that_multiplies_out_is_refused(resources):
    with pytest.raises(LimitError, match="multiply out"):
        read_bundle(bundle(patient(), *resources), {})


def test_a_long_claim_is_read_whole():
    billed = claim(["I10", "E11.9", "R05"] * 8, "2020", item=lines(*range(1, 25)))
    assert len(read_bundle(bundle(patient(), billed), {}).record["diagnoses"]) == 24 * 600


def test_a_reference_is_not_copied_at_any_length():
    with pytest.raises(InputError, match=r"patient.reference: .*2000"):
        read_bundle(claim([], "2020", subject="Patient/" + "x" * 2000), {})


def test_a_drugs_name_is_not_copied_at_any_length():
    product = {"resourceType": "Medication", "id": "m", "code": {"text": "Aricept " + "x" * 50_000}}
    use = {"resourceType": "MedicationRequest", "subject": to("Patient/p")}
    chart = read_bundle(bundle(patient(), product, use | {"medicationReference": to("Medication/m")}), {})
    assert [(row["drug"][:7], len(row["drug"])) for row in chart.record["prescriptions"]] == [
        ("Aricept", 1000)
    ]


def test_each_copy_of_a_patient_does_not_read_the_history_again(tmp_path):
    _, remarks = load(export(tmp_path, [patient(), condition("I10", onsetDateTime="2020-01-01")] * 50))
    assert "before they were coded: 50\n" in f"{remarks}\n"


def test_links_join_only_so_many_records():
    chain = [
        patient(f"{n}", link=[{"type": "replaces", "other": to(f"Patient/{n + 1}")}]) for n in range(101)
    ]
    assert read_bundle(bundle(*chain[:100]), {}).patient_id == "0"
    with pytest.raises(LimitError, match="more than 100 records"):
        read_bundle(bundle(*chain), {})
