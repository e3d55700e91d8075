"""`create_app` as a FastAPI user meets it: extended, and mounted in an application of their own."""

import gc
import json

import pytest
from fastapi import FastAPI
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.staticfiles import StaticFiles
from fastapi.testclient import TestClient

from tests.servers import wait_for
from zcor.app.api.application import create_app
from zcor.app.api.dependencies import Call, KeyedCall
from zcor.app.api.schemas import EXAMPLE_PATIENT as PATIENT
from zcor.app.database.keys import create_key

MARKER = "Zq7MARKER"


@pytest.fixture
def app(trained_store, tmp_path):
    app = create_app(store=trained_store, state=tmp_path / "state")
    yield app
    app.state.service.close()


def mounted(app):
    host = FastAPI()
    host.mount("/risk", app)
    return TestClient(host)


def test_it_takes_a_route_middleware_and_a_mount(app, tmp_path):
    @app.get("/who/{number}")
    def who(call: KeyedCall, number: int):
        return [call.caller.name, number]

    (tmp_path / "hello.txt").write_text("hello")
    app.mount("/static", StaticFiles(directory=tmp_path))
    app.add_middleware(GZipMiddleware)
    for _ in range(2):  # A user's tests run the lifespan again and again.
        with TestClient(app) as client:
            assert client.get("/who/7").json() == ["(local)", 7]
            assert client.get("/static/hello.txt").text == "hello"
            assert "/who/{number}" in client.get("/openapi.json").json()["paths"]
            scored = client.post("/v1/score", json=PATIENT)
            assert (scored.json()["status"], scored.headers["content-encoding"]) == ("scored", "gzip")


def test_it_works_under_a_prefix_without_its_lifespan(app):
    with mounted(app) as client:
        scored = client.post("/risk/v1/score", json=PATIENT)
        [record] = client.get(f"/risk/v1/audit/{scored.headers['x-audit-id']}").json()
        assert (record["route"], record["result"]) == ("/v1/score", scored.json())
        place = client.post("/risk/v1/jobs", json=[PATIENT]).headers["location"]
        results = wait_for(lambda: client.get(place).json()["results"])
        assert client.get(results).json()["risk"] == scored.json()["risk"]
        assert "<html" in client.get(client.get("/risk/v1/models").json()[0]["report"]).text
        assert client.get("/risk/openapi.json").json()["servers"] == [{"url": "/risk"}]
        assert client.get("/risk/docs").is_success and "<html" in client.get("/risk").text
        assert client.get("/risk/fhir/Patient").json()["resourceType"] == "OperationOutcome"
        assert client.post("/risk/v1/score?modle=test", json=PATIENT).status_code == 422


def test_a_body_is_freed_when_its_request_ends(app):
    def calls():
        return sum(type(each) is Call for each in gc.get_objects())

    gc.disable()
    try:
        before = calls()
        with TestClient(app) as client:
            assert client.post("/v1/score", json=PATIENT).status_code == 200
            assert client.post("/v1/score/batch", json=[PATIENT]).status_code == 200
        assert calls() == before
    finally:
        gc.enable()


def test_without_keys_another_machine_is_refused_whatever_server_runs_it(app):
    for peer, status in (("192.0.2.1", 403), ("127.0.0.1", 200)):
        assert TestClient(app, "http://localhost", client=(peer, 1)).get("/v1/models").status_code == status


def test_a_key_made_before_the_first_request_is_asked_for(app):
    create_key(app.state.service.database, "ehr")
    assert mounted(app).post("/risk/v1/score", json=PATIENT).status_code == 401


def test_a_failure_reaches_neither_the_host_nor_the_log_with_its_message(app, capfd):
    @app.get("/fail/{text}")
    def fail(text: str):
        raise ValueError(text)

    client = mounted(app)  # It would raise what the application lets out.
    failed, unknown = client.get(f"/risk/fail/{MARKER}"), client.get(f"/risk/{MARKER}")
    assert (failed.json()["status"], unknown.json()["status"]) == (500, 404)
    log = capfd.readouterr().err
    routes = [line["route"] for line in map(json.loads, log.splitlines()) if line["event"] == "request"]
    assert routes[0] == "/fail/{text}" and "ValueError" in log
    assert MARKER not in log + failed.text + unknown.text
