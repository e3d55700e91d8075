"""What EHRs really send. Each input is read as a Bundle, as the results of searches and as an export."""

import json
from datetime import date
from itertools import permutations

import pytest

from tests.models.readers.fhir.builders import (
    ICD9,
    SNOMED,
    bundle,
    claim,
    concept,
    condition,
    encounter,
    export,
    load,
    outcome,
    patient,
    to,
)
from zcor.models.errors import InputError
from zcor.models.icd.cells import is_unusable
from zcor.models.icd.codes import dotted
from zcor.models.icd.target_files import load_target
from zcor.models.readers.fhir.bulk import labels
from zcor.models.readers.fhir.bundle import read_bundle, read_searches
from zcor.models.readers.fhir.resources import PartialHistoryError
from zcor.models.records.histories import to_date, to_day
from zcor.models.records.requests import Invalid, from_records
from zcor.models.risk.eligibility import Eligibility
from zcor.models.risk.study import Study

KNOWN = condition("I10", "2019-01-01")
BASE = [("2019-01-01", "I10")]
MODIFIED = {"modifierExtension": [{"url": "urn:example:negated", "valueBoolean": True}]}


def usable(histories, place=0):
    rows = slice(*histories.diagnoses.offsets[place : place + 2])
    pairs = zip(
        histories.diagnoses.days[rows].tolist(), histories.diagnoses.codes[rows].tolist(), strict=True
    )
    return sorted((str(to_date(day)), dotted(code)) for day, code in pairs)


@pytest.fixture(params=["bundle", "searches", "export"])
def read(request, tmp_path):
    """Gives the usable diagnoses, the number of unusable ones, and the remarks."""

    def read(*resources, person=None):
        person = person or patient()
        if request.param == "export":
            histories, remarks = load(export(tmp_path, [person, KNOWN, *resources]))
        else:
            if request.param == "bundle":
                chart = read_bundle(bundle(person, KNOWN, *resources), {})
            else:
                found = {"patient": person, "conditions": bundle(KNOWN, *resources), "encounters": None}
                chart = read_searches(found, {}, "prefetch")
            histories = from_records([chart.record], to_day(date(2021, 1, 1)))
            remarks = "\n".join(chart.remarks)
        assert not histories.invalid
        return usable(histories), is_unusable(histories.left_out.codes).sum(), remarks

    return read


@pytest.mark.parametrize("severity", ["warning", "information"])
@pytest.mark.parametrize("code", ["suppressed", "incomplete", "too-costly", "forbidden", "timeout"])
def test_a_warning_that_data_is_withheld_is_refused(read, severity, code):
    with pytest.raises(InputError, match=f"withheld or cut short .{code}"):
        read(outcome(severity, code))


def test_other_warnings_pass_and_only_no_results_is_not_noted(read):
    nothing = outcome("warning", "processing", details=concept("4101", "urn:oid:1.2.840.114350.1"))
    found, _, remarks = read(bundle(nothing, type="searchset", total=0), outcome("warning", "business-rule"))
    assert found == BASE
    assert "Warnings from the server, in an OperationOutcome: 1" in remarks


@pytest.mark.parametrize(
    "other",
    [
        {"resource": outcome("information", "informational")},
        {"resource": encounter("v", "2020-01-01"), "search": {"mode": "include"}},
        {"response": {"status": "200 OK"}},
    ],
)
def test_total_counts_only_matches(read, other):
    entries = [{"resource": KNOWN, "search": {"mode": "match"}}, other]
    assert read(bundle(entry=entries, total=1))[0] == BASE
    with pytest.raises(InputError, match="found more"):
        read(bundle(entry=entries, total=2))


@pytest.mark.parametrize(
    "fields",
    [
        {"meta": {"security": [{"code": "REDACTED"}]}},
        {"entry": [{"response": {"status": "200", "outcome": outcome("warning", "suppressed")}}]},
    ],
)
def test_other_signs_of_withheld_data_are_refused(fields):
    with pytest.raises(PartialHistoryError, match="withheld"):
        read_bundle(bundle(patient(), bundle(**fields)), {})


