"""The page in real Chromium, against a real server."""

import json
import re
from datetime import timedelta
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.app.page.actions import PHONE, ago, assert_fits, paste, press, shown

EXAMPLES = Path(__file__).parents[3] / "examples"
PATIENT = json.loads((EXAMPLES / "patient.json").read_text())
MARKUP = '<img src=x onerror="alert(1)"><b>bold</b>'
CARDS = ["Looking ahead", "Over time", "What moves the risk", "The record", "Sequence likelihood defects"]


def test_the_page_shows_what_the_service_answers(visit, server):
    answer = server.client.post("/v1/score?explain=true", json=PATIENT).json()
    risk, page = answer["risk"][0], visit(server)
    paste(page, PATIENT)

    crowd = 1000 if min(risk["probability"], risk["reference_probability"]) < 0.015 else 100
    affected = round(risk["probability"] * crowd)
    expect(shown(page, ".headline")).to_have_text(f"About {affected} in {crowd:,} within a year")
    expect(page.locator(".crowd .patient")).to_have_count(affected)
    expect(page.locator(".crowd .reference")).to_have_count(round(risk["reference_probability"] * crowd))
    expect(page.locator(".demo-banner")).to_contain_text("simulated patients")
    expect(shown(page, "h3")).to_have_text([*CARDS, "Predictability"])
    effects = answer["explanation"]["categories"]
    if age := answer["explanation"].get("age"):
        effects.append(age | {"description": f"Age {age['years']}"})
    strongest = max(effects, key=lambda entry: entry["effect"])
    expect(page.locator(".drivers tbody tr").first).to_contain_text(strongest["description"])
    without = page.locator(".drivers tbody td:last-child").first.inner_text().split()[0]
    assert float(without) == pytest.approx(strongest["probability_without"] * crowd, rel=0.03, abs=0.05)
    assert (page.url, page.title()) == (server.url + "/", "Risk · zcor")


@pytest.mark.parametrize(
    ("title", "headline", "reason"),
    [
        ("Already diagnosed", "Already diagnosed", "G30.1"),
        ("New to the clinic", "Not enough history", "weeks"),
    ],
)
def test_a_withheld_risk_shows_its_reason_and_no_figure(visit, server, title, headline, reason):
    page = visit(server)
    press(page, title)
    expect(shown(page, ".headline")).to_have_text(headline)
    expect(page.locator(".withheld")).to_contain_text(reason)
    expect(page.locator(".output").first).not_to_contain_text(" in 100")


def test_an_earlier_date_is_scored_from_what_was_known_then(visit, server):
    page = visit(server)
    press(page, "Already diagnosed")
    page.get_by_label("As of").fill(str(ago(78)))
    press(page, "Update")
    expect(shown(page, ".headline")).to_contain_text("within a year")
    expect(page.locator(".timeline")).not_to_contain_text("G30.1")


def test_an_error_replaces_the_last_result(visit, server):
    page = visit(server, refusals=[422])
    press(page, "Routine care")
    expect(page.locator(".summary")).to_be_visible()
    paste(page, PATIENT | {"birth_date": "yesterday"})
    expect(page.get_by_role("alert")).to_contain_text("date of birth")
    expect(page.locator(".summary")).to_have_count(0)
    paste(page, '{"patient_id": ')
    expect(page.get_by_role("alert")).to_contain_text("pasted.json")


def test_markup_in_an_id_or_a_code_stays_text(visit, server):
    page = visit(server, refusals=[422])
    diagnoses = [*PATIENT["diagnoses"], {"date": "2015-01-01", "code": MARKUP}]
    paste(page, PATIENT | {"patient_id": MARKUP, "diagnoses": diagnoses})
    expect(shown(page, "h2")).to_have_text(MARKUP)
    expect(page.locator(".notices")).to_contain_text("1 diagnosis")
    expect(page.locator("main img, main b")).to_have_count(0)
    paste(page, PATIENT | {"<b>field": 1})
    expect(page.get_by_role("alert")).to_contain_text("<b>field")


