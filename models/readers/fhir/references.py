"""The names by which one resource can point at another, reduced to keys that are equal when they match."""

import re
from urllib.parse import unquote

from msgspec import Struct

from zcor.models.readers.fhir.resources import Identifier, Reference, Resource

_URL = re.compile(r"(?:https?://(.*)/)?([A-Z][A-Za-z]+/[^/]+)(?:/_history/[^/]*)?")
_TYPED = re.compile(r"([A-Z][A-Za-z]+)[/?]")


class Name(Struct, frozen=True, array_like=True, gc=False):
    key: str
    server: str = ""
    """The same id on another server is another resource."""

    def may_be_on(self, server: str) -> bool:
        return self.server == server or not (self.server and server)


def names_of(resource: Resource, full_url: str) -> list[str]:
    """A contained resource's `full_url` starts with `#`, and its id means nothing outside its container."""
    kind, keys = type(resource).__name__, []
    if resource.id and not full_url.startswith("#"):
        keys = [f"{kind}/{resource.id}", f"urn:uuid:{resource.id}"]
    if full_url:
        keys.append(from_url(full_url).key)
    if resource.identifier:
        keys += [_by_identifier(kind, each) for each in resource.identifier if each.value]
    return keys


def target_of(reference: Reference, kind: str, container: int) -> Name:
    """`container` sets one resource's `#contained` names apart from the next one's."""
    url = reference.reference
    if not url:
        return Name(_by_identifier(kind, reference.identifier))
    return Name(f"#{container}{url}") if url[0] == "#" else from_url(url)


def type_of(reference: Reference) -> str:
    """The type of resource referred to, or nothing where the reference does not say, as with `urn:uuid:`."""
    typed = _TYPED.match(from_url(reference.reference or "").key)
    return typed[1] if typed else (reference.type or "").rpartition("/")[2]


def from_url(url: str) -> Name:
    if "?identifier=" in url:
        return Name(unquote(url))
    match = _URL.fullmatch(url) if url.count("/") > 1 else None
    return Name(match[2], (match[1] or "").lower()) if match else Name(url)


def _by_identifier(kind: str, identifier: Identifier) -> str:
    """As a conditional reference spells it."""
    return f"{kind}?identifier={identifier.system or ''}|{identifier.value}" if identifier.value else ""
