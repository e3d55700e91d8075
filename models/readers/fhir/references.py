"""The names by which one resource can point at another, reduced to keys that are equal when they match."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from zcor.models.readers.fhir.resources import Identifier, Reference, Resource

_URL = re.compile(r"(?:https?://(.*)/)?([A-Z][A-Za-z]+/[^/]+)(?:/_history/[^/]*)?")
_LONGEST_URL = 2000


class Name(NamedTuple):
    key: str
    server: str = ""
    """The same id on another server is another resource."""


def names_of(resource: Resource, full_url: str | None) -> frozenset[str]:
    kind = resource.resource_type
    keys = {_by_identifier(kind, identifier) for identifier in resource.identifier}
    if full_url:
        keys.add(from_url(full_url).key)
    if resource.id and not (full_url or "").startswith("#"):
        keys |= {f"{kind}/{resource.id}", f"urn:uuid:{resource.id}"}
    return frozenset(keys - {""})


def target_of(reference: Reference, kind: str, container: str) -> Name:
    """`container` sets one resource's `#contained` names apart from the next one's."""
    url = reference.reference
    if not url:
        return Name(_by_identifier(kind, reference.identifier))
    return Name(container + url) if url.startswith("#") else from_url(url)


def from_url(url: str) -> Name:
    if "?identifier=" in url:
        return Name(unquote(url))
    match = _URL.fullmatch(url) if len(url) <= _LONGEST_URL else None
    return Name(match[2], (match[1] or "").lower()) if match else Name(url)


def _by_identifier(kind: str, identifier: Identifier) -> str:
    """As a conditional reference spells it."""
    return f"{kind}?identifier={identifier.system or ''}|{identifier.value}" if identifier.value else ""
