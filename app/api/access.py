"""Who may call: holders of an API key or, until there is one, programs on this machine."""

import re
from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import urlsplit

from fastapi import Request
from fastapi.security.utils import get_authorization_scheme_param
from starlette.types import Scope

from zcor.app.api.problems import Problem
from zcor.app.api.service import Service
from zcor.app.database.keys import Caller
from zcor.app.settings import is_loopback

LOCAL = Caller("(local)", auditor=True)
"""Every caller while no key exists. No key can have this name."""

_FORWARDED = re.compile(rb"forwarded|\bvia\b|(real|client|connecting)-ip|x-original-|x-envoy-")
"""In the names of the headers that proxies add."""


def bearer_token(request: Request) -> str:
    scheme, token = get_authorization_scheme_param(request.headers.get("authorization"))
    return token.strip() if scheme.lower() == "bearer" else ""


async def key_holder(service: Service, request: Request) -> Caller:
    if not service.keys.in_use:
        return LOCAL
    if not service.keys.current:
        raise Problem(503, "the database is unreachable, so keys cannot be checked")
    if (caller := service.keys.caller(bearer_token(request))) is None:
        raise Problem(401, "send a valid API key as `Authorization: Bearer KEY`")
    return caller


def require_local(scope: Scope, listed_origins: Sequence[str]) -> None:
    """Without keys, keep out other machines, and web pages that reach loopback through a browser."""
    headers, peer = dict(scope["headers"]), (scope.get("client") or [""])[0]
    host, origin = headers.get(b"host", b""), headers.get(b"origin")
    # By default nginx adds no header, but it is alone in asking HTTP/1.0 to close, which that does anyway.
    nginx = scope.get("http_version") == "1.0" and headers.get(b"connection") == b"close"
    if nginx or _FORWARDED.search(b" ".join(headers)):
        raise Problem(403, "without an API key set up, requests through a proxy are refused")
    if peer == "testclient":  # FastAPI's test client, which is in this process.
        return
    if not _is_local(peer, host):
        raise Problem(403, "without an API key set up, the caller and the Host header must be loopback")
    if origin is not None and origin != b"http://" + host and origin.decode("latin-1") not in listed_origins:
        raise Problem(403, "without an API key set up, requests from other origins are refused")


@lru_cache(16)
def _is_local(peer: str, host: bytes) -> bool:
    try:
        return is_loopback(peer) and is_loopback(urlsplit(f"//{host.decode()}").hostname or "")
    except ValueError:
        return False
