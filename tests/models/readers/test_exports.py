"""Exports as analysts bring them: further columns, stand-in dates, other encodings and clutter."""

from datetime import date

import polars as pl
import pyreadstat
import pytest

from tests.models.readers.reading import body, load, read, requested, write_tables
from zcor.models.errors import AmbiguousDatesError, InputError
from zcor.models.readers.tables import delimited

HEADER, ROWS = "id,sex,dob,date,code", ["é1,F,1940-03-02,2018-10-20,I10", "é1,F,1940-03-02,2019-10-21,E11.9"]
CLEAN = [("2018-10-20", "I10"), ("2019-10-21", "E11.9")]


@pytest.fixture
def flat(tmp_path):
    def patient(*lines, encoding="utf-8"):
        (tmp_path / "a.csv").write_text("\n".join(lines), encoding)
        (found,) = read(tmp_path / "a.csv", as_of=date(2021, 1, 1))
        return found

    return patient


def with_column(header, *cells):
    return [f"{HEADER},{header}", *(f"{row},{cell}" for row, cell in zip(ROWS, cells, strict=True))]


@pytest.mark.parametrize("header", ["secondary_diagnosis_code", "Other DX", "comorbidities", "diagnosis"])
def test_further_columns_of_codes_are_read(flat, header):
    assert flat(*with_column(header, "", "G30.9"))["diagnoses"] == [*CLEAN, ("2019-10-21", "G30.9")]


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("diagnosis", "Diabetes"),
        ("procedure_icd", "G30.9"),
        ("dx_seq", "250"),
        ("status", "A"),
        ("charge", "401.9"),
    ],
)
def test_other_columns_change_nothing(flat, header, cell):
    assert flat(*with_column(header, cell, cell)) == flat(HEADER, *ROWS)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (with_column("extra", "", "G30.9"), "column extra seems to hold diagnosis codes"),
        (with_column("vital_status", "1", "1"), "column vital_status seems to say who has died"),
        ([f"{HEADER},noted_date", "a,F,1940-03-02,,I10,2019-01-01"], "column noted_date has dates"),
    ],
)
def test_a_column_that_cannot_be_read_stops_the_run(flat, lines, cause):
    with pytest.raises(InputError, match=cause):
        flat(*lines)


def test_a_description_stands_in_for_an_unreadable_code(tmp_path):
    diagnoses = "id,date,code,dx_name\n a,2019-01-01,,Dementia\n a,2019-01-01,I10,Hypertension"
    write_tables(tmp_path, patients="id,sex,dob\n a,F,1940-01-02", diagnoses=diagnoses)
    assert list(load(tmp_path).unread.values()) == ["?; Dementia"]


@pytest.mark.parametrize(
    ("header", "cell", "death"),
    [
        ("deceased", "Y", "2019-10-21"),
        ("deceased", "0", None),
        ("is_alive", "false", "2019-10-21"),
        ("Vital Status", "Dead", "2019-10-21"),
        ("death_date,death_ind", "1900-01-01,1", "2019-10-21"),
        ("death_date,death_ind", "2020-02-02,1", "2020-02-02"),
        ("died", "2020-02-02", "2020-02-02"),
        *(("death_date", day, None) for day in ("1899-12-30", "1970-01-01", "0001-01-01", "9999-12-31")),
    ],
)
def test_deaths(flat, header, cell, death):
    assert flat(*with_column(header, cell, cell))["death"] == death


def test_a_death_flag_among_the_diagnoses(tmp_path):
    diagnoses = "id,date,code,hospital_expire_flag\n a,2018-01-01,I10,0\n a,2019-01-01,I10,1"
    write_tables(tmp_path, patients="id,sex,dob\n a,F,1940-01-02", diagnoses=diagnoses)
    assert read(tmp_path)[0]["death"] == "2019-01-01"


@pytest.mark.parametrize(
    ("header", "kept", "denied"),
    [("dx_status", "Resolved", "entered-in-error"), ("certainty", "G", "A"), ("ruled_out", "N", "Y")],
)
def test_a_denied_row_is_left_out(flat, header, kept, denied):
    assert flat(*with_column(header, kept, denied))["diagnoses"] == CLEAN[:1]


@pytest.mark.parametrize("gap", ["", "1900-01-01"])
def test_a_second_date_column_fills_gaps(flat, gap):
    rows = [f"a,F,1940-03-02,{gap},2018-10-20,I10", "a,F,1940-03-02,2019-10-21,2019-10-01,E11.9"]
    assert flat("id,sex,dob,discharge_date,admit_date,code", *rows)["diagnoses"] == CLEAN


