"""The stay view in real Chromium, against a real server."""

import pytest
from playwright.sync_api import expect

from tests.app.page.actions import PHONE, assert_fits, paste, press, shown
from tests.servers import released_store

MARKUP = '<img src=x onerror="alert(1)"><b>bold</b>'
NOTES = """Admitted 03/03/2025

05/03/2025 2:30 pm
Needs more oxygen today. CT confirms pneumonia.

Progress note 05/03/2025 08:00
No pneumonia. PMH:
01/02/1999 fracture

03/03/2025 Pneumonia in 1985.

10/02/2025 Clinic visit for pneumonia."""


@pytest.fixture(scope="module")
def server(serve_module, tmp_path_factory):
    return serve_module(released_store(tmp_path_factory.mktemp("released")))


@pytest.fixture(scope="module")
def with_model(serve_module, tmp_path_factory):
    store = released_store(folder := tmp_path_factory.mktemp("released"))
    (folder / "released/store/pneumonia").rename(store / "pneumonia")
    return serve_module(store)


def test_a_stay_shows_its_verdicts_and_assertions(visit, server):
    page = visit(server, "/#stay", refusals=[422])
    page.set_viewport_size(PHONE)
    press(page, "Pneumonia after surgery")
    expect(shown(page, ".headline")).to_contain_text("Positive since day")
    assert_fits(page)

    notes = [
        {"time": "2024-03-01T11:00", "text": f"🩺 {MARKUP}. No pneumonia."},
        {
            "time": "2024-03-02T08:00",
            "text": "Pneumonia confirmed. Treating the pneumonia. Delirium overnight.",
        },
    ]
    paste(page, {"admitted_at": "2024-03-01T09:00", "notes": notes})
    expect(page.locator(".days strong")).to_have_text(["Negative", "Positive"])
    expect(page.locator(".note mark")).to_have_text(
        ["pneumoniaabsent", "Pneumoniapresent", "pneumoniapresent"]
    )
    expect(page.locator(".note p").first).to_contain_text(MARKUP)
    expect(page.locator("main img, main b")).to_have_count(0)
    press(page, "Day 0")
    expect(page.locator(".evidence mark")).to_have_text(["pneumoniaabsent"])

    page.get_by_label("Phenotype").fill("delirium")
    page.route("**/v1/notes/*", lambda route: route.fulfill(status=422, json={"detail": "busy"}), times=1)
    press(page, "Update")
    expect(page.get_by_role("alert")).to_contain_text("Busy")
    press(page, "Update")
    expect(page.locator(".note mark")).to_have_text(["Deliriumpresent"])


def test_plain_notes_are_dated_ordered_and_marked(visit, server):
    page = visit(server, "/#stay")
    paste(page, NOTES)
    press(page, "The day")
    expect(shown(page, ".headline")).to_have_text("Positive since day 2, 5 Mar 2025")
    expect(page.locator(".days button").nth(1)).to_contain_text("4 Mar 2025")
    expect(page.locator(".note header small")).to_have_text(
        ["", "Day 0", "Day 2 · 08:00 · Progress note", "Day 2 · 14:30"]
    )
    expect(page.locator(".note.left-out")).to_contain_text("Left out: before admission")
    expect(page.locator(".note mark small")).to_have_text(["in the past", "absent", "present"])

    paste(page, "Day 0: No pneumonia.\nDay 1: Pneumonia.\nDay 2 of cefepime.")
    expect(shown(page, ".headline")).to_have_text("Positive since day 1")
    expect(page.locator(".note")).to_have_count(2)


def test_the_model_box_names_what_answered_and_a_misspelling_is_queried(visit, with_model):
    page = visit(with_model, "/#stay", refusals=[422])
    paste(page, "2025-03-03\nNeeds more oxygen today. Pneumonia.")
    chosen = shown(page, "[name=model]").locator("option:checked")
    expect(shown(page, ".provenance")).to_contain_text("Model pneumonia")
    expect(chosen).to_contain_text("pneumonia")
    expect(page.locator(".evidence mark.for").first).to_contain_text("↑ for")

    shown(page, "[name=phenotype]").fill("pnuemonia")
    press(page, "Update")
    expect(shown(page, ".question")).to_contain_text("“pnuemonia” is in no vocabulary")
    press(page, "I meant pneumonia")
    expect(shown(page, ".notices")).to_contain_text("recent-evidence rule")
    expect(chosen).to_have_text("Rule: recent evidence")

    shown(page, "[name=model]").select_option("assertion_majority")
    expect(shown(page, ".notices")).to_contain_text("assertion-majority rule")
    shown(page, "[name=model]").select_option(index=0)
    expect(shown(page, ".provenance")).to_contain_text("Model pneumonia")
