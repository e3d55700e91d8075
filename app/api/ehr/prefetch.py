"""Reading a chart from an EHR: what it prefetched, and the rest from its server. It is whole, or 412."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zcor.app.api.dependencies import Call
from zcor.app.api.ehr.outbound import FetchError, beneath, fetch, new_client
from zcor.app.api.ehr.screening import located_errors, snomed_map
from zcor.app.api.problems import FHIR_JSON, Problem
from zcor.app.settings import PATIENT_TOKEN, Settings
from zcor.models.errors import InputError
from zcor.models.readers.fhir.bundle import Chart, read_searches
from zcor.models.readers.fhir.resources import Bundle, FhirError, parse
from zcor.models.records.kinds import DRUGS, MEASUREMENTS, PROCEDURES
from zcor.models.records.parsing import load_json
from zcor.models.risk.model import RiskModel

MAX_PAGES = 500
MEDICATIONS = "medications"
SHARPENING = {
    "procedures": (PROCEDURES, f"Procedure?patient={PATIENT_TOKEN}"),
    "observations": (MEASUREMENTS, f"Observation?patient={PATIENT_TOKEN}&category=laboratory,vital-signs"),
}
"""These only sharpen a risk, so one that cannot be had whole is done without."""
OPTIONAL = {MEDICATIONS, *SHARPENING}
"""The keys that an EHR may refuse, since diagnoses alone give a risk. The answer then says so."""
UNSEEN = "Medications were not seen, so treatment for this condition may already have begun"

Resource = dict[str, Any]
Prefetched = Mapping[str, Resource | None]


@dataclass(frozen=True)
class FhirServer:
    url: str | None
    """None where the settings allow no fetching."""
    access_token: str | None = field(repr=False)


def templates(settings: Settings, models: Sequence[RiskModel]) -> dict[str, str]:
    """Encounters are asked for because some EHRs date a diagnosis only there."""
    searches = {"conditions": "Condition", "encounters": "Encounter"}
    kinds = {kind for model in models for kind in model.other_kinds}
    if DRUGS in kinds or any(model.target.drugs or model.target.exclude.drugs for model in models):
        searches[MEDICATIONS] = "MedicationRequest"
    own = {key: f"{kind}?patient={PATIENT_TOKEN}" for key, kind in searches.items()}
    own |= {key: query for key, (kind, query) in SHARPENING.items() if kind in kinds}
    queries = {"patient": f"Patient/{PATIENT_TOKEN}", **own, **settings.cds_prefetch}
    return {key: query for key, query in queries.items() if query}


def missing_links(queries: Mapping[str, str], patient_id: str, given: Prefetched) -> dict[str, str | None]:
    """For each key, where the part that was not prefetched begins. A refused optional key is left out."""
    return {
        key: _next_link(key, given[key], True) if key in given else query.replace(PATIENT_TOKEN, patient_id)
        for key, query in queries.items()
        if key not in OPTIONAL or (given.get(key) or {}).get("resourceType") != "OperationOutcome"
    }


async def fetch_pages(
    call: Call, server: FhirServer, links: Mapping[str, str | None], prefetched: Collection[str] = ()
) -> dict[str, list[bytes]]:
    """Each key's remaining pages. They are added to the call's body, whose digest is audited."""
    pages: dict[str, list[bytes]] = {key: [] for key in links}
    if not any(links.values()):
        return pages
    settings, headers = call.service.settings, {"Accept": FHIR_JSON}
    if server.access_token:
        headers["Authorization"] = f"Bearer {server.access_token}"
    room, followed, whole = settings.max_body_bytes, set[tuple[str, str]](), set[str]()

    async def follow(key: str, link: str | None) -> None:
        nonlocal room
        while link is not None:
            if server.url is None:
                raise FetchError(
                    "the rest could be fetched only from a fhirServer listed in ZCOR_CDS_FHIR_SERVERS"
                )
            if (key, link) in followed:
                raise FetchError("its paging links go in a circle")
            if len(followed) >= MAX_PAGES:
                raise FetchError(f"the history has more than {MAX_PAGES} pages")
            followed.add((key, link))
            first = not pages[key] and key not in prefetched
            pages[key].append(page := await fetch(client, beneath(server.url, link), room, headers))
            room -= len(page)
            call.body += page
            link = await call.compute(_link_after, key, page, first)

    try:
        async with new_client() as client, asyncio.timeout(settings.cds_fetch_seconds):
            for key, link in sorted(links.items(), key=lambda each: each[0] in SHARPENING):
                try:
                    await follow(key, link)
                except FetchError as error:
                    unseen = key == MEDICATIONS and not pages[key] and key not in prefetched
                    if key not in SHARPENING and not unseen:
                        raise _incomplete(key, str(error)) from None
                except Problem:
                    if key not in SHARPENING:
                        raise
                else:
                    whole.add(key)
    except TimeoutError:
        if key not in SHARPENING:
            raise _incomplete(key, f"fetching took over {settings.cds_fetch_seconds:g} s") from None
    return {key: found for key, found in pages.items() if key in whole or not links[key]}


def chart_from(
    given: Prefetched,
    pages: Mapping[str, list[bytes]],
    asked: Collection[str],
    patient_id: str,
    snomed: Path | None,
) -> Chart:
    found = {key: _joined(given.get(key), fetched) for key, fetched in pages.items()}
    if found["patient"] is None:
        raise _incomplete("patient", "the EHR found no such patient")
    chart = read_searches(found, snomed_map(snomed), "prefetch")
    if chart.patient_id != patient_id:
        raise FhirError("prefetch.patient.id", "is that of another patient than the one in view")
    return chart._replace(
        remarks=chart.remarks + [UNSEEN] * (MEDICATIONS in asked and MEDICATIONS not in found)
    )


def _joined(given: Resource | None, fetched: list[bytes]) -> Resource | None:
    """A key's resource, with the pages of a search as one Bundle. None is an empty result."""
    pages: list[Resource] = [*filter(None, [given]), *map(load_json, fetched)]
    if len(pages) < 2:
        return next(iter(pages), None)
    # A security label on any page, such as one for redaction, holds for the whole.
    labels = {str(label): label for page in pages for label in (page.get("meta") or {}).get("security") or ()}
    entries = [entry for page in pages for entry in page.get("entry") or ()]
    return {**pages[0], "link": [], "meta": {"security": [*labels.values()]}, "entry": entries}


@located_errors(partial_status=412)
def _link_after(key: str, body: bytes, first: bool) -> str | None:
    try:
        page = load_json(body)
    except InputError:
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
    bundle = parse(Bundle, {"link": page.get("link") or (), "meta": page.get("meta")}, f"prefetch.{key}")
    if first and bundle.linked("previous", "prev"):
        raise _incomplete(key, "it does not start at the first page")
    return bundle.linked("next")


def _incomplete(key: str, reason: str) -> Problem:
    return Problem(412, f"prefetch.{key} is missing or incomplete: {reason}")
