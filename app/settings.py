"""The service's settings. Each is read from the variable of its name, such as `ZCOR_DATABASE_URL`."""

import json
import re
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FilePath,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from zcor.models.errors import InputError
from zcor.models.store import DEFAULT_STORE

MEGABYTE = 1_000_000
PATIENT_TOKEN = "{{context.patientId}}"


def _split(value: object) -> object:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


Listed = Annotated[list[str], NoDecode, BeforeValidator(_split)]
"""A comma-separated variable."""


def _decoded(value: object) -> object:
    return json.loads(value) if isinstance(value, str) else value


def _protected(address: str) -> str:
    """Tokens and patient data go only over TLS, or stay on this machine."""
    parts = urlsplit(address)
    if parts.scheme != "https" and not (parts.scheme == "http" and is_loopback(parts.hostname or "")):
        raise ValueError("a URL must start with https://, or name loopback")
    return address


BaseUrl = Annotated[str, AfterValidator(lambda address: _protected(address).rstrip("/"))]
FileOrUrl = Annotated[str, AfterValidator(lambda source: _protected(source) if "://" in source else source)]


def _patient_queries(queries: dict[str, str | None]) -> dict[str, str | None]:
    for key, query in queries.items():
        if query is None and key != "patient":
            continue
        if not re.fullmatch(r"[A-Z]\w+[/?]\S+", query or "") or re.findall("{{.*?}}", query or "") != [
            PATIENT_TOKEN
        ]:
            raise ValueError(f"{key} must be a query such as Condition?patient={PATIENT_TOKEN}")
    return queries


class SmartIssuer(BaseModel):
    """How zcor is registered with one EHR."""

    model_config = ConfigDict(extra="forbid")

    client_id: str
    client_secret: SecretStr | None = None
    private_key: FilePath | None = None
    scope: str | None = None
    auth_origins: list[BaseUrl] = []
    frame_ancestors: list[BaseUrl] = []


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ZCOR_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    cors_origins: Listed = []
    shutdown_seconds: PositiveInt = 20

    store: Path = DEFAULT_STORE
    demo_store: Path | None = None
    """Set by `zcor serve --demo`."""
    model: str | None = None
    next_diagnoses_model: str | None = None
    notes_model: str | None = None
    mrconso: FilePath | None = None
    assertions: FilePath | None = None

    state: Path = user_data_path("zcor") / "state"
    """Holds patient data: the SQLite database and the jobs' files."""
    database_url: SecretStr | None = None
    audit: bool = True
    audit_secret: Annotated[SecretStr, Field(min_length=32)] | None = None
    audit_retention_days: Annotated[float, Field(gt=0, le=100_000)] = 2192
    job_retention_hours: Annotated[PositiveFloat, Field(le=1_000_000)] = 72

    snomed_map: Path | None = None
    public_url: BaseUrl | None = None
    cds_clients: Annotated[dict[str, FileOrUrl], NoDecode, BeforeValidator(_decoded)] = {}
    """A JSON object that gives each trusted issuer's JWK Set."""
    cds_fhir_servers: Annotated[list[BaseUrl], NoDecode, BeforeValidator(_split)] = []
    cds_fetch_seconds: PositiveFloat = 10
    cds_horizon_years: int | None = None
    cds_audiences: Listed = []
    cds_prefetch: Annotated[
        dict[str, str | None], NoDecode, BeforeValidator(_decoded), AfterValidator(_patient_queries)
    ] = {}
    cds_orders: Annotated[dict[str, dict[str, Any]], NoDecode, BeforeValidator(_decoded)] = {}
    """A JSON object that gives, for a model's name, the FHIR resource that its card's suggestion creates."""
    smart_issuers: Annotated[dict[BaseUrl, SmartIssuer], NoDecode, BeforeValidator(_decoded)] = {}

    max_body_bytes: PositiveInt = 32 * MEGABYTE
    max_batch_patients: PositiveInt = 10_000
    max_waiting_requests: PositiveInt = 64
    max_upload_bytes: PositiveInt = 8_000 * MEGABYTE
    max_queued_jobs: PositiveInt = 16


def load_settings(**given: Any) -> Settings:
    """The settings given, and the environment for the rest."""
    try:
        return Settings(**given)
    except ValidationError as error:
        first = error.errors()[0]
        name, *within = map(str, first["loc"])
        raise InputError(": ".join([f"ZCOR_{name.upper()}", *within[1:], first["msg"]])) from None


def origin_of(address: str) -> str:
    """As a browser writes it, without the scheme's usual port."""
    parts = urlsplit(address.lower())
    return f"{parts.scheme}://{parts.netloc.removesuffix(':443' if parts.scheme == 'https' else ':80')}"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
