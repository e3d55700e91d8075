import csv
import gzip
import re
import shutil

import polars as pl
import pytest
import xlsxwriter

from tests.models.readers.reading import EXAMPLES, read, remarks, write_tables
from zcor.models.errors import InputError, LimitError
from zcor.models.readers.tables import delimited, parquet

ONE = "patient_id,sex,birth_date\n a,F,1940-01-01"
ISO = r"(\d{4})-(\d\d)-(\d\d)"
RESAVED = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "pipes": lambda text: text.replace(",", "|"),
    "padding": lambda text: text.replace(",", " , "),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "quoted": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "quoted after a space": lambda text: re.sub(r"[^,\n]+", r' "\g<0>"', text),
    "guarded from a spreadsheet": lambda text: re.sub(r"(?m)^\d+|(?<=,)[\d.]+$", r'="\g<0>"', text),
    "title": lambda text: "Memory clinic, Ward 3; export\n\nsep=,\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n"),
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "joined exports": lambda text: text + text,
    "synonyms": lambda text: (
        text.replace("patient_id", "Patient ID")
        .replace("birth_date", "DOB")
        .replace("sex", "Gender")
        .replace("code", "ICD_CODE")
        .replace(",F,", ",female,")
    ),
    "american dates": lambda text: re.sub(ISO, r"\2/\3/\1", text),
    "timestamps": lambda text: re.sub(ISO, r"\g<0> 23:59:00", text),
    "remarks": lambda text: text.replace("\n", ',"two\nlines, ""quoted"""\n').replace(
        '"two\nlines, ""quoted"""', "note", 1
    ),
    "inches": lambda text: text.replace("\n", ",5'10\"\n"),
}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(EXAMPLES / "tables", tmp_path / "tables")


@pytest.mark.parametrize("name", RESAVED)
def test_resaving_changes_nothing(folder, name, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 700)
    for file in folder.iterdir():
        file.write_text(RESAVED[name](file.read_text()), newline="")
    assert read(folder, date_order="mdy") == read(EXAMPLES / "tables")


def test_gzip_and_excel_and_letter_case(folder):
    (folder / "Patients.CSV.gz").write_bytes(gzip.compress((folder / "patients.csv").read_bytes()))
    with xlsxwriter.Workbook(folder / "diagnoses.xlsx") as book:
        header, *rows = csv.reader((folder / "diagnoses.csv").read_text().splitlines())
        book.add_worksheet("About").write(0, 0, "Exported for the memory clinic")
        for half in (rows[:50], rows[50:]):
            sheet = book.add_worksheet()
            for number, row in enumerate([header, *half]):
                sheet.write_row(number, 1, row)
    (folder / "patients.csv").unlink()
    (folder / "diagnoses.csv").unlink()
    assert read(folder) == read(EXAMPLES / "tables")