def test_files_are_read_by_the_service(visit, server):
    page = visit(server)
    chooser = page.locator("#risk-view [type=file]")
    chooser.set_input_files(EXAMPLES / "bundle.json")
    expect(shown(page, ".subject")).to_contain_text(f"{len(PATIENT['diagnoses'])} diagnoses")

    visits = [f"long,F,{ago(4200)},{ago(1) - timedelta(3 * n)},I{10 + n % 4}" for n in range(1200)]
    text = "\n".join(["patient_id,sex,birth_date,date,code", *visits, f"young,M,{ago(1000)},{ago(9)},J06.9"])
    dropped = page.evaluate_handle(
        "text => { const data = new DataTransfer(); data.items.add(new File([text], 'a.csv')); return data }",
        text,
    )
    page.dispatch_event("#risk-view .intake", "drop", {"dataTransfer": dropped})
    expect(shown(page, ".subject")).to_contain_text("1,200 diagnoses")
    page.get_by_role("combobox", name="Patient").select_option(index=1)
    expect(shown(page, ".headline")).to_have_text("Outside this model's population")


def test_the_longest_real_history(visit, server, reference_data, tmp_path):
    lines = (reference_data / "uchicago" / "50subjects.dat").read_text().splitlines()
    longest = max((line for line in lines if not re.search(r",(29[04]|331|F0[0-3]|G3[01])", line)), key=len)
    (tmp_path / "real.dat").write_text(longest)
    page = visit(server)
    page.set_viewport_size(PHONE)
    page.locator("#risk-view [type=file]").set_input_files(tmp_path / "real.dat")
    page.get_by_label("As of").fill(max(re.findall(r"\d{4}-\d\d-\d\d", longest)))
    press(page, "Update")
    expect(shown(page, ".subject")).to_contain_text(re.compile(r"\d,\d{3} diagnoses"))
    expect(shown(page, "h3")).to_contain_text(CARDS)
    assert_fits(page)


def test_by_keyboard_on_a_phone_and_in_print(visit, server):
    page = visit(server)
    page.set_viewport_size(PHONE)
    for key in ["Tab"] * 6 + ["Enter"]:
        page.keyboard.press(key)
    expect(shown(page, "h2")).to_have_text("Example A")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".timeline details[open]")).to_have_count(1)
    assert_fits(page)

    page.emulate_media(media="print")
    expect(shown(page, "form")).to_have_count(0)
    expect(page.locator(".demo-banner")).to_be_visible()
    page.emulate_media(media="screen")
    press(page, "Clear")
    assert "Example A" not in page.content()
    expect(shown(page, "h2")).to_have_count(0)


def test_the_api_docs_work_without_another_host(visit, server):
    page = visit(server, "/docs")
    page.locator(".opblock-summary-path[data-path='/v1/trajectory']").click()
    press(page, "Try it out")
    press(page, "Execute")
    expect(page.locator(".live-responses-table .response .response-col_status")).to_have_text("200")


def test_the_hook_example_in_the_api_docs_gives_a_card(visit, server):
    page = visit(server, "/docs")
    page.locator(".opblock-summary-path[data-path='/cds-services/dementia-risk']").click()
    press(page, "Try it out")
    press(page, "Execute")
    expect(page.locator(".live-responses-table")).to_contain_text("Raised risk of dementia")


def test_every_example_of_one_patient_gives_the_same_risk(visit, server):
    risk = server.client.post("/v1/score", json=PATIENT).json()["risk"]
    page = visit(server)
    for files in (["patient.json"], ["batch.json"], ["bundle.json"], sorted(EXAMPLES.glob("tables/*"))):
        page.locator("#risk-view [type=file]").set_input_files([EXAMPLES / file for file in files])
        expect(shown(page, ".headline")).to_be_visible()
        page.get_by_label("As of").fill(PATIENT["as_of"])
        with page.expect_response("**/v1/score?*explain*") as scored:
            press(page, "Update")
        assert scored.value.json()["risk"] == risk
    hook = (EXAMPLES / "hook.json").read_bytes()
    called = server.client.post(
        "/cds-services/dementia-risk", params={"as_of": PATIENT["as_of"]}, content=hook
    )
    [audited] = server.client.get(f"/v1/audit/{called.headers['x-audit-id']}").json()
    assert audited["result"]["answer"]["risk"] == risk


def test_only_the_pages_own_files_are_served(server):
    assert "default-src 'none'" in server.client.get("/").headers["content-security-policy"]
    for name in ("index.html", "..%2Fsettings.py", "missing.js"):
        assert server.client.get(f"/page/{name}").status_code == 404