@pytest.mark.parametrize(("other", "real"), [("1971-03-03", True), ("2019-03-03", False)])
def test_1970_is_real_only_in_a_record_of_that_time(other, real):
    (patient,) = requested([body(diagnoses=[{"date": day, "code": "I10"} for day in ("1970-01-01", other)])])
    assert (("1970-01-01", "I10") in patient["diagnoses"]) is real


@pytest.mark.parametrize(
    ("header", "cell", "birth"),
    [
        ("yob", "1940", "1940-07-01"),
        *(("dob", cell, "1940-03-15") for cell in ("1940-03", "3/1940", "Mar 1940", "194003")),
        ("birth_year,birth_month", "1940,3", "1940-03-15"),
    ],
)
def test_part_of_a_birth_date_is_enough(flat, header, cell, birth):
    assert flat(f"id,sex,{header},date,code", f"a,F,{cell},2019-01-01,I10")["birth"] == birth


def test_so_it_is_in_a_request():
    found = requested([body(birth_date="1940"), body(birth_date="1940-03")])
    assert [patient["birth"] for patient in found] == ["1940-07-01", "1940-03-15"]


def test_one_column_settles_the_order_for_the_others(flat):
    assert flat(HEADER, "a,F,2/3/1940,20/10/2018,I10")["birth"] == "1940-03-02"
    assert flat(HEADER, "a,F,2/3/1940,10/20/2018,I10")["birth"] == "1940-02-03"
    assert flat(HEADER, "a,F,22/3/1940,1/10/2018,I10")["diagnoses"] == [("2018-10-01", "I10")]
    with pytest.raises(AmbiguousDatesError) as caught:
        flat(HEADER, "a,F,2/3/1940,1/10/2018,I10")
    assert caught.value.orders == ["dmy", "mdy"]


def test_sas_datetimes_in_october(flat):
    assert flat(HEADER, "a,F,02MAR1940,20OCT2018:00:00:00,I10")["diagnoses"] == CLEAN[:1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(flat, monkeypatch, encoding):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 64)
    found = flat(HEADER, f"{ROWS[0]}†", ROWS[1], encoding=encoding)
    assert (found["id"], found["diagnoses"]) == ("é1", CLEAN)


@pytest.mark.parametrize(
    ("rule", "count"), [("--,---,---,----,----", "\n(2 rows affected)\n"), ("----+-----+---", "(2 rows)")]
)
def test_a_sql_client_s_clutter(flat, rule, count):
    assert flat(HEADER, rule, *ROWS, count) == flat(HEADER, *ROWS)


def test_a_sas_file(tmp_path):
    days, codes = zip(*CLEAN, strict=True)
    frame = pl.DataFrame({"id": 7.0, "sex": "F", "dob": date(1940, 3, 2), "date": days, "code": codes})
    pyreadstat.write_xport(frame.with_columns(pl.col("date").str.to_date()), tmp_path / "a.xpt")
    (patient,) = read(tmp_path / "a.xpt")
    assert (patient["id"], patient["birth"], patient["diagnoses"]) == ("7", "1940-03-02", CLEAN)
    (tmp_path / "a.sas7bdat").write_text("SECRET")
    with pytest.raises(InputError, match="not a readable SAS file"):
        read(tmp_path / "a.sas7bdat")


def test_medpar(tmp_path):
    stays = """
        BENE_ID,ADMSN_DT,DSCHRG_DT,DGNS_1_CD,DGNS_VRSN_CD_1,DGNS_E_1_CD,POA_DGNS_1_IND_CD,DGNS_CD_CNT
        a,01OCT2018,20OCT2018,I10,0,,Y,1
        a,21OCT2019,,E119,0,W19XXXA,Y,1
    """
    write_tables(tmp_path, people="BENE_ID,BENE_BIRTH_DT,SEX_IDENT_CD\n a,02MAR1940,2", medpar=stays)
    assert read(tmp_path)[0]["diagnoses"] == [*CLEAN, ("2019-10-21", "W19.XXXA")]


def test_a_column_map_joins_diagnoses_to_admissions(tmp_path):
    write_tables(
        tmp_path,
        people="subject,gender,age,year\n 1,F,70,2150",
        stays="subject,stay,out\n 1,8,2151-02-03 14:00:00",
        codes="subject,stay,icd,version\n 1,8,4019,9\n 1,9,I10,10",
    )
    (tmp_path / "map.toml").write_text("""
        patients = {files="people.csv", patient_id="subject", sex="gender", birth_date="year", age="age"}
        [diagnoses]
        files = "codes.csv"
        join = {files="stays.csv", on="stay"}
        patient_id = "subject"
        date = "out"
        codes = "icd"
        system = "version"
    """)
    (patient,) = read(tmp_path, column_map=tmp_path / "map.toml")
    assert (patient["birth"], patient["diagnoses"]) == ("2080-07-01", [("2151-02-03", "401.9")])
    assert patient["left_out"] == [(None, "I10")]
