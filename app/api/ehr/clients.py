"""Trusting a CDS client by the JWT that it signs for each call (CDS Hooks 2.0, "Trusting CDS Clients")."""

import asyncio
import json
import math
import time
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import jwt
from fastapi import Request

from zcor.app.api.access import bearer_token
from zcor.app.api.dependencies import (
    Call,
)
from zcor.app.api.ehr.outbound import FetchError, fetch, new_client
from zcor.app.api.problems import Problem
from zcor.app.api.service import Service
from zcor.app.database.keys import Caller
from zcor.app.database.tokens import first_use
from zcor.app.logs import log
from zcor.models.errors import InputError

ALGORITHMS = [f"{family}{bits}" for family in ("ES", "RS", "PS") for bits in (256, 384, 512)]
CLOCK_SKEW_SECONDS = 60
LONGEST_LIFE_SECONDS = 86_400
KEY_SET_SECONDS = 300
RELOAD_PAUSE_SECONDS = 5
"""An unknown `kid` may be a new key, but must not make every call fetch the key set."""
KEY_SET_BYTES = 1_000_000
KEY_SET_WAIT_SECONDS = 5

_UNREADABLE = (FetchError, OSError, ValueError, TypeError, KeyError, AttributeError, jwt.PyJWTError)


class KeySet:
    """An issuer's public keys, from the file or URL that the settings give and never from a token's `jku`."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.is_remote = "://" in source
        self._keys: dict[str | None, Any] = {}
        self._loaded = self._tried = -math.inf
        self._loading = asyncio.Lock()
        if not self.is_remote:
            try:
                self._accept(Path(source).read_bytes())
            except _UNREADABLE:
                raise InputError(
                    f"ZCOR_CDS_CLIENTS: {source} is not a readable JWK Set of public keys"
                ) from None

    async def key(self, kid: str | None) -> Any | None:
        """An ID token may leave out `kid` where the set has one key."""
        if kid not in self._keys or self._is_stale():
            async with self._loading:
                if time.monotonic() - self._tried > RELOAD_PAUSE_SECONDS:
                    await self._reload()
        if self._is_stale():
            raise Problem(503, "the EHR's key set cannot be read")
        return (
            next(iter(self._keys.values())) if kid is None and len(self._keys) == 1 else self._keys.get(kid)
        )

    def _is_stale(self) -> bool:
        return time.monotonic() - self._loaded > KEY_SET_SECONDS

    async def _reload(self) -> None:
        try:
            if self.is_remote:
                async with new_client() as client, asyncio.timeout(KEY_SET_WAIT_SECONDS):
                    self._accept(await fetch(client, self.source, KEY_SET_BYTES, {}))
            else:
                self._accept(Path(self.source).read_bytes())
        except _UNREADABLE as error:
            log("key set unreadable", "error", source=self.source, reason=type(error).__name__)
        self._tried = time.monotonic()

    def _accept(self, document: bytes) -> None:
        public = [key for key in json.loads(document)["keys"] if key["kty"] != "oct" and "d" not in key]
        signing = [key for key in jwt.PyJWKSet(public).keys if key.public_key_use in (None, "sig")]
        self._keys, self._loaded = {key.key_id: key.key for key in signing}, time.monotonic()


@cache
def key_sets(service: Service) -> dict[str, KeySet]:
    settings = service.settings
    if settings.public_url is None and not settings.cds_audiences:
        raise InputError(
            "ZCOR_CDS_CLIENTS needs ZCOR_PUBLIC_URL or ZCOR_CDS_AUDIENCES, to check a token's audience"
        )
    return {issuer: KeySet(source) for issuer, source in settings.cds_clients.items()}


async def cds_client(service: Service, request: Request) -> Caller:
    """The listed client that signed this call."""
    call: Call = request.scope["zcor"]
    try:
        return Caller(f"cds:{await _spend(service, bearer_token(request), call.route)}")
    except (jwt.PyJWTError, TypeError, ValueError, OverflowError) as error:
        # Only the log learns why, and only the error's type: PyJWT's messages can quote the token.
        log("token refused", "warning", request_id=call.id, reason=type(error).__name__)
        raise Problem(401, "send a valid, unused client JWT") from None


class UnknownKeyError(jwt.InvalidTokenError):
    pass


class ReplayedTokenError(jwt.InvalidTokenError):
    pass


class TokenLifeTooLongError(jwt.InvalidTokenError):
    pass


async def _spend(service: Service, token: str, path: str) -> str:
    """The issuer of a valid token, which cannot be used again."""
    unverified = jwt.decode_complete(token, options={"verify_signature": False})
    header, issuer = unverified["header"], unverified["payload"].get("iss")
    if header.get("alg") not in ALGORITHMS or header.get("typ") != "JWT":
        raise jwt.InvalidAlgorithmError
    if (key_set := key_sets(service).get(issuer)) is None:
        raise jwt.InvalidIssuerError
    foreign_jku = key_set.is_remote and header.get("jku", key_set.source) != key_set.source
    if foreign_jku or "kid" not in header or (key := await key_set.key(header["kid"])) is None:
        raise UnknownKeyError
    base = service.settings.public_url
    claims = jwt.decode(
        token,
        key,
        ALGORITHMS,
        audience=service.settings.cds_audiences + [f"{base}{path}"] * bool(base),
        leeway=CLOCK_SKEW_SECONDS,
        options={"require": ["iss", "aud", "exp", "iat", "jti"]},
    )
    left = claims["exp"] - time.time()
    if left <= 0:
        raise jwt.ExpiredSignatureError
    if left > LONGEST_LIFE_SECONDS:
        raise TokenLifeTooLongError
    remembered_until = datetime.fromtimestamp(claims["exp"] + CLOCK_SKEW_SECONDS, UTC)
    if not await asyncio.to_thread(
        first_use, service.database, f"{issuer} {claims['jti']}", remembered_until
    ):
        raise ReplayedTokenError
    return str(issuer)
