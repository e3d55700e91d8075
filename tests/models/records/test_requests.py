import json
import subprocess
import sys
import traceback

import pytest

from tests.models.readers.reading import body, requested
from zcor.models.errors import LimitError
from zcor.models.records.assembly import MAX_EVENTS
from zcor.models.records.parsing import BodyError
from zcor.models.records.requests import parse_or_invalid, parse_patient, split_batch


@pytest.mark.parametrize(
    ("changes", "location"),
    [
        ({"as_off": "SECRET"}, ("as_off",)),
        ({"birth_date": "SECRET"}, ("birth_date",)),
        ({"birth_date": "0"}, ("birth_date",)),
        ({"birth_date": 86_400}, ("birth_date",)),
        ({"as_of": "2021-02-30"}, ("as_of",)),
        ({"patient_id": ""}, ("patient_id",)),
        ({"diagnoses": [{"code": 331.0}]}, ("diagnoses", 0, "code")),
        ({"diagnoses": [{"code": "I10"}, {"code": "I10", "date": "1/2/20"}]}, ("diagnoses", 1, "date")),
        ({"diagnoses": [{"code": "I10", "system": "SECRET"}]}, ("diagnoses", 0, "system")),
        ({"diagnoses": [{"code": "I10"}, {"code": "I10", "day": "SECRET"}]}, ("diagnoses", 1, "day")),
        ({"visits": [{"setting": "inpatient", "code": "SECRET"}]}, ("visits", 0, "code")),
        ({"diagnoses": [["code"]]}, ("diagnoses", 0)),
        ({"diagnoses": {}}, ("diagnoses",)),
        ({"diagnoses": ""}, ("diagnoses",)),
        ({"diagnoses": None}, ("diagnoses",)),
        ({"diagnoses": [{"code": "I10"}] * (MAX_EVENTS + 1)}, ("diagnoses",)),
    ],
)
def test_a_fault_names_its_field_and_not_its_value(changes, location):
    with pytest.raises(BodyError) as caught:
        parse_patient(json.dumps(body(**changes)))
    assert [fault.location for fault in caught.value.faults] == [location]
    assert "SECRET" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "day",
    [
        "0000-01-01",
        "2020-1-1",
        "20200101",
        "2020-01-01T00",
        "2020-W01-1",
        "2020-+1-01",
        "２０２０-01-01",
        True,
        [],
    ],
)
def test_a_date_has_one_spelling(day):
    with pytest.raises(BodyError, match="as_of: Input should be a valid date"):
        parse_patient(json.dumps(body(as_of=day)))


@pytest.mark.parametrize(
    ("key", "shown"), [("diagnoses", ' "diagnoses"'), ("code", ' "code"'), ("SECRET", "")]
)
def test_a_repeated_key_is_refused(key, shown):
    text = json.dumps(body(SECRET=1)).replace(f'"{key}"', f'"{key}": [], "{key}"')
    with pytest.raises(BodyError, match=f"duplicate key{shown} at"):
        parse_patient(text)
    (patient,) = map(parse_or_invalid, split_batch(f"[{text}]".encode()))
    assert (patient.patient_id, "duplicate key" in patient.reason) == ("p1", True)


CROWD = dict.fromkeys(map(str, range(1_000)), 1)


@pytest.mark.parametrize("changes", [CROWD, {"diagnoses": [CROWD] * 9}, {"prescriptions": [1] * 1_000}])
def test_errors_are_not_built_in_bulk(changes):
    with pytest.raises(BodyError) as caught:
        parse_patient(json.dumps(body(**changes)))
    assert len(caught.value.faults) == 1


def test_a_bad_patient_keeps_their_id_and_place_in_a_batch():
    first, bad, junk, last = requested([body(), body(patient_id="p2", death_date="soon"), 7, body()])
    assert first == last
    assert bad == {"id": "p2", "invalid": "death_date: Input should be a valid date in the format YYYY-MM-DD"}
    assert junk == {"id": "", "invalid": "Input should be an object"}


@pytest.mark.parametrize("text", [b"", b"[", b"{}", b"\xff", b"[" * 10_000])
def test_a_batch_must_be_a_list(text):
    with pytest.raises(BodyError):
        split_batch(text)


@pytest.mark.parametrize("item", [body(), 0])
def test_a_batch_has_a_limit(item):
    assert len(split_batch(json.dumps([item] * 2).encode(), 2)) == 2
    with pytest.raises(LimitError, match="at most 2 patients"):
        split_batch(json.dumps([item] * 3).encode(), 2)


def test_bad_rows_are_left_out():
    dates = ("2019-01-02", None, "1900-01-01")
    rows = [{"code": code, "date": date} for code, date in zip(("XX000", "G30.9", "I10"), dates, strict=True)]
    (patient,) = requested([body(diagnoses=rows)])
    assert patient["diagnoses"] == []
    assert patient["left_out"] == [(None, "G30.9"), (None, "I10"), ("2019-01-02", "junk")]


@pytest.mark.parametrize(
    ("sex", "read"), [("F", "F"), (" male", "M"), ("U", "?"), ("other", "?"), ("2", "?")]
)
def test_sex_is_never_guessed(sex, read):
    assert requested([body(sex=sex)])[0]["sex"] == read


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"sex": " "}, "sex is missing"),
        ({"as_of": "1947-12-20"}, "birth_date is after as_of"),
        ({"birth_date": "0001-01-01"}, "birth_date is over 130 years before as_of"),
        ({"death_date": "1930-05-01"}, "death_date is before birth_date"),
        ({"birth_date": "1900-01-01"}, "birth_date is a stand-in, such as 1900-01-01"),
        (
            {"observation_start": "2020-01-02", "observation_end": "2020-01-01"},
            "observation_end is before observation_start",
        ),
    ],
)
def test_impossible_patients_are_invalid(changes, reason):
    assert requested([body(**changes)]) == [{"id": "p1", "invalid": reason}]


def test_requests_do_not_load_polars():
    script = "import sys, zcor.models.records.requests; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
