"""What a browser holds for the service during and after a launch, encrypted so that it can only hand it back.

Nothing is kept in a worker, so any worker with the same secret can take the next step.
"""

import time
from base64 import urlsafe_b64encode
from typing import TypeVar

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import BaseModel, Field

from zcor.app.api.auditor import service_secret
from zcor.app.settings import Settings


class Sealed(BaseModel):
    issuer: str
    expires: float


class Pending(Sealed):
    """A launch that waits for the EHR's authorisation code."""

    state: str
    verifier: str = Field(repr=False)


class Session(Sealed):
    """One clinician's access to one patient."""

    user: str
    patient: str = Field(repr=False)
    access_token: str = Field(repr=False)
    granted: list[str]
    """The queries that its scope allows."""


Content = TypeVar("Content", bound=Sealed)


def seal(settings: Settings, content: Sealed) -> str:
    return _cipher(settings, type(content)).encrypt(content.model_dump_json().encode()).decode()


def unseal(settings: Settings, kind: type[Content], text: str) -> Content | None:
    """None if it is forged or expired, or its issuer is no longer listed."""
    try:
        content = kind.model_validate_json(_cipher(settings, kind).decrypt(text))
    except (InvalidToken, ValueError):
        return None
    return content if time.time() < content.expires and content.issuer in settings.smart_issuers else None


def _cipher(settings: Settings, kind: type[Sealed]) -> Fernet:
    derivation = HKDF(SHA256(), length=32, salt=None, info=f"zcor SMART {kind.__name__}".encode())
    return Fernet(urlsafe_b64encode(derivation.derive(service_secret(settings))))