def test_a_spreadsheet_s_number_cells_are_refused(folder):
    with xlsxwriter.Workbook(folder / "diagnoses.xlsx", {"strings_to_numbers": True}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(csv.reader((folder / "diagnoses.csv").read_text().splitlines())):
            sheet.write_string(number, 0, row[0])
            sheet.write_row(number, 1, row[1:])
    (folder / "diagnoses.csv").unlink()
    with pytest.raises(InputError, match=r"diagnoses.xlsx: the codes have been saved as numbers"):
        read(folder)


def test_a_stray_cell_in_a_far_corner_is_refused_quickly(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "patient_id")
        sheet.write("XFD1048576", "x")
    with pytest.raises(LimitError, match="cells"):
        read(tmp_path / "book.xlsx")


def test_a_long_parquet_file_is_read_in_stretches(folder, monkeypatch):
    monkeypatch.setattr(parquet, "STRETCH_ROWS", 40)
    pl.read_csv(folder / "diagnoses.csv", infer_schema=False).write_parquet(folder / "diagnoses.parquet")
    (folder / "diagnoses.csv").unlink()
    assert read(folder) == read(EXAMPLES / "tables")


def test_ids_stored_as_numbers_join_with_ids_stored_as_text(tmp_path):
    write_tables(tmp_path, patients=ONE.replace(" a,", " 12,"))
    frame = pl.DataFrame({"patient_id": [12.0], "date": [20190617], "code": ["I10"]})
    frame.write_parquet(tmp_path / "diagnoses.parquet")
    assert read(tmp_path)[0]["diagnoses"] == [("2019-06-17", "I10")]


@pytest.mark.parametrize("header", ["dx1,dx2", "icd9_code,icd10_code", "code,code2"])
def test_every_code_column_is_read(tmp_path, header):
    write_tables(
        tmp_path, patients=ONE, diagnoses=f"id,date,{header}\n a,2019-06-17,401.9,\n a,2019-06-18, ,I10"
    )
    (patient,) = read(tmp_path)
    assert (patient["diagnoses"], patient["left_out"]) == (
        [("2019-06-17", "401.9"), ("2019-06-18", "I10")],
        [],
    )


@pytest.mark.parametrize(
    ("system", "code"),
    [
        ("9", "E030"),
        ("ICD-9-CM", "E030"),
        ("10.0", "E03.0"),
        ("ICD10CM", "E03.0"),
        ("", "E03.0"),
        ("PCS", "junk"),
    ],
)
def test_the_stated_system_is_used(tmp_path, system, code):
    write_tables(tmp_path, patients=ONE, diagnoses=f"id,date,code,icd_version\n a,2019-06-17,E030,{system}")
    (patient,) = read(tmp_path)
    assert patient["diagnoses"] + patient["left_out"] == [("2019-06-17", code)]


def test_a_code_given_in_both_systems_counts_once(tmp_path):
    write_tables(tmp_path, patients=ONE, diagnoses="id,date,icd9,icd10\n a,2019-06-17,401.9,I10")
    assert read(tmp_path)[0]["diagnoses"] == [("2019-06-17", "I10")]


def test_unused_columns_and_files_are_mentioned(tmp_path):
    write_tables(tmp_path, patients="id,sex,dob,deth\n a,F,1940-01-01,", diagnoses="id,date,code")
    assert "Columns of patients.csv that are not used: deth" in remarks(tmp_path)
    assert "its folder): diagnoses_2.csv" in remarks(write_tables(tmp_path, diagnoses_2="id,date,code"))


@pytest.mark.parametrize(
    ("code", "cause"), [(401.9, "is stored as numbers"), (b"\xff", "holds Binary"), ([1], "holds List")]
)
def test_a_code_column_of_the_wrong_type_is_refused(tmp_path, code, cause):
    write_tables(tmp_path, patients=ONE)
    pl.DataFrame({"id": ["a"], "date": [None], "dx": [code]}).write_parquet(tmp_path / "diagnoses.parquet")
    with pytest.raises(InputError, match=f"column dx {cause}"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("diagnoses.csv", b"", "diagnoses.csv has no column patient_id"),
        ("diagnoses.csv", b"a,2019-06-17,SECRET", "diagnoses.csv has no column patient_id"),
        ("diagnoses.csv", b"id,date\n", r"diagnoses.csv has no column code \(or icd_code"),
        ("diagnoses.csv", b"id,date,code,Date\n", "two columns for date"),
        ("diagnoses.csv", b"id,date,code\n\na,2019-06-17,401,SECRET", "row 3: more cells than the header"),
        ("diagnoses.csv", b'id,date,code\na,,I10\na,,"SECRET\na,,I10\n', "row 3: a quotation mark"),
        ("diagnoses.csv", b"id,date,code\na,,SECRET\x81\n", "not text in one encoding"),
        ("diagnoses.csv", "id,date,code".encode("utf-16-le"), "not UTF-8"),
        ("diagnoses.csv", b"id,date,code\n" + b"a,,I10\n" * 1_048_575, "a spreadsheet cuts off"),
        ("diagnoses.csv.gz", gzip.compress(b"id,date,code\n" * 9)[:-9], "not a whole gzip file"),
        ("diagnoses.parquet", b"SECRET", "not a readable Parquet file"),
        ("diagnoses.xlsx", b"SECRET", "not a readable Excel workbook"),
        ("patients.csv", b"id,sex,dob\na,1,1940-01-01", "gives sex as numbers"),
        ("patients.csv", b"id,sex,dob\n1.23457E+11,F,1940-01-01", "rounded long patient ids"),
        ("patients.csv", b"id,sex,dob\n", "there are no patients"),
        ("patients.csv", b"id,sex,dob" + b"".join(b"\n%d,F," % n for n in range(101)), "but no diagnoses"),
        ("patients.tsv", b"", "both patients.csv and patients.tsv"),
        ("diagnoses.xls", b"", "diagnoses.xls cannot be read"),
        ("other.csv", b"", "has no diagnoses table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_of_the_file_names_its_cause(tmp_path, name, content, cause):
    write_tables(tmp_path, patients=ONE, **({"diagnoses": "id,date,code"} if "patients" in name else {}))
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause) as caught:
        read(tmp_path)
    assert "SECRET" not in str(caught.value)


def test_messages_about_a_part_name_its_table(tmp_path):
    write_tables(tmp_path, patients="patient_id,sex,birth_date\n a,F,1940-01-01")
    rows = "patient_id,date,code,ward\n a,2020-01-01,I10,north"
    write_tables(tmp_path / "diagnoses", part0=rows)
    assert "Columns of diagnoses (part0.csv) that are not used: ward" in remarks(tmp_path)
    write_tables(tmp_path / "diagnoses", part1=rows)
    assert "Columns of diagnoses that are not used: ward" in remarks(tmp_path)
    (tmp_path / "diagnoses/part2.parquet").write_text("cut short")
    with pytest.raises(InputError, match=r"diagnoses \(part2.parquet\) is not a readable"):
        remarks(tmp_path)
