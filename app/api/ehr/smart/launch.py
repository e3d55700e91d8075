"""The OAuth exchange of an EHR launch. Authlib writes the messages, and `outbound` sends them."""

import asyncio
import json
import secrets
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Any, TypeVar
from urllib.parse import urljoin

import jwt
from authlib.oauth2 import ClientAuth, OAuth2Client
from authlib.oauth2.client import DEFAULT_HEADERS
from authlib.oauth2.rfc6749.parameters import prepare_token_request
from authlib.oauth2.rfc7523 import PrivateKeyJWT
from pydantic import BaseModel, Field, ValidationError

from zcor.app.api.ehr.clients import ALGORITHMS, CLOCK_SKEW_SECONDS, KeySet
from zcor.app.api.ehr.messages import PatientId, is_clinician
from zcor.app.api.ehr.outbound import FetchError, fetch, new_client
from zcor.app.api.ehr.prefetch import OPTIONAL
from zcor.app.api.ehr.smart.scopes import is_granted, scope_for
from zcor.app.api.ehr.smart.sealed import Pending, Session, seal, unseal
from zcor.app.api.problems import Problem
from zcor.app.api.service import Service
from zcor.app.database.tokens import first_use
from zcor.app.settings import Settings, SmartIssuer, origin_of
from zcor.models.errors import InputError

SIGN_IN_SECONDS = 600
LONGEST_SESSION_SECONDS = 3600
ASSERTION_SECONDS = 240
"""SMART allows a client's assertion five minutes at most."""
ANSWER_BYTES = 1_000_000
AGAIN = "Open the screen again from the chart."

Message = TypeVar("Message", bound=BaseModel)


class Configuration(BaseModel):
    """What is needed of `.well-known/smart-configuration`."""

    authorization_endpoint: str
    token_endpoint: str
    issuer: str
    jwks_uri: str


class Grant(BaseModel):
    access_token: str = Field(repr=False)
    token_type: Annotated[str, Field(pattern="(?i)^bearer$")]
    expires_in: float = LONGEST_SESSION_SECONDS
    scope: str
    id_token: str = Field(repr=False)
    patient: PatientId = Field(repr=False)


def check_settings(settings: Settings) -> None:
    if settings.public_url is None:
        raise InputError("ZCOR_SMART_ISSUERS needs ZCOR_PUBLIC_URL, to which the EHR sends the browser back")
    for registration in settings.smart_issuers.values():
        try:
            _credentials(registration).prepare("POST", settings.public_url, {}, "")
        except Exception:  # Each kind of key fails in its own way, and a message may quote it.
            raise InputError(
                f"ZCOR_SMART_ISSUERS: {registration.private_key} is not a private JWK with a kid and an alg"
            ) from None


async def begin(settings: Settings, issuer: str, launch: str, queries: Mapping[str, str]) -> dict[str, str]:
    """Where to send the browser, and what it must bring back."""
    if (registration := settings.smart_issuers.get(issuer.rstrip("/"))) is None:
        raise Problem(403, "This health record is not one that the service is set up for.")
    configuration = await _configuration(settings, issuer.rstrip("/"))
    client: OAuth2Client[Any, Any] = OAuth2Client(
        None,
        registration.client_id,
        scope=registration.scope or scope_for(queries.values()),
        redirect_uri=_redirect_uri(settings),
        code_challenge_method="S256",
    )
    verifier = secrets.token_urlsafe(48)
    url, state = client.create_authorization_url(
        configuration.authorization_endpoint, code_verifier=verifier, launch=launch, aud=issuer
    )
    expires = time.time() + SIGN_IN_SECONDS
    pending = Pending(issuer=issuer.rstrip("/"), expires=expires, state=state, verifier=verifier)
    return {"url": url, "state": state, "pending": seal(settings, pending)}


