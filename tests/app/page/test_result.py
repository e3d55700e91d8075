"""One patient's result: its date, its caveats, its figures and its printout."""

import re

import pytest
from playwright.sync_api import expect

from tests.app.page.actions import (
    ago,
    choose_files,
    headline_of,
    paste,
    press,
    printed_sheets,
    record,
    shown,
    table,
    written,
)


@pytest.mark.parametrize(
    ("patient", "headline", "since"),
    [
        (record(death_date=str(ago(2))), "The patient has died", f"died on {written(ago(2))}"),
        (record("p1", (2, "G30.9")), "Already diagnosed", "Today: already diagnosed.*G30.9"),
        (record("p1", (3, "G30.9"), death_date=str(ago(2))), "The patient has died", "died on.*G30.9"),
    ],
    ids=["died", "diagnosed", "both"],
)
def test_a_file_is_scored_today_and_a_look_back_tells_what_followed(visit, server, patient, headline, since):
    page = visit(server)
    choose_files(page, {"chart.csv": table(patient)})
    expect(shown(page, ".headline")).to_have_text(headline)
    expect(page.locator(".other-day")).to_have_count(0)

    page.get_by_label("As of").fill(str(ago(20)))
    press(page, "Update")
    expect(shown(page, ".headline")).to_have_text(headline_of(server, patient | {"as_of": str(ago(20))}))
    expect(page.locator(".summary .other-day")).to_contain_text(
        re.compile(f"Looking back to {written(ago(20))}.*{since}")
    )
    press(page, "Show today")
    expect(shown(page, ".headline")).to_have_text(headline)


def test_a_date_that_is_not_today_is_labelled_whoever_set_it(visit, server):
    page = visit(server)
    paste(page, record(as_of=str(ago(20))))
    expect(page.locator(".other-day")).to_contain_text(
        re.compile(r"the date in the file. Today: about.*2 later diagnoses are not counted")
    )
    page.get_by_label("As of").fill(str(ago(-10)))
    press(page, "Update")
    expect(page.locator(".other-day")).to_contain_text("is in the future")


def test_an_edited_date_clears_the_figures_and_holds_for_the_next_patient(visit, server):
    page = visit(server)
    choose_files(page, {"clinic.csv": table(record("first"), record("second"))})
    expect(page.locator(".summary")).to_be_visible()
    page.get_by_label("As of").fill(str(ago(30)))
    expect(page.locator("#risk-view .output")).to_have_text("Press Update to see the result.")
    page.get_by_role("combobox", name="Patient").select_option(index=1)
    expect(shown(page, ".subject")).to_contain_text(re.compile(f"second.*as of {written(ago(30))}"))


def test_update_works_after_an_error(visit, server):
    page = visit(server, refusals=[422])
    choose_files(page, {"clinic.csv": table(record("first"), record("second"))})
    page.get_by_label("As of").fill("1901-01-01")
    press(page, "Update")
    expect(page.get_by_role("alert")).to_contain_text("The date of birth is after the date of this screen.")
    page.get_by_label("As of").fill("")

    page.route("**/v1/score*", lambda route: route.fulfill(status=422, json={"detail": "busy"}), times=1)
    page.get_by_role("combobox", name="Patient").select_option(index=1)
    expect(page.get_by_role("alert")).to_contain_text("Busy")
    press(page, "Update")
    expect(shown(page, "h2")).to_have_text("second")


def test_what_was_not_read_stands_beside_the_headline(visit, server):
    page = visit(server)
    lines = table(record("p1", (8, "???"))).splitlines()
    choose_files(page, {"chart.csv": "\n".join([f"{lines[0]},ward", *(f"{line},7" for line in lines[1:])])})
    expect(page.locator(".summary .notices")).to_contain_text(re.compile("1 diagnosis.*ward"))


def test_a_result_and_each_of_its_sheets_name_that_patient_alone(visit, server):
    page = visit(server)
    choose_files(page, {"clinic.csv": table(record("MINE-1"), record("THEIRS", birth_date=None))})
    expect(shown(page, "h2")).to_have_text("MINE-1")
    expect(page.locator("#risk-view .output")).not_to_contain_text("THEIRS")
    expect(page.locator(".source")).to_contain_text("2 patients. 1 cannot be scored")
    sheets = printed_sheets(page)
    assert len(sheets) > 1
    assert all("MINE-1" in sheet and "THEIRS" not in sheet for sheet in sheets)

    page.get_by_role("combobox", name="Patient").select_option(label="THEIRS · cannot be scored")
    expect(page.get_by_role("alert")).to_contain_text("The date of birth is missing")


def test_a_risk_and_a_far_smaller_reference_can_be_told_apart(visit, server):
    def with_figures(route):
        answer = route.fetch().json()
        answer["risk"][0] |= {"probability": 0.0113, "reference_probability": 0.0012}
        route.fulfill(json=answer)

    page = visit(server)
    page.route("**/v1/score*", with_figures)
    paste(page, record())
    expect(page.locator(".crowds strong")).to_have_text(["About 11 in 1,000", "About 1 in 1,000"])


def test_the_summary_leads_with_its_reasons_and_explains_the_threshold(visit, server):
    page = visit(server)
    paste(page, record())
    reasons = server.client.post("/v1/score?explain=true", json=record()).json()["explanation"]["reasons"]
    expect(page.locator(".summary dl div").first).to_contain_text(f"Raised by{reasons[0]}")
    expect(page.locator(".summary dl")).to_contain_text("5 in 100 women who do not go on to a diagnosis")
