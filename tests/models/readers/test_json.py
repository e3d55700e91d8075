import json
import tempfile
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.models.readers.reading import body, described, example_bodies, read, requested
from zcor.models.errors import InputError
from zcor.models.readers import lines
from zcor.models.records.requests import from_records, parse_or_invalid

AS_OF = date(2021, 1, 1)
DAY = st.sampled_from(["2019-06-17", "2020-02-29", "1950-01-01"] * 4 + [None, "2019-02-30", "0", 7])
TEXT = st.sampled_from(["I10", "401.9", " e119"] * 3 + ["", "é", 'a"b', "]},{", "\\", "code", 1, None])


def objects(required, optional):
    """JSON text whose members may be missing, unknown, repeated or in any order."""
    fields = {**required, **optional, "extra": st.just("1")}
    names = st.lists(st.sampled_from([*optional] * 8 + [*fields]), max_size=2).map(
        lambda more: [*required, *more]
    )
    chosen = st.one_of(names, names, names, names.map(lambda all_: all_[1:])).flatmap(st.permutations)
    members = chosen.flatmap(lambda ns: st.tuples(*(fields[n].map(f'"{n}": '.__add__) for n in ns)))
    return members.map(lambda found: "{" + ",".join(found) + " }")


def lists(items):
    return st.lists(items, max_size=3).map(lambda found: f"[{', '.join(found)}]")


DAYS, TEXTS = DAY.map(json.dumps), TEXT.map(lambda value: json.dumps(value, ensure_ascii=False))
BODIES = objects(
    {
        "diagnoses": lists(
            objects({"code": TEXTS}, {"date": DAYS, "system": st.sampled_from(['"icd9"', "null"])})
        ),
        "patient_id": st.sampled_from(['"a"', '" 007"', '"é"']),
        "sex": st.sampled_from(['"F"', '"male"', '"U"', '" "']),
        "birth_date": st.just('"1960-01-01"'),
    },
    {"death_date": DAYS, "prescriptions": lists(objects({"drug": TEXTS}, {"date": DAYS})) | st.just("null")},
)


@given(st.lists(BODIES, min_size=1, max_size=12), st.booleans())
def test_a_file_equals_pydantic_line_by_line(bodies, as_list):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "bodies.json"
        file.write_text("[\n" + ",\n".join(bodies) + "\n]" if as_list else "\n".join(bodies) + "\n")
        found = read(file, as_of=AS_OF)
    expected = described(from_records(list(map(parse_or_invalid, bodies)), 18_628))
    assert [patient for patient in found if patient["id"]] == [p for p in expected if p["id"]]
    assert len(found) == len(bodies)


@pytest.mark.parametrize(
    "save",
    [
        json.dumps,
        lambda bodies: "".join(f"{json.dumps(each)},\n" for each in bodies),
        lambda bodies: "\ufeff" + json.dumps(bodies, indent="\t").replace("\n", "\r\n"),
        lambda bodies: "\r\n\r\n".join(map(json.dumps, bodies)),
        lambda bodies: "\n".join(json.dumps(each, indent=2) for each in bodies),
    ],
)
@pytest.mark.parametrize("name", ["a.json", "a.ndjson"])
def test_any_arrangement_is_read_across_blocks(tmp_path, monkeypatch, save, name):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 301)
    bodies = [*example_bodies(), body(patient_id='\\"],[{', as_of="2020-01-01")]
    (tmp_path / name).write_text(save(bodies), newline="")
    assert read(tmp_path / name) == requested(bodies)


def test_lines_may_end_in_carriage_returns(tmp_path):
    (tmp_path / "a.ndjson").write_text("\r".join(map(json.dumps, example_bodies())), newline="")
    assert read(tmp_path / "a.ndjson") == requested(example_bodies())


def test_a_broken_line_spoils_only_itself(tmp_path):
    whole = json.dumps(body())
    (tmp_path / "a.ndjson").write_text("\n".join([whole[:40], "nonsense", whole]))
    cut, nonsense, good = read(tmp_path / "a.ndjson")
    assert (cut["id"], good["id"]) == ("p1", "p1")
    assert "Invalid JSON" in cut["invalid"]
    assert nonsense["invalid"].startswith("record 2: Invalid JSON")
    assert good["diagnoses"] == [("2019-06-17", "401.9")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"[]", "no patients"),
        (b"hello", "no JSON list or object"),
        (json.dumps([body(), body()]).encode()[:-30], "cut short"),
        ("[]".encode("utf-16-le"), "not UTF-8"),
        (b'[{"DX_record": []}, {"DX_record": 3}, {}]', "record 2: not in the lab's layout"),
        (b'[{"DX_record": [{"code": 331.0}]}]', "a code is a number"),
    ],
)
def test_a_fault_of_the_file_names_its_cause(tmp_path, content, cause):
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "a.json")


def test_the_lab_s_layout(tmp_path):
    visit = {
        "DX_record": [{"date": "06-17-2019", "code": "I10"}],
        "RX_record": [{"date": "06-18-2019", "code": "ARICEPT"}],
    }
    people = [{"sex": "F", "birth_date": "1940-01-01"}, {"sex": "F"}, {"birth_date": "1940-01-01"}]
    (tmp_path / "a.json").write_text(
        json.dumps([{"patient_id": n, **p, **visit} for n, p in enumerate(people)])
    )
    whole, unborn, sexless = read(tmp_path / "a.json")
    assert (whole["diagnoses"], whole["drugs"]) == ([("2019-06-17", "I10")], [("2019-06-18", "ARICEPT")])
    assert (unborn["invalid"], sexless["invalid"]) == ("birth_date is missing", "sex is missing")
