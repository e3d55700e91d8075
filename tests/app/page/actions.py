"""What a user does on the page, and patients dated from today."""

import json
import subprocess
from datetime import date, timedelta
from shutil import which

import pytest

PHONE = {"width": 320, "height": 640}


def shown(page, selector):
    return page.locator(selector).filter(visible=True)


def paste(page, content):
    if not shown(page, "textarea").count():
        shown(page, ".intake summary").click()
    shown(page, "textarea").fill(content if isinstance(content, str) else json.dumps(content))
    shown(page, ".intake details button").click()


def press(page, title):
    page.get_by_role("button", name=title).click()


def choose_files(page, files):
    """`files` gives each name's text or bytes."""
    contents = {name: each.encode() if isinstance(each, str) else each for name, each in files.items()}
    page.locator("#risk-view [type=file]").set_input_files(
        [{"name": name, "mimeType": "", "buffer": content} for name, content in contents.items()]
    )


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")


def printed_sheets(page):
    if not which("pdftotext"):
        pytest.skip("pdftotext is not on PATH")
    text = subprocess.run(["pdftotext", "-", "-"], input=page.pdf(), capture_output=True, check=True).stdout
    return text.decode().split("\f")[:-1]


def ago(weeks):
    return date.today() - timedelta(weeks=weeks)


def written(day):
    """As the page writes a date. Browsers differ on Sep and Sept."""
    return f"{day.day} {day:%b}\\w? {day.year}"


def record(patient_id="p1", *more, **fields):
    """A woman of 84, seen every ten weeks for four years. `more` are (weeks ago, code)."""
    codes = ["I10", "E11.9", "R26.9", "F32.9"]
    visits = [*((weeks, codes[weeks // 10 % 4]) for weeks in range(5, 210, 10)), *more]
    diagnoses = [{"date": str(ago(weeks)), "code": code} for weeks, code in visits]
    return {
        "patient_id": patient_id,
        "sex": "F",
        "birth_date": str(ago(4400)),
        "diagnoses": diagnoses,
    } | fields


def table(*records, spell=str):
    """One CSV for all. `spell` writes a date."""
    lines = ["patient_id,sex,birth_date,death_date,date,code"]
    for each in records:
        for diagnosis in each["diagnoses"]:
            days = (each["birth_date"], each.get("death_date"), diagnosis["date"])
            cells = [spell(date.fromisoformat(day)) if day else "" for day in days]
            lines.append(",".join([each["patient_id"], each["sex"], *cells, diagnosis["code"]]))
    return "\r\n".join(lines)


def headline_of(server, body, **parameters):
    """The headline for the service's own answer."""
    risk = server.client.post("/v1/score", json=body, params=parameters).json()["risk"][0]
    crowd = 1000 if min(risk["probability"], risk["reference_probability"]) < 0.015 else 100
    return f"About {round(risk['probability'] * crowd)} in {crowd:,} within a year"