def test_an_export_needs_the_error_files_that_its_manifest_lists(tmp_path):
    manifest = {"transactionTime": "2021-01-01T00:00:00Z", "error": [{"type": "OperationOutcome"}]}
    (export(tmp_path, [patient(), KNOWN]) / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="lists files of errors that are not there"):
        load(tmp_path)
    (tmp_path / "error").mkdir()
    export(tmp_path / "error", [outcome("information", "informational")])
    assert usable(load(tmp_path)[0]) == BASE


CITES = [{"condition": to("Condition/c")}]
LINE = {"diagnosisSequence": [1], "servicedDate": "2019-01-01"}


@pytest.mark.parametrize(
    "resources",
    [
        [
            condition("R05", "2020-01-01", id="c", **MODIFIED),
            encounter("v", "2020-01-01", diagnosis=CITES),
        ],
        [encounter("v", "2020-01-01", reasonCode=[concept("R05")], **MODIFIED)],
        [KNOWN | {"id": "c"}, encounter("v", "2020-01-01", diagnosis=[CITES[0] | MODIFIED])],
        [claim(["R05"], "2020-01-01", contained=[condition("R05", id="c")], **MODIFIED)],
        [claim([], "2020-01-01", diagnosis=[{"diagnosisCodeableConcept": concept("R05"), **MODIFIED}])],
        [claim(["I10"], "2020-01-01", item=[LINE, LINE | {"servicedDate": "2020-01-01"} | MODIFIED])],
        [bundle(entry=[{"resource": condition("R05", "2020-01-01"), **MODIFIED}], total=1)],
    ],
)
def test_what_has_a_modifier_extension_is_left_out_with_a_note(read, resources):
    found, unusable, remarks = read(*resources)
    assert (found, unusable) == (BASE, 0)
    assert "left out for a modifierExtension" in remarks


def modified_diagnoses(code):
    return [
        condition(code, "2020-01-01", **MODIFIED),
        condition(code, **MODIFIED),
        encounter("v", "2020-01-01", reasonCode=[code], **MODIFIED),
        claim([code], "2020-01-01", **MODIFIED),
        claim([], "2020-01-01", contained=[condition(code, id="c")], **MODIFIED),
        bundle(entry=[{"resource": condition(code, "2020-01-01"), **MODIFIED}]),
        claim([], "2020-01-01", diagnosis=[{"diagnosisCodeableConcept": code, **MODIFIED}]),
    ]


@pytest.mark.parametrize(
    ("code", "withheld"),
    [
        (concept("G30.9"), True),
        (concept("3310", ICD9), True),
        (concept("1", SNOMED), True),
        (concept("R05"), False),
    ],
)
def test_a_target_with_a_modifier_extension_still_withholds_the_risk(code, withheld):
    eligibility = Eligibility(Study(target=load_target("dementia")))
    for resource in modified_diagnoses(code):
        chart = read_bundle(bundle(patient(), KNOWN, resource), {"1": ("G30.9",)})
        histories = from_records([chart.record], to_day(date(2021, 1, 1)))
        assert usable(histories) == BASE
        assert (eligibility.exclusion(histories)[0] <= to_day(date(2020, 1, 1))) == withheld


def test_a_patient_with_a_modifier_extension_is_not_read():
    with pytest.raises(InputError, match="Patient: has a modifierExtension"):
        read_bundle(bundle(patient(**MODIFIED), KNOWN), {})


def test_a_condition_counts_when_it_was_recorded_and_at_each_visit_it_is_the_reason_for(read):
    reasons = {"reasonReference": [to("Condition/c"), to("Observation/o"), to("urn:uuid:observation")]}
    visits = [encounter(day, day, **reasons) for day in ("2020-02-02", "2020-03-03")]
    expected = [(day, "R05") for day in ("2019-05-05", "2020-02-02", "2020-03-03")]
    assert read(condition("R05", "2019-05-05", id="c"), *visits)[:2] == (BASE + expected, 0)


