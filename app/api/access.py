"""Who may call: holders of an API key or, until there is one, programs on this machine."""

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
    """Without keys, keep out web pages that reach loopback through a browser or a rebound DNS name."""
    headers = dict(scope["headers"])
    host, origin = headers.get(b"host", b""), headers.get(b"origin")
    if not _names_loopback(host):
        raise Problem(403, "without an API key set up, the Host header must name this machine's loopback")
    if origin is not None and origin != b"http://" + host and origin.decode("latin-1") not in listed_origins:
        raise Problem(403, "without an API key set up, requests from other origins are refused")


@lru_cache(16)
def _names_loopback(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host.decode()}").hostname or "")
    except ValueError:
        return False
