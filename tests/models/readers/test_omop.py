import sqlite3
from contextlib import closing
from datetime import date

import polars as pl
import pytest

from tests.models.readers.reading import read, remarks, write_tables
from zcor.models.errors import InputError


@pytest.fixture
def cdm(tmp_path):
    write_tables(
        tmp_path,
        person="""
            person_id,gender_concept_id,year_of_birth,month_of_birth,day_of_birth,birth_datetime
            1,8532,1940,,,
            2,8507,1941,,,1941-03-04 00:00:00
            3,0,1942,2,,
        """,
        death="person_id,death_date\n 2,2019-05-05",
        observation_period="""
            person_id,observation_period_start_date,observation_period_end_date
            1,2010-01-01,2012-12-31
            1,2018-01-01,2020-12-31
        """,
        condition_occurrence="""
            person_id,condition_start_date,condition_source_concept_id,condition_source_value
            1,2019-06-17,10,local-17
            1,2019-06-18,0,ICD9CM:E030
            1,2019-06-19,,38341003
        """,
        drug_exposure="""
            person_id,drug_exposure_start_date,drug_concept_id,drug_source_value
            1,2019-07-01,20,00093073856
            1,2019-07-02,0,NAMENDA
        """,
    )
    (tmp_path / "CONCEPT.csv").write_text(
        "concept_id\tconcept_name\tvocabulary_id\tconcept_code\n"
        '10\t"Essential hypertension\tICD10CM\tI10\n20\tdonepezil 5 MG\tRxNorm\t997229\n'
    )
    return tmp_path


def test_the_tables_are_joined(cdm):
    first, second, third = read(cdm)
    assert [(p["sex"], p["birth"], p["death"]) for p in (first, second, third)] == [
        ("F", "1940-07-01", None),
        ("M", "1941-03-04", "2019-05-05"),
        ("?", "1942-02-15", None),
    ]
    assert first["diagnoses"] == [("2019-06-17", "I10"), ("2019-06-18", "E030")]
    assert first["left_out"] == [("2019-06-19", "junk")]
    assert first["drugs"] == [("2019-07-01", "donepezil 5 MG"), ("2019-07-02", "NAMENDA")]
    assert first["observation_start"] == "2018-01-01"
    assert read(cdm, as_of=date(2011, 1, 1))[0]["observation_start"] == "2010-01-01"
    assert "middle of their year or month: 2" in remarks(cdm)


def test_whole_numbers_as_pandas_writes_them(cdm):
    expected = read(cdm)
    for name in ("person.csv", "condition_occurrence.csv"):
        numbers = pl.col("^(person_id|.*concept_id|.*_of_birth)$").cast(pl.Float64)
        pl.read_csv(cdm / name, infer_schema=False).with_columns(numbers).write_csv(cdm / name)
    assert read(cdm) == expected


def test_a_year_that_is_no_number_makes_its_patient_invalid(cdm):
    (cdm / "person.csv").write_text((cdm / "person.csv").read_text().replace("1940", "NaN"))
    assert read(cdm)[0] == {"id": "1", "invalid": "birth_date is missing"}


def test_a_database_equals_its_files(cdm):
    with closing(sqlite3.connect(cdm / "cdm.db")) as database, database:
        for file in cdm.glob("*.csv"):
            frame = pl.read_csv(file, separator="\t" if file.stem == "CONCEPT" else ",", quote_char=None)
            database.execute(f"create table {file.stem} ({', '.join(frame.columns)})")
            marks = ", ".join("?" * frame.width)
            database.executemany(f"insert into {file.stem} values ({marks})", frame.reverse().rows())
    assert read(f"sqlite:///{cdm}/cdm.db") == read(cdm)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("nonsense://user:SECRET@host/cdm", "no SQLAlchemy URL"),
        ("postgresql://user:SECRET@host:port/cdm", "no SQLAlchemy URL"),
        ("postgresql:/user:SECRET@host/cdm", "DATA does not exist"),
        ("sqlite:///SECRET.db", "does not exist"),
    ],
)
def test_a_bad_url_is_never_repeated(url, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(url)
    assert "SECRET" not in str(caught.value)