def test_a_condition_recorded_during_the_stay_that_cites_it_is_dated_at_discharge(read):
    stay = encounter("v", "2020-02-02", "2020-02-20", "IMP", diagnosis=CITES)
    assert read(condition("R05", "2020-02-04", id="c"), stay)[0] == [*BASE, ("2020-02-20", "R05")]


@pytest.mark.parametrize(
    ("reference", "unusable"),
    [
        (to("Procedure/absent"), 0),
        (to("https://ehr.example/Procedure/absent/_history/2"), 0),
        (to("urn:uuid:x"), 0),
        (to("#held"), 0),
        (to("urn:uuid:absent") | {"type": "Procedure"}, 0),
        (to("urn:uuid:absent"), 1),
        (to("Condition/x"), 1),
    ],
)
def test_a_procedure_among_the_diagnoses_is_no_missing_condition(read, reference, unusable):
    procedure = {"resourceType": "Procedure", "id": "x", "subject": to("Patient/p")}
    fields = {"diagnosis": [{"condition": reference}], "contained": [procedure | {"id": "held"}]}
    assert read(procedure, encounter("v", "2020-01-01", **fields))[:2] == (BASE, unusable)


@pytest.mark.parametrize(
    "fields",
    [
        {"status": "in-progress", "period": {"start": "2019-03-03"}},
        {"status": "in-progress", "period": {"start": "2019-03-03", "end": "9999-12-31"}},
        {"period": {"start": "2019-03-03", "end": "2020-09-09"}},
        {"period": {"start": "2019-03-03", "end": "2020-09-09"}, "class": {"system": "urn:x", "code": "7"}},
        {"status": "in-progress", "period": {"start": "2019-03-03"}, "class": {"code": "IMP"}},
    ],
)
def test_conditions_of_a_long_or_open_encounter_keep_their_own_dates(read, fields):
    during = {"encounter": to("Encounter/v")}
    found, _, _ = read(
        encounter("v", "2019-03-03", diagnosis=CITES) | fields,
        condition("E11.9", **during),
        condition("R05", "2020-04-04", **during),
        condition("R51", "2020-05-05", id="c"),
    )
    assert found == [*BASE, ("2019-03-03", "E11.9"), ("2020-04-04", "R05"), ("2020-05-05", "R51")]


@pytest.mark.parametrize(
    ("setting", "end", "day"),
    [
        ({"system": "urn:x", "code": "3"}, "2020-02-15", "2020-02-15"),
        ({"system": "urn:x", "code": "3", "display": "Inpatient"}, "2020-11-11", "2020-11-11"),
        ({}, "2020-02-03", "2020-02-03"),
        ({"code": "OBSENC"}, "2020-02-03", "2020-02-03"),
        ({"code": "EMER"}, "2020-02-09", "2020-02-09"),
        ({"code": "EMER"}, "2020-02-03", "2020-02-02"),
        ({"system": "urn:x", "code": "4", "display": "Outpatient"}, "2020-02-15", "2020-02-05"),
    ],
)
def test_a_stay_is_dated_at_discharge_whatever_its_class(read, setting, end, day):
    visit = encounter("v", "2020-02-02", end) | {"class": setting}
    assert read(visit, condition("R05", "2020-02-05", encounter=to("Encounter/v")))[0] == [
        *BASE,
        (day, "R05"),
    ]


def test_a_reason_for_a_visit_counts_only_in_icd(read):
    category = [concept("reason-for-visit", "urn:vendor")]
    reasons = [condition(code, "2020-01-01", category=category) for code in ({"text": "Refill"}, "R05")]
    assert read(*reasons)[:2] == ([*BASE, ("2020-01-01", "R05")], 0)


def test_a_dispense_to_nobody_is_left_out(read):
    stock = {"resourceType": "MedicationDispense", "medicationCodeableConcept": {"text": "saline"}}
    found, _, remarks = read(stock)
    assert found == BASE
    assert "Dispenses left out for naming no patient: 1" in remarks