async def finish(service: Service, sealed: str, state: str, code: str, queries: Mapping[str, str]) -> Session:
    """Trade the code for access, once, and learn who the clinician and the patient are."""
    settings = service.settings
    pending = unseal(settings, Pending, sealed)
    if pending is None or not secrets.compare_digest(pending.state.encode(), state.encode(errors="replace")):
        raise Problem(403, f"This sign-in has expired, or was not started here. {AGAIN}")
    until = datetime.fromtimestamp(pending.expires + SIGN_IN_SECONDS, UTC)
    for value in (f"SMART state {state}", f"SMART code {pending.issuer} {code}"):
        if not await asyncio.to_thread(first_use, service.database, value, until):
            raise Problem(403, f"This sign-in has already been used. {AGAIN}")

    registration = settings.smart_issuers[pending.issuer]
    configuration = await _configuration(settings, pending.issuer)
    form = prepare_token_request(
        "authorization_code", code=code, redirect_uri=_redirect_uri(settings), code_verifier=pending.verifier
    )
    request = _credentials(registration).prepare(
        "POST", configuration.token_endpoint, {**DEFAULT_HEADERS}, form
    )
    grant = await _ask(settings, Grant, "grant access", *request)
    asked = registration.scope or scope_for(queries.values())
    missing = [key for key, query in queries.items() if not is_granted(query, asked, grant.scope)]
    if needed := [key for key in missing if key not in OPTIONAL]:
        raise Problem(
            403, f"The health record gave no full access to {', '.join(needed)}, so no risk is shown."
        )
    return Session(
        issuer=pending.issuer,
        expires=time.time() + min(grant.expires_in, LONGEST_SESSION_SECONDS),
        user=urljoin(f"{pending.issuer}/", await _clinician(configuration, registration, grant.id_token)),
        patient=grant.patient,
        access_token=grant.access_token,
        granted=[key for key in queries if key not in missing],
    )


def _redirect_uri(settings: Settings) -> str:
    return f"{settings.public_url}/smart/callback"


def _credentials(registration: SmartIssuer) -> ClientAuth:
    if registration.private_key:
        key = json.loads(registration.private_key.read_bytes())
        method = PrivateKeyJWT(alg=key["alg"], headers={"kid": key["kid"]}, expires_in=ASSERTION_SECONDS)
        return ClientAuth(registration.client_id, key, method)
    if secret := registration.client_secret:
        return ClientAuth(registration.client_id, secret.get_secret_value(), "client_secret_basic")
    return ClientAuth(registration.client_id, None, "none")


async def _configuration(settings: Settings, issuer: str) -> Configuration:
    address = f"{issuer}/.well-known/smart-configuration"
    found = await _ask(settings, Configuration, "say how to sign in", address, {"Accept": "application/json"})
    listed = {origin_of(url) for url in (issuer, *settings.smart_issuers[issuer].auth_origins)}
    for url in (found.authorization_endpoint, found.token_endpoint, found.jwks_uri):
        if origin_of(url) not in listed:
            raise Problem(
                502, f"The health record signs in at {origin_of(url)}, which is not in its auth_origins."
            )
    return found


async def _ask(
    settings: Settings, kind: type[Message], purpose: str, url: str, headers: Any, form: str | None = None
) -> Message:
    try:
        async with new_client() as client, asyncio.timeout(settings.cds_fetch_seconds):
            return kind.model_validate_json(await fetch(client, url, ANSWER_BYTES, headers, form))
    except ValidationError as error:
        fields = [str(fault["loc"][0]) for fault in error.errors() if fault["loc"]]
        reason = f"its answer has no usable {', '.join(fields) or 'JSON'}"
    except (FetchError, TimeoutError) as error:
        reason = str(error) or "it took too long"
    raise Problem(502, f"The health record did not {purpose}: {reason}. {AGAIN}")


_key_set = lru_cache(64)(KeySet)


async def _clinician(configuration: Configuration, registration: SmartIssuer, id_token: str) -> str:
    """The `fhirUser` of a valid ID token."""
    try:
        key = await _key_set(configuration.jwks_uri).key(jwt.get_unverified_header(id_token).get("kid"))
        if key is None:
            raise jwt.InvalidKeyError
        claims = jwt.decode(
            id_token,
            key,
            ALGORITHMS,
            audience=registration.client_id,
            issuer=configuration.issuer,
            leeway=CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "fhirUser"]},
        )
    except (jwt.PyJWTError, TypeError, ValueError):
        raise Problem(403, f"The health record did not prove who you are. {AGAIN}") from None
    if not is_clinician(user := str(claims["fhirUser"])):
        raise Problem(403, "This screen is for clinicians.")
    return user
