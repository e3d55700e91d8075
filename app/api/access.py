"""Who may call: holders of an API key or, until there is one, programs on this machine."""

from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import urlsplit

from fastapi import Request

from zcor.app.api.calls import NOBODY, Call, call_of
from zcor.app.api.problems import Problem
from zcor.app.database.keys import Caller
from zcor.app.settings import is_loopback

LOCAL = Caller("(local)", auditor=True)
"""Every caller while no key exists. No key can have this name."""


async def public(request: Request) -> Caller:
    return NOBODY


def bearer_token(call: Call) -> str:
    """Empty if none was sent."""
    scheme, _, token = call.headers.get(b"authorization", b"").decode("latin-1").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def api_key(request: Request) -> Caller:
    call = call_of(request)
    keys = call.service.keys
    if not keys.in_use:
        return LOCAL
    if not keys.current:
        raise Problem(503, "the database is unreachable, so keys cannot be checked")
    if (caller := keys.caller(bearer_token(call))) is None:
        raise Problem(
            401, "send a valid API key as `Authorization: Bearer KEY`", headers={"WWW-Authenticate": "Bearer"}
        )
    return caller


def refuse_foreigners(call: Call, listed_origins: Sequence[str]) -> None:
    """Without keys, keep out web pages that reach loopback through a browser or a rebound DNS name."""
    host, origin = call.headers.get(b"host", b""), call.headers.get(b"origin")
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
