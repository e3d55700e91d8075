"""SMART App Launch, from an EHR's chart to the panel, in a frame that is denied cookies."""

from urllib.parse import quote

import httpx
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from playwright.sync_api import expect

from tests.app.page.actions import assert_fits, headline_of, press, shown
from tests.app.page.ehr import PATIENT
from tests.models.readers.fhir.builders import bundle, patient, with_visits
from zcor.app.api.ehr import example
from zcor.models.store.store import Store

WITHHELD = {"resourceType": "OperationOutcome", "issue": [{"severity": "warning", "code": "suppressed"}]}


@pytest.fixture
def open_chart(browser, site, ehr):
    """`open_chart(base)` gives the frame in the EHR's page. No secret may reach our URLs, or the log."""
    ehr.reset()
    context, addresses = browser.new_context(), []
    context.on("request", lambda request: addresses.append(request.url))

    def open_chart(base="public", query=""):
        page = context.new_page()
        page.goto(f"{ehr.url}/{base}/chart{query}")
        return page.frames[1]

    yield open_chart
    context.close()
    assert "MARKER" not in " ".join(addresses) + site.log()
    assert not [code for code in ehr.codes if code in site.log()]


def expect_refusal(frame, reason):
    expect(frame.get_by_role("alert")).to_contain_text(reason)
    expect(frame.locator(".headline")).to_have_count(0)


def test_a_launch_goes_from_chart_to_risk(open_chart, site, ehr, server, several_models):
    frame = open_chart()
    expect(frame.locator(".subject")).to_contain_text("Ada OkaforRecord number 4711")
    searched = with_visits(PATIENT) | {"prescriptions": [], "procedures": [], "measurements": []}
    expect(frame.locator(".headline")).to_have_text([headline_of(server, searched)] * 2)
    default = f"Model test, version {Store(several_models).versions('test')[0]}"
    expect(frame.locator(".provenance")).to_contain_text([default, "Model another"])
    assert frame.url == f"{site.url}/smart/callback"
    assert frame.evaluate("document.cookie = 'a=1; SameSite=None; Secure'; document.cookie") == ""
    frame.locator(".more > summary").first.click()
    expect(shown(frame, ".timeline")).to_contain_text("The record")
    assert_fits(frame)

    search = {"patient_id": PATIENT["patient_id"]}
    audit = site.client.post("/v1/audit/search", json=search, headers={"Authorization": f"Bearer {site.key}"})
    assert {(each["caller"], each["model"].partition("@")[0]) for each in audit.json()} >= {
        (f"smart:{ehr.url}/public/Practitioner/d7", name) for name in ("test", "another")
    }

    with frame.expect_navigation():
        frame.evaluate("location.reload()")
    expect(frame.locator("h2")).to_have_text("Ada Okafor")


def test_a_launch_works_in_a_tab_of_its_own(open_chart, site, ehr):
    page = open_chart("unlisted").page
    page.goto(f"{site.url}/smart/launch?iss={quote(ehr.url)}/public&launch=L1")
    expect(page.locator("h2")).to_have_text("Ada Okafor")
    assert page.evaluate("[sessionStorage.length, document.cookie]") == [0, ""]


@pytest.mark.parametrize("base", ["secret", "signed"])
def test_a_confidential_client_proves_itself(open_chart, base):
    expect(open_chart(base).locator("h2")).to_have_text("Ada Okafor")


def test_an_unlisted_issuer_is_refused_unasked(open_chart, ehr):
    expect_refusal(open_chart("unlisted"), "not one that the service is set up for")
    assert ehr.seen == ["/unlisted/chart"]


def test_a_wrong_state_is_refused(open_chart, ehr):
    ehr.redirect = {"state": "another"}
    expect_refusal(open_chart(), "was not started here")
    assert "/public/token" not in ehr.seen


def test_a_reused_code_is_refused(open_chart, ehr):
    expect(open_chart().locator("h2")).to_have_text("Ada Okafor")
    ehr.redirect = {"code": next(iter(ehr.codes))}
    expect_refusal(open_chart(), "already been used")
    assert ehr.seen.count("/public/token") == 1


def test_an_expired_session_is_refused(open_chart, ehr):
    ehr.grant = {"expires_in": 0.001}
    expect_refusal(open_chart(), "This session has ended")
    assert "/public/Condition" not in ehr.seen


