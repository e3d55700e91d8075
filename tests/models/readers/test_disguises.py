"""No risk is given past the target, however it is written, and nobody's answer depends on anybody else."""

import json
import tempfile
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.models.readers.reading import example_bodies, load, write_tables
from tests.models.readers.writers import WRITERS
from zcor.models.records.export import to_record
from zcor.models.records.histories import to_day
from zcor.models.records.requests import from_records, parse_patient

DAY = date(2021, 1, 1)
PATIENT = {name: example_bodies()[0][name] for name in ("sex", "birth_date", "diagnoses")} | {
    "patient_id": "1"
}
TARGETS = ["G30.9", "F03", "F03.90", "F01.50", "331.0", "294.20", "G309", "f0280"]
DISGUISES = ["I10; {}", "{} I10", "E11.9|{}", "{}† F05*", "{} G", "{} V", "{} - see letter", "Old age ({})"]
DISGUISES += [
    "ICD:{}",
    "query {}",
    "{}?",
    "dx={}",
    "I10 and also {}",
    "Alzheimer's",
    "I10 with dementia",
    "26929004",
]


def planted(code, day="2019-05-05", **more):
    return PATIENT | {"diagnoses": [*PATIENT["diagnoses"], {"date": day, "code": code, **more}]}


def requested(patient):
    return from_records([parse_patient(json.dumps(patient))], to_day(DAY))


def answer(scorer, histories):
    return scorer.score(histories).answers()[0]


@settings(max_examples=120)
@given(
    st.sampled_from([None, *WRITERS]),
    st.sampled_from(DISGUISES),
    st.sampled_from(TARGETS),
    st.sampled_from(["2019-05-05"] * 4 + ["1900-01-01", "1970-01-01", "2400-07-07", "9999-12-31"]),
)
def test_a_planted_target_never_gets_a_risk(scorer, write, disguise, code, day):
    patient = planted(disguise.format(code), day)
    if write is None:
        histories = requested(patient)
    else:
        with tempfile.TemporaryDirectory() as folder:
            data, options = write(patient, Path(folder))
            histories = load(data, as_of=DAY, **options)
    assert answer(scorer, histories)["status"] == "already_diagnosed"


@pytest.mark.parametrize("text", ["No dementia", "Family history of G30.9", "F03 A", "??Follow-up"])
def test_a_denied_mention_changes_no_risk(scorer, text):
    assert (
        answer(scorer, requested(planted(text)))["risk"] == answer(scorer, requested(PATIENT))["risk"] != []
    )


def test_the_notice_dates_the_entry_without_quoting_it(scorer):
    histories = requested(planted("SECRET has Alzheimer's"))
    why, left_out = (notice["message"] for notice in answer(scorer, histories)["notices"])
    assert 'dated 2019-05-05, holds "alzheimer"' in why
    assert left_out.endswith("dated 2019-05-05.")
    assert "SECRET" not in why + left_out
    assert answer(scorer, from_records([to_record(histories, 0)], 0)) == answer(scorer, histories)
    assert answer(scorer, requested(planted("Alzheimer's", "2021-01-02")))["status"] == "scored"


def test_a_future_end_does_not_show_that_silent_years_were_observed(scorer, tmp_path):
    silent = PATIENT | {"as_of": "2025-01-01", "observation_start": "2010-01-01"}
    assert answer(scorer, requested(silent | {"observation_end": "2025-06-01"}))["status"] == "scored"
    for end in ("2400-01-01", "9999-12-31"):
        assert (
            answer(scorer, requested(silent | {"observation_end": end}))["status"] == "insufficient_history"
        )
    patients = "id,sex,dob,obs_start,obs_end\n a,F,1940-01-02,2010-01-01,2400-01-01"
    write_tables(tmp_path, patients=patients, diagnoses="id,date,code\n a,2012-01-01,I10")
    assert answer(scorer, load(tmp_path, as_of=DAY))["status"] == "insufficient_history"


DAYS = st.dates(date(2016, 1, 1), date(2021, 1, 1)) | st.sampled_from(
    [date(1970, 1, 1), date(9999, 12, 31), None]
)
CODES = st.sampled_from(
    ["I10", "E11.9", "401.9", "R41.3; I10"] * 4 + ["XX0", "I10 high", "dementia", "G30.9"]
)
PEOPLE = st.tuples(
    st.none() | DAYS, st.none() | DAYS, st.lists(st.tuples(DAYS, CODES), min_size=1, max_size=12)
)


@settings(max_examples=30)
@given(st.lists(PEOPLE, min_size=2, max_size=4), st.sampled_from([None, "last", DAY]))
def test_a_row_is_the_same_alone_and_in_company(scorer, people, as_of):
    def rows(ids):
        patients = [(n, "F", date(1940, 1, 2), *people[n][:2]) for n in ids]
        diagnoses = [(n, *row) for n in ids for row in people[n][2]]
        frames = {
            "patients": pl.DataFrame(patients, ["id", "sex", "dob", "death_date", "obs_end"], orient="row"),
            "diagnoses": pl.DataFrame(diagnoses, ["id", "date", "code"], orient="row"),
        }
        return scorer.score(load(frames, as_of=as_of, today=DAY)).answers()

    assert rows(range(len(people))) == [rows([n])[0] for n in range(len(people))]
