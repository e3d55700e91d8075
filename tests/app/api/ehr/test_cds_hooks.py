import json
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from fhir.resources.R4B.servicerequest import ServiceRequest

from zcor.app.api.ehr.prefetch import SHARPENING, templates
from zcor.app.settings import Settings, load_settings
from zcor.models.errors import InputError
from zcor.models.icd.target_files import load_target

HOOK = "/cds-services/dementia-risk"
SEARCH = "/r4/Condition?patient=MARKER-1"
ORIGIN = "https://ehr.example"


def has_empty_value(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value in (None, "", [], {}) or any(map(has_empty_value, inner))


def audited(server, response):
    return server.client.get(f"/v1/audit/{response.headers['x-audit-id']}").json()


def test_discovery_asks_for_what_a_call_needs(server, hook_call, frail):
    discovered = server.client.get("/cds-services").json()
    [service] = discovered["services"]
    assert (service["hook"], f"/cds-services/{service['id']}") == ("patient-view", HOOK)
    assert service["prefetch"].keys() - SHARPENING.keys() == hook_call(frail)["prefetch"].keys()
    assert not has_empty_value(discovered)


def test_only_what_a_model_uses_is_asked_for():
    def asked(target, *kinds):
        return templates(Settings(), [SimpleNamespace(target=load_target(target), other_kinds=kinds)])

    assert asked("adrd")["medications"] == "MedicationRequest?patient={{context.patientId}}"
    assert asked("stroke").keys() == {"patient", "conditions", "encounters"}
    more = asked("stroke", "prescriptions", "measurements").keys() - asked("stroke").keys()
    assert more == {"medications", "observations"}


def test_results_that_are_cut_short_are_done_without(server, hook_call, frail):
    call = hook_call(frail)
    partial = {"resourceType": "Bundle", "type": "searchset", "link": [{"relation": "next", "url": ORIGIN}]}
    without, cut = (
        audited(server, server.client.post(HOOK, json=call | {"prefetch": call["prefetch"] | given}))[0]
        for given in ({}, {"observations": partial})
    )
    assert cut["result"]["answer"] == without["result"]["answer"]


def test_a_flagged_patient_gets_one_card(server, hook_call, frail):
    plain = server.client.post("/v1/score?explain=true", json=frail).json()
    response = server.client.post(HOOK, json=hook_call(frail))
    [card] = response.json()["cards"]
    assert not has_empty_value(card)
    assert len(card["summary"]) < 140
    assert card["summary"].startswith("DEMO")
    assert (
        f"{plain['risk'][0]['probability']:.1%} within 1 year. A screen, not a diagnosis." in card["summary"]
    )
    assert f"test@{plain['model']['version']}" in card["source"]["label"]
    _demo_warning, lead, *_ = card["detail"].replace("\\", "").split("\n\n")
    assert lead.startswith(f"Raised by: {'; '.join(plain['explanation']['reasons'])}.")
    assert audited(server, response)[0]["result"]["answer"] == plain


def test_nobody_else_gets_a_card(server, hook_call, frail, well):
    diagnosed = frail | {"diagnoses": [*frail["diagnoses"], {"date": "2020-01-01", "code": "G30.9"}]}
    nothing_found = hook_call(frail)
    nothing_found["prefetch"] |= {"conditions": None, "encounters": {"resourceType": "Bundle"}}
    users = ["Patient/MARKER-1", "RelatedPerson/r", "https://ehr.example/Practitioner/r4/Patient/p"]
    for call in [
        hook_call(well),
        hook_call(diagnosed),
        nothing_found,
        *(hook_call(frail, user) for user in users),
    ]:
        assert server.client.post(HOOK, json=call).json() == {"cards": []}


def test_the_example_is_scored(server):
    body = (Path(__file__).parents[4] / "examples" / "hook.json").read_bytes()
    response = server.client.post(f"{HOOK}?as_of=2021-01-01", content=body)
    assert audited(server, response)[0]["result"]["answer"]["status"] == "scored"


def test_the_prefetched_patient_must_be_the_one_in_view(server, hook_call, frail):
    call = hook_call(frail)
    call["context"]["patientId"] = "other"
    response = server.client.post(HOOK, json=call)
    assert (response.status_code, response.json()["issue"][0]["expression"]) == (422, ["prefetch.patient.id"])


def test_a_null_patient_is_an_error(server, hook_call, frail):
    for nobody in (None, {"resourceType": "Bundle", "total": 0}):
        call = hook_call(frail)
        call["prefetch"]["patient"] = nobody
        response = server.client.post(HOOK, json=call)
        assert response.is_client_error
        assert response.json()["issue"][0]["diagnostics"].startswith("prefetch.patient")


def test_without_medications_the_card_says_so(server, hook_call, frail):
    call = hook_call(frail)
    assert "Medications were not seen" not in server.client.post(HOOK, json=call).text
    del call["prefetch"]["medications"]
    for given in ({}, {"medications": {"resourceType": "OperationOutcome"}}):
        [card] = server.client.post(HOOK, json=call | {"prefetch": call["prefetch"] | given}).json()["cards"]
        assert "Medications were not seen" in card["detail"]


def test_the_plural_override_reasons_is_kept(server):
    given = {"card": "c", "outcome": "overridden", "outcomeTimestamp": "2025-03-04T10:15:00Z"}
    reason = {
        "reason": {"code": "declined"},
        "userComment": "Asked today",
        "extension": {"site.reason": "45"},
    }
    items = [given | {"overrideReasons": reason}, given | {"overrideReasons": [reason]}]
    records = audited(server, server.client.post(f"{HOOK}/feedback", json={"feedback": items}))
    assert [record["result"]["overrideReason"] for record in records] == [reason, [reason]]


def test_feedback_is_audited_under_the_patient_of_its_card(server, hook_call, frail):
    [card] = server.client.post(HOOK, json=hook_call(frail)).json()["cards"]
    given = {"card": card["uuid"], "outcomeTimestamp": "2025-03-04T10:15:00Z"}
    items = [
        given | {"outcome": "accepted", "acceptedSuggestions": [{"id": card["suggestions"][0]["uuid"]}]},
        given
        | {
            "outcome": "overridden",
            "overrideReason": {"reason": card["overrideReasons"][0], "userComment": "MARKER"},
        },
        given | {"outcome": "overridden", "card": "unknown"},
    ]
    records = audited(server, server.client.post(f"{HOOK}/feedback", json={"feedback": items}))
    assert [record["result"] for record in records] == items
    assert [record["patient_id"] for record in records] == ["MARKER-1", "MARKER-1", None]
    refused = server.client.post(f"{HOOK}/feedback", json={"feedback": [given | {"outcome": "accepted"}]})
    assert refused.status_code == 422
    assert "needs acceptedSuggestions" in refused.text


@pytest.fixture(scope="module")
def fetching(serve_module, trained_store, ehr):
    settings = {
        "cds_fetch_seconds": 3,
        "max_body_bytes": 100_000,
        "cds_horizon_years": 5,
        "cors_origins": ORIGIN,
        "cds_orders": json.dumps({"test": {"code": {"text": "Referral"}}}),
    }
    return serve_module(trained_store, cds_fhir_servers=f"{ehr.url}/r4/", **settings)


@pytest.fixture
def paged(ehr, hook_call, frail):
    """A call with no prefetch, for an EHR that gives five Conditions to a page."""
    authorization = {"access_token": "MARKER-token", "token_type": "Bearer"}
    call = hook_call(frail, fhirServer=f"{ehr.url}/r4", fhirAuthorization=authorization)
    whole = call.pop("prefetch")
    ehr.seen.clear()
    ehr.pages = {
        "/r4/Patient/MARKER-1": whole["patient"],
        "/r4/Encounter?patient=MARKER-1": whole["encounters"],
        "/r4/MedicationRequest?patient=MARKER-1": {"resourceType": "Bundle"},
    }
    entries, path = whole["conditions"]["entry"], SEARCH
    for first in range(0, len(entries), 5):
        following = f"/r4?page={first + 5}"
        links = [{"relation": "next", "url": ehr.url + following}] * (first + 5 < len(entries))
        page = {
            "resourceType": "Bundle",
            "total": len(entries),
            "link": links,
            "entry": entries[first : first + 5],
        }
        ehr.pages[path], path = page, following
    return call


@pytest.mark.parametrize(("prefetched", "requests"), [(False, 8), (True, 7)])
def test_missing_keys_and_later_pages_are_fetched(fetching, ehr, paged, frail, scorer, prefetched, requests):
    requests += "procedures" in scorer.model.other_kinds
    if prefetched:
        paged["prefetch"] = {"conditions": ehr.pages[SEARCH]}
    response = fetching.client.post(HOOK, json=paged)
    assert "within 5 years" in response.json()["cards"][0]["summary"]
    plain = fetching.client.post("/v1/score", json=frail).json()
    assert audited(fetching, response)[0]["result"]["answer"]["risk"] == plain["risk"]
    assert [token for _, token in ehr.seen] == ["Bearer MARKER-token"] * requests
    assert "MARKER" not in fetching.log()


def test_a_suggestion_carries_the_sites_order(server, fetching, hook_call, frail):
    call = hook_call(frail)
    call["context"]["encounterId"] = "e9"
    [action] = fetching.client.post(HOOK, json=call).json()["cards"][0]["suggestions"][0]["actions"]
    order = ServiceRequest.model_validate(action["resource"])
    assert (action["type"], order.status, order.code.text) == ("create", "draft", "Referral")
    assert (order.subject.reference, order.encounter.reference) == ("Patient/MARKER-1", "Encounter/e9")
    assert "actions" not in server.client.post(HOOK, json=call).json()["cards"][0]["suggestions"][0]


@pytest.mark.parametrize(
    "queries",
    [
        {"patient": None},
        {"conditions": "Condition"},
        {"conditions": "https://other.example/Condition?patient={{context.patientId}}"},
        {"conditions": "Condition?patient={{context.patientId}}&encounter={{context.encounterId}}"},
    ],
)
def test_a_sites_query_must_be_about_the_patient(queries):
    with pytest.raises(InputError, match=r"ZCOR_CDS_PREFETCH.*must be a query"):
        load_settings(cds_prefetch=json.dumps(queries))


def refusal(server, call):
    response = server.client.post(HOOK, json=call)
    assert response.status_code == 412
    assert "MARKER" not in response.text + server.log()
    return response.json()["issue"][0]["diagnostics"]


def test_nothing_is_fetched_by_default_or_from_an_unlisted_server(server, fetching, ehr, stranger, paged):
    assert "ZCOR_CDS_FHIR_SERVERS" in refusal(server, paged)
    for elsewhere in (f"{stranger.url}/r4", f"{ehr.url}/r4-other", ehr.url, None):
        assert "ZCOR_CDS_FHIR_SERVERS" in refusal(fetching, paged | {"fhirServer": elsewhere})
    assert ehr.seen == stranger.seen == []


@pytest.mark.parametrize(
    "change",
    [
        {"link": [{"relation": "next", "url": "Condition?page=2"}]},
        {"link": [{"relation": "previous", "url": "Condition?page=1"}]},
        {"total": 1000},
        {"resourceType": "OperationOutcome"},
        {"entry": [{"resource": {"resourceType": "OperationOutcome", "issue": [{"severity": "fatal"}]}}]},
    ],
)
def test_a_partial_prefetch_is_never_scored(server, hook_call, frail, change):
    call = hook_call(frail)
    call["prefetch"]["conditions"] |= change
    assert refusal(server, call).startswith("prefetch.conditions")


@pytest.mark.parametrize(
    "link", ["{stranger}/r4/x", "{ehr}/admin", "{ehr}/r4/../admin", "{ehr}/r4/%2e%2e/admin", "{ehr}/r4x"]
)
def test_a_paging_link_cannot_lead_elsewhere(fetching, ehr, stranger, paged, link):
    ehr.pages[SEARCH]["link"][0]["url"] = link.format(stranger=stranger.url, ehr=ehr.url)
    assert "leads away" in refusal(fetching, paged)
    assert (ehr.seen[-1][0], stranger.seen) == (SEARCH, [])


def test_a_server_that_misbehaves_gives_412(fetching, ehr, stranger, paged):
    circle = {"resourceType": "Bundle", "link": [{"relation": "next", "url": ehr.url + SEARCH}]}
    for page, cause in [
        (None, "answered 404"),
        (lambda handler: handler.answer(302, {}, Location=stranger.url), "answered 302"),
        (lambda handler: None, "request failed"),
        ("text", "not a FHIR resource"),
        ({"padding": "x" * 100_000}, "size limit"),
        (circle, "in a circle"),
        (lambda handler: time.sleep(4), "over 3 s"),
    ]:
        ehr.pages["/r4?page=10"] = page
        assert cause in refusal(fetching, paged)
    assert stranger.seen == []


def test_only_listed_origins_may_call_from_a_browser(fetching):
    def allowed(origin):
        asks = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
        preflight = fetching.client.options(HOOK, headers={"Origin": origin, **asks})
        discovery = fetching.client.get("/cds-services", headers={"Origin": origin})
        return [response.headers.get("access-control-allow-origin") for response in (preflight, discovery)]

    assert allowed(ORIGIN) == [ORIGIN, ORIGIN]
    assert allowed("https://other.example") == [None, None]
