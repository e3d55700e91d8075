"""Completing what a CDS client prefetched. A history is whole, or the call is answered 412."""

import asyncio
from typing import Any

from zcor.app.api.dependencies import Call
from zcor.app.api.ehr.messages import HookCall
from zcor.app.api.ehr.outbound import FetchError, beneath, fetch, new_client
from zcor.app.api.ehr.screening import located_errors
from zcor.app.api.problems import FHIR_JSON, Problem
from zcor.models.errors import ZcorError
from zcor.models.icd.targets import Target
from zcor.models.readers.fhir.resources import Bundle, parse
from zcor.models.records.parsing import load_json

MAX_PAGES = 500
PATIENT_TOKEN = "{{context.patientId}}"

Resource = dict[str, Any]


def templates(target: Target) -> dict[str, str]:
    """Encounters are asked for because some EHRs date a diagnosis only there."""
    searches = {"conditions": "Condition", "encounters": "Encounter"}
    if target.drugs or target.exclude.drugs:
        searches["medications"] = "MedicationRequest"
    queries = {key: f"{kind}?patient={PATIENT_TOKEN}" for key, kind in searches.items()}
    return {"patient": f"Patient/{PATIENT_TOKEN}", **queries}


def missing_links(hook: HookCall, target: Target) -> dict[str, str | None]:
    """For each key, where the part that was not prefetched begins."""
    given, patient_id = hook.prefetch or {}, hook.context.patient_id
    return {
        key: _next_link(key, given[key], True) if key in given else query.replace(PATIENT_TOKEN, patient_id)
        for key, query in templates(target).items()
    }


async def fetch_missing(call: Call, hook: HookCall, links: dict[str, str | None]) -> dict[str, list[bytes]]:
    """Each key's remaining pages. They are added to the call's body, whose digest is audited."""
    settings, server = call.service.settings, (hook.fhir_server or "").rstrip("/")
    pages: dict[str, list[bytes]] = {key: [] for key in links}
    if all(link is None for link in links.values()):
        return pages
    headers, room, followed = {"Accept": FHIR_JSON}, settings.max_body_bytes, set[tuple[str, str]]()
    if authorization := hook.fhir_authorization:
        headers["Authorization"] = f"Bearer {authorization.access_token.get_secret_value()}"
    try:
        async with new_client() as client, asyncio.timeout(settings.cds_fetch_seconds):
            for key, link in links.items():
                while link is not None:
                    if server not in settings.cds_fhir_servers:
                        raise FetchError(
                            "the rest could be fetched only from a fhirServer listed in ZCOR_CDS_FHIR_SERVERS"
                        )
                    if (key, link) in followed:
                        raise FetchError("its paging links go in a circle")
                    if len(followed) >= MAX_PAGES:
                        raise FetchError(f"the history has more than {MAX_PAGES} pages")
                    followed.add((key, link))
                    first = not pages[key] and key not in (hook.prefetch or {})
                    pages[key].append(page := await fetch(client, beneath(server, link), room, headers))
                    room -= len(page)
                    call.body += page
                    link = await call.compute(_link_after, key, page, first)
    except TimeoutError:
        raise _incomplete(key, f"fetching took over {settings.cds_fetch_seconds:g} s") from None
    except FetchError as error:
        raise _incomplete(key, str(error)) from None
    return pages


def joined(hook: HookCall, key: str, fetched: list[bytes]) -> Resource | None:
    """A key's resource, with the pages of a search as one Bundle. None is an empty result."""
    given = (hook.prefetch or {}).get(key)
    pages: list[Resource] = [*filter(None, [given]), *map(load_json, fetched)]
    if not pages or pages[0]["resourceType"] == "Patient":
        return next(iter(pages), None)
    entries = [entry for page in pages for entry in page.get("entry") or ()]
    return pages[0] | {"link": [], "entry": entries}


@located_errors(partial_status=412)
def _link_after(key: str, body: bytes, first: bool) -> str | None:
    try:
        page = load_json(body)
    except ZcorError:
        page = None
    if not isinstance(page, dict):
        raise _incomplete(key, "the server's answer is not a FHIR resource in JSON")
    return _next_link(key, page, first)


def _next_link(key: str, page: Resource | None, first: bool) -> str | None:
    if page is None or (first and key == "patient" and page.get("resourceType") == "Patient"):
        return None
    if page.get("resourceType") != "Bundle":
        raise _incomplete(key, "the query failed, or gave the wrong type of resource")
    if not isinstance(page.get("entry") or [], list):
        raise _incomplete(key, "a Bundle's entry is not a list")
    bundle = parse(Bundle, {"link": page.get("link") or ()}, f"prefetch.{key}")
    if first and bundle.linked("previous", "prev"):
        raise _incomplete(key, "it does not start at the first page")
    return bundle.linked("next")


def _incomplete(key: str, reason: str) -> Problem:
    return Problem(412, f"prefetch.{key} is missing or incomplete: {reason}")