def test_a_session_reaches_no_other_patient(open_chart, site, ehr):
    frame = open_chart()
    expect(frame.locator("h2")).to_have_text("Ada Okafor")
    status = """async ([path, method]) =>
        (await fetch(path, {method, headers: {Authorization: `Bearer ${history.state}`}})).status"""
    requests = [("panel?patient=other", "GET"), ("../v1/score", "POST"), ("../v1/audit/search", "POST")]
    assert [frame.evaluate(status, request) for request in requests] == [403, 401, 401]

    ehr.answers = {"Patient": patient("other")}
    press(frame, "Read the chart again")
    expect_refusal(frame, "another patient")


def test_only_the_ehr_may_frame_this_view_and_it_may_frame_no_other(open_chart, site, ehr):
    frame = open_chart(query=f"?frame={quote(site.url)}")
    assert frame.url.startswith("chrome-error:")
    policy = site.client.get("/smart/launch").headers["content-security-policy"]
    assert policy.endswith(f"frame-ancestors {ehr.url}")


def signed_in(site, ehr, **changes):
    """The steps of the page. Each call takes a new connection, and so perhaps another worker."""
    with httpx.Client(
        base_url=site.url, trust_env=False, headers={"Connection": "close"}, timeout=60
    ) as client:
        begun = client.post("/smart/authorize", json={"iss": f"{ehr.url}/public", "launch": "L1"})
        if begun.is_error:
            return begun
        returned = httpx.URL(client.get(begun.json()["url"]).headers["location"]).params
        session = client.post(
            "/smart/session", json={**returned, "pending": begun.json()["pending"]} | changes
        )
        if session.is_error:
            return session
        return client.get("/smart/panel", headers={"Authorization": f"Bearer {session.json()['session']}"})


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [
        ("claims", {"fhirUser": "Patient/MARKER-patient"}, "for clinicians"),
        ("claims", {"aud": "another app"}, "who you are"),
        ("claims", {"iss": "https://other.example"}, "who you are"),
        ("claims", {"exp": 1}, "who you are"),
        ("key", rsa.generate_private_key(65537, 2048), "who you are"),
        ("grant", {"patient": None}, "no usable patient"),
        ("grant", {"patient": "../Observation"}, "no usable patient"),
        (
            "grant",
            {"scope": "patient/Patient.r patient/Condition.rs?category=problem-list-item"},
            "conditions",
        ),
        ("grant", {"access_token": "revoked"}, "answered 401"),
        ("answers", {"Condition": bundle(WITHHELD)}, "whole chart"),
    ],
)
def test_a_launch_that_falls_short_gives_no_risk(open_chart, site, ehr, part, change, cause):
    setattr(ehr, part, change)
    response = signed_in(site, ehr)
    assert response.is_error and cause in response.json()["detail"]
    assert "MARKER" not in response.text


def test_the_service_checks_the_state_itself_and_calls_only_listed_origins(open_chart, site, ehr):
    assert signed_in(site, ehr, state="another").status_code == 403
    assert signed_in(site, ehr, pending="forged").status_code == 403
    ehr.configuration = {"token_endpoint": f"http://127.0.0.1:{ehr.server_port}/public/token"}
    assert "auth_origins" in signed_in(site, ehr).json()["detail"]
    assert "/public/token" not in ehr.seen


def test_a_grant_in_the_older_spelling_is_enough(open_chart, site, ehr):
    ehr.grant = {"scope": "openid fhirUser launch patient/*.read"}
    assert [signed_in(site, ehr).status_code for _ in range(4)] == [200] * 4


def test_a_card_links_to_the_view_only_where_it_exists(site, server):
    hook, key = "/cds-services/dementia-risk", {"Authorization": f"Bearer {site.key}"}
    [card] = site.client.post(hook, json=example.hook_call(), headers=key).json()["cards"]
    assert [(link["type"], link["url"]) for link in card["links"]] == [("smart", f"{site.url}/smart/launch")]
    assert "links" not in server.client.post(hook, json=example.hook_call()).json()["cards"][0]
    assert server.client.get("/smart/launch").status_code == 404


def test_a_newcomer_sees_a_card_and_the_view_without_an_ehr(visit, server):
    page = visit(server)
    page.set_viewport_size({"width": 320, "height": 640})
    page.get_by_role("link", name="In an EHR").click()
    expect(page.locator(".hook h3")).to_contain_text("Raised risk of dementia")
    expect(page.frame_locator("iframe").locator(".subject")).to_contain_text("Mabel MadeupRecord number")
    assert_fits(page)
