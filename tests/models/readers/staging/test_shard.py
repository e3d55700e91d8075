import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.models.readers.reading import load, read, write_rows, write_tables
from zcor.models.records.histories import to_date

PERIOD = st.tuples(st.integers(100, 130), st.integers(0, 6)).map(lambda pair: (pair[0], sum(pair)))


def naive(periods, as_of):
    days = {day for start, end in periods for day in range(start, end + 1)}
    start = end = max((day for day in days if day <= as_of), default=min(days))
    while start - 1 in days:
        start -= 1
    while end + 1 in days:
        end += 1
    return start, end


@settings(max_examples=25)
@given(st.lists(st.tuples(st.lists(PERIOD, min_size=1, max_size=5), st.integers(100, 140)), min_size=1))
def test_the_period_is_the_one_holding_as_of_else_the_latest_before(patients):
    rows = [
        (place, "F", "1940-01-01", to_date(start), to_date(end), to_date(as_of))
        for place, (periods, as_of) in enumerate(patients)
        for start, end in periods
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = write_tables(Path(name), diagnoses="patient_id,date,code")
        write_rows(folder / "patients.csv", [("id", "sex", "dob", "obs_start", "obs_end", "as_of"), *rows])
        found = load(folder).patients
    chosen = zip(found.observation_start.tolist(), found.observation_end.tolist(), strict=True)
    assert list(chosen) == [naive(*patient) for patient in patients]


def test_an_open_end_is_no_end(tmp_path):
    patients = (
        "id,sex,dob,obs_start,obs_end\n a,F,1940-01-01,2010-01-01,9999-12-31\n b,F,1940-01-01,2010-01-01,"
    )
    write_tables(tmp_path, patients=patients, diagnoses="id,date,code\n a,2019-03-03,I10")
    assert [patient["observation_end"] for patient in read(tmp_path)] == [None, None]
