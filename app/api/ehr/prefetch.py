"""Completing what a CDS client prefetched. A history is whole, or the call is answered 412."""

import asyncio
from contextlib import AsyncExitStack
from typing import Any

from fastapi import Request
from httpx import AsyncClient
from pydantic_core import from_json

from zcor.app.api.calls import call_of, compute
from zcor.app.api.ehr.messages import HookCall
from zcor.app.api.ehr.outbound import FetchError, beneath, fetch, new_client
from zcor.app.api.ehr.outcomes import FHIR_JSON
from zcor.app.api.problems import Problem
from zcor.models.icd.targets import Target
from zcor.models.readers.fhir.resources import Bundle, parse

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


class Prefetch:
    def __init__(self, request: Request, call: HookCall) -> None:
        self._request, self._call = request, call
        self._settings = call_of(request).service.settings
        self._client: AsyncClient | None = None
        self._open = AsyncExitStack()
        self.fetched: list[bytes] = []

    async def complete(self, queries: dict[str, str]) -> dict[str, Resource | None]:
        """Each key's resource, with the pages of a search joined into one Bundle. None is an empty result."""
        found, seconds = {}, self._settings.cds_fetch_seconds
        try:
            async with self._open, asyncio.timeout(seconds):
                for key, template in queries.items():
                    found[key] = await self._whole(key, template)
        except TimeoutError:
            raise Problem(412, f"prefetch.{key} is incomplete: fetching took over {seconds:g} s") from None
        except FetchError as error:
            raise Problem(412, f"prefetch.{key} is missing or incomplete: {error}") from None
        return found

    async def _whole(self, key: str, template: str) -> Resource | None:
        given = self._call.prefetch or {}
        query = template.replace(PATIENT_TOKEN, self._call.context.patient_id)
        first = given[key] if key in given else await self._get(query)
        if first is None or (key == "patient" and first.get("resourceType") == "Patient"):
            return first
        page, entries, followed = first, [], set()
        while True:
            if page.get("resourceType") != "Bundle":
                raise FetchError("the query failed, or gave the wrong type of resource")
            if not isinstance(listed := page.get("entry") or [], list):
                raise FetchError("a Bundle's entry is not a list")
            entries += listed
            bundle = parse(Bundle, {"link": page.get("link") or ()}, f"prefetch.{key}")
            if page is first and bundle.linked("previous", "prev"):
                raise FetchError("it does not start at the first page")
            if (link := bundle.linked("next")) is None:
                return {"resourceType": "Bundle", "total": first.get("total"), "entry": entries}
            if link in followed:
                raise FetchError("its paging links go in a circle")
            followed.add(link)
            page = await self._get(link)

    async def _get(self, link: str) -> Resource:
        server = (self._call.fhir_server or "").rstrip("/")
        if server not in self._settings.cds_fhir_servers:
            raise FetchError(
                "the rest could be fetched only from a fhirServer listed in ZCOR_CDS_FHIR_SERVERS"
            )
        if len(self.fetched) >= MAX_PAGES:
            raise FetchError(f"the history has more than {MAX_PAGES} pages")
        headers = {"Accept": FHIR_JSON}
        if authorization := self._call.fhir_authorization:
            headers["Authorization"] = f"Bearer {authorization.access_token.get_secret_value()}"
        self._client = self._client or await self._open.enter_async_context(new_client())
        room = self._settings.max_body_bytes - sum(map(len, self.fetched))
        body = await fetch(self._client, beneath(server, link), room, headers)
        self.fetched.append(body)
        try:
            page = await compute(self._request, len(body), from_json, body)
        except ValueError:
            page = None
        if not isinstance(page, dict):
            raise FetchError("the server's answer is not a FHIR resource in JSON")
        return page
