import json
import re
import socket
import subprocess

import pytest

from tests.servers import ZCOR, Server
from zcor.app.api.schemas import EXAMPLE_PATIENT as PATIENT


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture(scope="module")
def keyed(serve_module, trained_store):
    server = serve_module(trained_store)
    server.keys = {
        name: bearer(server.create_key(name, name == "auditor")) for name in ("ehr", "lab", "auditor")
    }
    return server


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "clinic.example"}, 403),
        ({"Host": "127.0.0.1.clinic.example"}, 403),
        ({"Host": "[bad"}, 403),
        ({"Origin": "https://clinic.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:9000"}, 403),
        ({"X-Forwarded-For": "127.0.0.1"}, 403),
        ({"X-Forwarded-Host": "clinic.example"}, 403),
        ({"Forwarded": "for=192.0.2.1"}, 403),
        ({"Via": "1.1 proxy"}, 403),
        ({"X-Real-IP": "192.0.2.1"}, 403),
        ({"X-Trivial": "forwarded"}, 200),
    ],
)
def test_without_keys_only_this_machines_own_pages_are_served(server, headers, status):
    assert server.client.post("/v1/score", json=PATIENT, headers=headers).status_code == status


@pytest.mark.parametrize(("header", "status"), [(b"Connection: close\r\n", b"403"), (b"", b"200")])
def test_without_keys_a_request_as_nginx_passes_it_on_is_refused(server, header, status):
    with socket.create_connection(("127.0.0.1", server.port)) as link:
        link.sendall(b"GET /v1/models HTTP/1.0\r\nHost: 127.0.0.1\r\n%b\r\n" % header)
        assert link.makefile("rb").readline().split()[1] == status


def test_without_keys_it_will_not_listen_beyond_loopback(trained_store, tmp_path):
    with pytest.raises(RuntimeError, match=r"status 2:\nerror: .*zcor keys create"):
        Server(trained_store, tmp_path, "--check", "--host", "0.0.0.0").start()


def test_every_route_that_is_not_meant_to_be_public_needs_a_key(keyed):
    open_to_all = set()
    for path, item in keyed.client.get("/openapi.json").json()["paths"].items():
        for method in item:
            response = keyed.client.request(
                method, re.sub(r"\{\w+\}", "x", path), headers=bearer("zcor_wrong")
            )
            if response.status_code != 401:
                open_to_all.add(path)
    assert open_to_all == {"/healthz", "/readyz", "/fhir/metadata"}
    assert keyed.client.post("/v1/score", json=PATIENT).headers["www-authenticate"] == "Bearer"


def test_with_a_key_any_host_name_will_do(keyed):
    headers = {**keyed.keys["ehr"], "Host": "zcor.clinic.example", "X-Forwarded-For": "192.0.2.1"}
    assert keyed.client.post("/v1/score", json=PATIENT, headers=headers).status_code == 200


def test_records_are_seen_by_their_caller_and_the_auditor(keyed):
    audit_id = keyed.client.post("/v1/score", json=PATIENT, headers=keyed.keys["ehr"]).headers["x-audit-id"]
    for name, sees in (("ehr", True), ("lab", False), ("auditor", True)):
        assert keyed.client.get(f"/v1/audit/{audit_id}", headers=keyed.keys[name]).is_success == sees
        found = keyed.client.post("/v1/audit/search", json={"id": audit_id}, headers=keyed.keys[name]).json()
        assert [record["caller"] for record in found] == ["ehr"] * sees


def test_a_job_is_its_callers_alone(keyed):
    headers = {**keyed.keys["ehr"], "Content-Type": "application/x-ndjson"}
    place = keyed.client.post("/v1/jobs", content=json.dumps(PATIENT), headers=headers).headers["location"]
    for name in ("lab", "auditor"):
        assert keyed.client.get("/v1/jobs", headers=keyed.keys[name]).json() == []
        for method, ending in (("GET", ""), ("GET", "/results"), ("POST", "/cancel"), ("DELETE", "")):
            assert keyed.client.request(method, place + ending, headers=keyed.keys[name]).status_code == 404
    assert keyed.client.delete(place, headers=headers).status_code == 204


def test_the_command_makes_and_revokes_keys_of_a_running_service(keyed):
    def keys(*arguments):
        return subprocess.check_output([ZCOR, "keys", *arguments], env=keyed.environment, text=True).strip()

    token = keys("create", "ward")
    assert keyed.client.get("/v1/models", headers=bearer(token)).status_code == 200
    listing = keys("list")
    assert "ward" in listing and token not in listing + keyed.log()
    keys("revoke", "ward")
    assert keyed.client.get("/v1/models", headers=bearer(token)).status_code == 401
