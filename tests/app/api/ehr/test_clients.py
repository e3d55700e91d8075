import asyncio
import json
import time
from uuid import uuid4

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from tests.models.readers.fhir.builders import bundle, condition
from zcor.app.api.ehr import clients
from zcor.app.api.problems import Problem
from zcor.app.settings import load_settings
from zcor.models.errors import InputError

HOOK = "/cds-services/dementia-risk"
PUBLIC_URL = "https://cds.example/zcor"
PROBLEMS = "Condition?patient={{context.patientId}}&category=problem-list-item"
KEYS = {"ES384": ec.generate_private_key(ec.SECP384R1()), "RS384": rsa.generate_private_key(65537, 2048)}


def key_set(algorithm, kid="k"):
    jwk = jwt.get_algorithm_by_name(algorithm).to_jwk(KEYS[algorithm].public_key(), as_dict=True)
    return {"keys": [jwk | {"kid": kid}]}


def token(path="/cds-services", algorithm="ES384", key=None, header=None, expires_in=300, **changes):
    now = int(time.time())
    claims = {
        "iss": "urn:remote",
        "aud": PUBLIC_URL + path,
        "iat": now,
        "exp": now + expires_in,
        "jti": uuid4().hex,
    }
    claims = {name: value for name, value in (claims | changes).items() if value is not None}
    signed = jwt.encode(claims, key or KEYS.get(algorithm), algorithm, {"kid": "k", **(header or {})})
    return {"Authorization": f"Bearer {signed}"}


@pytest.fixture(scope="module")
def settings(ehr, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clients")
    (folder / "keys.json").write_text(json.dumps(key_set("RS384")))
    ehr.pages["/keys"] = key_set("ES384")
    trusted = {"urn:remote": f"{ehr.url}/keys", "urn:local": str(folder / "keys.json")}
    return {
        "cds_clients": json.dumps(trusted),
        "public_url": f"{PUBLIC_URL}/",
        "state": folder / "state",
        "cds_audiences": "urn:zcor",
        "cds_prefetch": json.dumps({"problems": PROBLEMS, "medications": None}),
    }


@pytest.fixture(scope="module")
def guarded(serve_module, trained_store, settings):
    return serve_module(trained_store, **settings)


def test_a_signed_call_is_answered_and_audited_under_its_issuer(guarded, ehr, hook_call, frail):
    assert guarded.client.get("/cds-services", headers=token(header={"jku": f"{ehr.url}/keys"})).is_success
    headers = token(algorithm="RS384", iss="urn:local", aud=["urn:other", PUBLIC_URL + HOOK])
    call = hook_call(frail)
    call["prefetch"]["problems"] = None
    response = guarded.client.post(HOOK, json=call, headers=headers)
    assert (
        guarded.client.get(f"/v1/audit/{response.headers['x-audit-id']}").json()[0]["caller"]
        == "cds:urn:local"
    )


def test_a_site_sets_its_own_audience_and_queries(guarded, hook_call, frail):
    [service] = guarded.client.get("/cds-services", headers=token(aud="urn:zcor")).json()["services"]
    keys = [key for key in service["prefetch"] if key != "procedures"]  # The model may read those too.
    assert keys == ["patient", "conditions", "encounters", "problems"]
    assert service["prefetch"]["problems"] == PROBLEMS
    call = hook_call(frail)
    assert guarded.client.post(HOOK, json=call, headers=token(aud="urn:zcor")).status_code == 412
    call["prefetch"]["problems"] = bundle(condition("G30.9", "2020-01-01", "Patient/MARKER-1"))
    assert guarded.client.post(HOOK, json=call, headers=token(aud="urn:zcor")).json() == {"cards": []}


@pytest.mark.parametrize(
    "fault",
    [
        {"expires_in": -5},
        {"expires_in": 10**6},
        {"path": HOOK},
        {"aud": "http://127.0.0.1/cds-services"},
        {"algorithm": "none"},
        {"algorithm": "HS256", "key": "a secret that is long enough to be one"},
        {"algorithm": "RS384"},
        {"key": ec.generate_private_key(ec.SECP384R1())},
        {"iss": "urn:unknown"},
        {"iss": "urn:local"},
        {"header": {"kid": "other"}},
        {"header": {"typ": "at+jwt"}},
        {"iat": 4_000_000_000},
        *({claim: None} for claim in ("iss", "aud", "exp", "iat", "jti")),
    ],
    ids=lambda fault: next(iter(fault)),
)
def test_a_faulty_token_is_refused(guarded, fault):
    headers = token(**fault)
    response = guarded.client.get("/cds-services", headers=headers)
    assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    assert headers["Authorization"].split(".")[1] not in guarded.log()


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer junk"}])
def test_every_route_needs_a_token(guarded, headers):
    for method, path in [("GET", "/cds-services"), ("POST", HOOK), ("POST", f"{HOOK}/feedback")]:
        assert guarded.client.request(method, path, headers=headers).status_code == 401


def test_a_tokens_own_key_set_is_never_fetched(guarded, stranger):
    assert guarded.client.get("/cds-services", headers=token(header={"jku": stranger.url})).status_code == 401
    assert stranger.seen == []


def test_a_token_is_spent_for_every_process(guarded, serve, trained_store, settings):
    other, headers = serve(trained_store, **settings), token()
    statuses = [
        each.client.get("/cds-services", headers=headers).status_code for each in (guarded, guarded, other)
    ]
    assert statuses == [200, 401, 401]
    assert other.client.get("/cds-services", headers=token()).status_code == 200


def test_a_refused_token_does_not_spend_its_id(guarded):
    assert guarded.client.get("/cds-services", headers=token(HOOK, jti="once")).status_code == 401
    assert guarded.client.get("/cds-services", headers=token(jti="once")).status_code == 200


def test_keys_rotate_and_are_not_fetched_for_every_call(stranger, monkeypatch):
    async def rotate():
        keys = clients.KeySet(f"{stranger.url}/keys")
        stranger.pages["/keys"] = key_set("ES384", "old")
        assert [bool(await keys.key(kid)) for kid in ("old", "new", "new")] == [True, False, False]
        assert len(stranger.seen) == 1
        monkeypatch.setattr(clients, "RELOAD_PAUSE_SECONDS", 0)
        stranger.pages["/keys"] = key_set("ES384", "new")
        assert [bool(await keys.key(kid)) for kid in ("new", "old")] == [True, False]
        monkeypatch.setattr(clients, "KEY_SET_SECONDS", 0)
        stranger.pages.clear()
        with pytest.raises(Problem, match="cannot be read"):
            await keys.key("new")

    asyncio.run(rotate())


@pytest.mark.parametrize(
    "setting", [{"cds_fhir_servers": "http://ehr.example"}, {"cds_clients": '{"a": "http://ehr.example"}'}]
)
def test_tokens_never_travel_in_the_clear(setting):
    with pytest.raises(InputError, match="https://"):
        load_settings(**setting)