def test_parameters_are_read_like_a_bundle(read):
    parts = [{"name": "resource", "resource": bundle(condition("R05", "2020-01-01"))}]
    found, _, _ = read({"resourceType": "Parameters", "parameter": [{"name": "data", "part": parts}]})
    assert found == [*BASE, ("2020-01-01", "R05")]


def linked(id, **links):
    listed = [
        {"type": kind.replace("_", "-"), "other": to(f"Patient/{other}")} for kind, other in links.items()
    ]
    return patient(id, link=listed)


OLD = condition("G30.9", "2018-01-01", "Patient/old")
MERGED = [("2018-01-01", "G30.9"), *BASE]


@pytest.mark.parametrize(
    "people",
    [
        [linked("p", replaces="old"), linked("old", replaced_by="p")],
        [linked("p", replaces="old"), patient("old")],
        [patient("p"), linked("old", replaced_by="p")],
        [patient("p"), linked("middle", replaced_by="p"), linked("old", replaced_by="middle")],
        [linked("p", replaces="old")],
    ],
)
def test_a_merged_record_goes_to_the_patient_who_is_kept(tmp_path, people):
    for order in permutations(people):
        chart = read_bundle(bundle(*order, OLD, KNOWN), {})
        assert (chart.patient_id, usable(from_records([chart.record], 20_000))) == ("p", MERGED)
    found, _ = load(export(tmp_path, [*people, patient("stranger"), OLD, KNOWN]))
    assert (usable(found), usable(found, len(people))) == (MERGED, [])
    assert sorted(found.invalid) == list(range(1, len(people)))
    assert all("merged into another" in why for why in found.invalid.values())


def test_a_retired_patient_alone_has_no_record():
    record = read_bundle(bundle(linked("p", replaced_by="new"), KNOWN), {}).record
    assert isinstance(record, Invalid)
    assert "merged into another" in record.reason


def test_records_that_are_both_in_use_share_their_history_and_a_death(tmp_path):
    people = [linked("p", seealso="old"), patient("old", deceasedDateTime="2020-06-01")]
    found, _ = load(export(tmp_path, [*people, OLD, KNOWN]))
    assert usable(found, 0) == usable(found, 1) == MERGED
    assert found.patients.death.tolist() == [to_day(date(2020, 6, 1))] * 2


def test_a_link_to_another_server_does_not_take_a_strangers_record(tmp_path):
    person = patient(link=[{"type": "replaces", "other": to("https://legacy.example/Patient/old")}])
    found, _ = load(export(tmp_path, [person, patient("old", birthDate="1950-05-05"), OLD, KNOWN]))
    assert (usable(found, 0), usable(found, 1), found.invalid) == (BASE, MERGED[:1], {})


def test_copies_of_a_patient_that_disagree_are_not_scored(tmp_path):
    copies = [patient(), patient(birthDate="1950-05-05")]
    with pytest.raises(InputError, match="given twice"):
        read_bundle(bundle(*copies), {})
    assert "given twice" in load(export(tmp_path, copies))[0].invalid[0]


NUMBERS = [{"type": concept("SS"), "value": "000-00-0000"}, {"type": concept("MR"), "value": "A17"}]
NAMES = [{"use": "maiden", "family": "Roe"}, {"use": "usual", "given": ["Ada", "B."], "family": "Doe"}]


@pytest.mark.parametrize(
    ("fields", "label"),
    [
        ({"name": NAMES, "identifier": NUMBERS}, ("Ada B. Doe", "A17")),
        ({"name": [{"text": "Ada Doe"}], "identifier": NUMBERS[:1]}, ("Ada Doe", None)),
        ({"name": "Ada Doe"}, (None, None)),
    ],
)
def test_a_label_is_the_current_name_and_the_record_number(tmp_path, fields, label):
    chart = read_bundle(bundle(patient(**fields), KNOWN), {})
    assert chart.label == label
    assert "Doe" not in repr(chart)
    assert labels(export(tmp_path, [patient(**fields), KNOWN])) == {"p": label}
