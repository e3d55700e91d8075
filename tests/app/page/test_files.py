"""Files as a doctor brings them, and what is said when one cannot be used."""

import io
import json
import re
from datetime import date

import pytest
import xlsxwriter
from playwright.sync_api import expect

from tests.app.page.actions import choose_files, headline_of, paste, press, record, shown, table
from tests.models.readers.fhir.builders import bundle, renderings

PATIENT = record()
PATIENTS = f"patient_id,sex,birth_date\np1,F,{PATIENT['birth_date']}\n"
DIAGNOSES = "patient_id,date,code\n" + "".join(f"p1,{d['date']},{d['code']}\n" for d in PATIENT["diagnoses"])


def us(day):
    return f"{day.month}/{day.day}/{day.year}"


def uk(day):
    return f"{day:%d/%m/%Y}"


def workbook():
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Patient ID", "Sex", "Birth date", "Date", "Code"])
        for row, each in enumerate(PATIENT["diagnoses"], 1):
            days = map(date.fromisoformat, (PATIENT["birth_date"], each["date"]))
            sheet.write_row(row, 0, ["p1", "F", *days, each["code"]])
    return content.getvalue()


def expect_the_patient(page, server, patient=PATIENT):
    expect(shown(page, ".subject")).to_contain_text(f"{len(patient['diagnoses'])} diagnoses")
    expect(shown(page, ".headline")).to_have_text(headline_of(server, patient))


def test_one_patient_as_us_and_uk_spreadsheets_save_them(visit, server):
    patient = PATIENT | {"birth_date": f"{date.today().year - 84}-03-04"}
    page = visit(server)
    for text in (table(patient, spell=us).encode("utf-8-sig"), table(patient, spell=uk).encode("cp1252")):
        choose_files(page, {"Book1.csv": text})
        expect_the_patient(page, server, patient)
        expect(shown(page, ".subject")).to_contain_text("born 4 Mar")
        press(page, "Clear")


@pytest.mark.parametrize(("spell", "answer"), [(us, "Month first"), (uk, "Day first")])
def test_the_order_of_day_and_month_is_asked_where_no_date_tells(visit, server, spell, answer):
    year = date.today().year
    diagnoses = [
        {"date": f"{year - back}-{month}-02", "code": "I10"} for back in (1, 2) for month in (10, 11)
    ]
    patient = PATIENT | {"birth_date": f"{year - 84}-03-04", "diagnoses": diagnoses}
    page = visit(server, refusals=[422])
    choose_files(page, {"Book1.csv": table(patient, spell=spell)})
    expect(page.get_by_role("alert")).to_contain_text("How are they written?")
    press(page, answer)
    expect_the_patient(page, server, patient)
    expect(shown(page, ".subject")).to_contain_text("born 4 Mar")


@pytest.mark.parametrize(
    "files",
    [{"chart.xlsx": workbook()}, {"patients (1).csv": PATIENTS, "Diagnoses - Copy.csv": DIAGNOSES}],
    ids=["workbook", "downloaded twice"],
)
def test_ordinary_files_are_taken(visit, server, files):
    page = visit(server)
    choose_files(page, files)
    expect_the_patient(page, server)


def test_a_dropped_folder_is_taken(visit, server, tmp_path):
    (tmp_path / "diagnoses").mkdir()
    files = {
        "patients.csv": PATIENTS,
        "diagnoses/part-1.csv": DIAGNOSES,
        ".DS_Store": "",
        "letter.pdf": "%PDF",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    page = visit(server)
    browser = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        data = {"items": [], "files": [str(tmp_path)], "dragOperationsMask": 1}
        browser.send("Input.dispatchDragEvent", {"type": step, "x": 300, "y": 150, "data": data})
    expect_the_patient(page, server)
    expect(page.locator(".summary .notices")).to_contain_text("letter.pdf")


def test_fhir_patients_are_listed_by_name_and_record_number(visit, server):
    resources = []
    for number, family in enumerate(["Okafor", "Lindqvist"]):
        person, *conditions = renderings(record(f"e63wRTbPfr1p8UW81d8Seiw{number}"))["conditions"]
        person["name"] = [{"given": ["Ada"], "family": family}]
        person["identifier"] = [{"type": {"coding": [{"code": "MR"}]}, "value": f"20371{number}"}]
        resources += [person, *conditions]
    page = visit(server)
    choose_files(page, {"export.json": json.dumps(bundle(*resources))})
    expect(page.locator("[name=patient] option")).to_contain_text(
        ["Ada Okafor · 203710 · born", "Ada Lindqvist · 203711 · born"]
    )
    expect(shown(page, ".subject")).to_contain_text("Ada OkaforRecord number 203710")


def test_errors_name_no_flag_and_no_pointer(visit, server):
    page = visit(server, refusals=[422])
    dated = {"diagnoses": [{"date": "2020-01-01", "code": "I10"}, {"date": "3/4/2020", "code": "I10"}]}
    for given, advice in [
        (PATIENT | dated, "The date of diagnosis 2 should be a date written like 2021-01-31."),
        ([PATIENT | dated], "he date of diagnosis 2"),
        ({"patient_id": "p1", "sex": "F", "diagnoses": []}, "The date of birth is missing."),
        (table(PATIENT | {"sex": "2"}), "write F and M."),
    ]:
        paste(page, given)
        expect(page.get_by_role("alert")).to_contain_text(advice)
        expect(page.get_by_role("alert")).not_to_contain_text(re.compile(r"--|`|/diagnoses|\[1]|_date"))
    choose_files(page, {"visits.csv": DIAGNOSES, "people.csv": PATIENTS})
    expect(page.get_by_role("alert")).to_contain_text("patients")
    expect(page.get_by_role("alert")).not_to_contain_text(re.compile("--|`"))
