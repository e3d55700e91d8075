import gzip
import json
import random
from pathlib import Path

import numpy as np
import pytest

from tests.models.readers.fhir.builders import (
    AS_OF,
    SNOMED,
    bundle,
    concept,
    condition,
    export,
    load,
    patient,
    renderings,
)
from zcor.models.errors import InputError
from zcor.models.readers.fhir.snomed import load_snomed_map
from zcor.models.records.histories import to_day
from zcor.models.records.requests import from_records, parse_patient

EXAMPLE = (Path(__file__).parents[4] / "examples" / "patient.json").read_text()


@pytest.mark.parametrize("rendering", ["conditions", "encounters", "claims", "benefits"])
def test_an_export_in_any_order_gives_the_histories_of_the_plain_records(tmp_path, rendering):
    first = json.loads(EXAMPLE)
    second = first | {"patient_id": "b", "sex": "M", "diagnoses": first["diagnoses"][::3]}
    resources = renderings(first)[rendering] + renderings(second)[rendering]
    people = [each for each in resources if each["resourceType"] == "Patient"]
    others = [each for each in resources if each not in people]
    random.Random(0).shuffle(others)
    found, _ = load(export(tmp_path, others + people))
    expected = from_records([parse_patient(json.dumps(record)) for record in (first, second)], to_day(AS_OF))
    assert found.ids == expected.ids
    for ours, theirs in zip(
        (*found.diagnoses, *found.patients[:2]), (*expected.diagnoses, *expected.patients[:2]), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)


def test_files_as_exports_leave_them(tmp_path):
    lines = f"\ufeff{json.dumps(condition('I10', '2020-01-01'))}\r\n\r\n"
    (tmp_path / "1.Condition.NDJSON.gz").write_bytes(gzip.compress(lines.encode()))
    (tmp_path / "log.ndjson").write_text('{"eventId": "kickoff"}\n')
    (tmp_path / "b.json").write_text(json.dumps(bundle(patient("b"), patient("c", birthDate="?")), indent=2))
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    found, remarks = load(export(tmp_path, [patient(), patient()]), scratch=scratch)
    assert found.ids == ["p", "b", "c"]
    assert found.diagnoses.offsets.tolist() == [0, 1, 1, 1]
    assert list(found.invalid) == [2]
    assert "log.ndjson holds no FHIR resources" in remarks
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_an_export_as_windows_saves_it(tmp_path, encoding):
    lines = [patient("é"), condition("I10", "2020-01-01", "Patient/é")]
    text = "".join(f"{json.dumps(line, ensure_ascii=False)}\r\n" for line in lines)
    (tmp_path / "all.ndjson").write_bytes(text.encode(encoding))
    found, _ = load(tmp_path)
    assert (found.ids, len(found.diagnoses.codes)) == (["é"], 1)


def test_a_medication_is_found_in_its_own_file(tmp_path):
    request = {
        "resourceType": "MedicationRequest",
        "subject": {"reference": "Patient/p"},
        "authoredOn": "2020-01-01",
    }
    request["medicationReference"] = {"reference": "Medication/m"}
    product = {"resourceType": "Medication", "id": "m", "code": {"text": "Aricept"}}
    found, _ = load(export(tmp_path, [patient(), request, product]))
    drugs = found.others["prescriptions"]
    assert [drugs.names[code] for code in drugs.events.codes] == ["Aricept"]


@pytest.mark.parametrize(
    ("resources", "cause"),
    [
        ([condition("I10")], "no Patient resource"),
        (
            [patient(), condition("I10", subject="Patient/q")],
            "1 of 1 resources refer to a Patient that is not",
        ),
        ([patient(), condition("I10"), condition([])], r"Condition.000.ndjson, line 2: resource.code"),
        (
            [patient(), {"resourceType": "OperationOutcome", "issue": [{"severity": "error"}]}],
            "reports a failure",
        ),
        ([patient(), bundle(entry=[{"request": {"method": "DELETE"}}])], "list of changes"),
        (
            [bundle(("urn:x", patient(id)), condition("I10", subject="urn:x")) for id in "ab"],
            "several Patients",
        ),
    ],
)
def test_a_broken_export_is_refused_with_its_cause(tmp_path, resources, cause):
    with pytest.raises(InputError, match=cause):
        load(export(tmp_path, resources))


def test_a_line_cut_short_is_located(tmp_path):
    (tmp_path / "Patient.ndjson").write_text(json.dumps(patient()) + '\n{"resourceType": "Pat')
    with pytest.raises(InputError, match="line 2 is not valid JSON"):
        load(tmp_path)


def test_snomed_is_read_only_through_a_map(tmp_path):
    folder = export(tmp_path, [patient(), condition(concept("44054006", SNOMED), "2020-01-01")])
    found, remarks = load(folder)
    assert (len(found.diagnoses.codes), len(found.left_out.codes)) == (0, 1)
    assert "without a SNOMED map: 1" in remarks
    (tmp_path / "map.csv").write_text("Our map\n\nSNOMED code;ICD10\n44054006;E11.9\n")
    assert len(load(folder, snomed_map=tmp_path / "map.csv")[0].diagnoses.codes) == 1


def test_a_reference_set_gives_its_active_unconditional_targets(tmp_path):
    rows = [
        ("active", "referencedComponentId", "mapRule", "mapTarget"),
        ("1", "100001", "TRUE", "G30.9"),
        ("1", "100001", "TRUE", "F02.80"),
        ("0", "100002", "TRUE", "I10"),
        ("1", "100003", "IFA 248152002 | Female (finding) |", "N97.9"),
        ("1", "100003", "OTHERWISE TRUE", ""),
        ("1", "100004", "OTHERWISE TRUE", "S72.009?"),
    ]
    (tmp_path / "refset.txt").write_text("\n".join(map("\t".join, rows)))
    assert load_snomed_map(tmp_path / "refset.txt") == {"100001": ("G30.9", "F02.80"), "100004": ("S72.009",)}


@pytest.mark.parametrize(
    ("row", "cause"), [("1.23E+15,I10", "row 2: .*all digits"), ("100001,401.9", "ICD-10")]
)
def test_a_damaged_map_is_refused(tmp_path, row, cause):
    (tmp_path / "map.csv").write_text(f"snomed,icd10\n{row}\n")
    with pytest.raises(InputError, match=cause):
        load_snomed_map(tmp_path / "map.csv")


def test_the_published_export_has_no_usable_code_without_a_map(reference_data):
    found, _ = load(reference_data / "fhir" / "bulk")
    assert (len(found), len(found.diagnoses.codes), len(found.left_out.codes)) == (13, 0, 555)
