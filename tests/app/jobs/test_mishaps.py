"""Jobs when files go missing, uploads stall and the service is interrupted."""

import json
import os
import signal
import socket
import sqlite3
from contextlib import ExitStack, closing

import polars as pl
import pytest

from tests.servers import Server, released_store, wait_for
from zcor.app.api.schemas import EXAMPLE_PATIENT as PATIENT
from zcor.models.readers.staging.layout import SHARD_PATIENTS

PATIENTS = 2 * SHARD_PATIENTS + 1
ROWS = "".join(f"p{number},F,1947-12-21\n" for number in range(PATIENTS))
FORM = {
    "patients": f"patient_id,sex,birth_date\n{ROWS}",
    "diagnoses": "patient_id,date,code\np1,2012-06-07,I10\np1,2020-02-11,E11.9\n",
}
LAST = {"as_of": "last"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mishaps")
    with Server(released_store(folder), folder) as running:
        yield running


def open_request(server, path, headers=""):
    link = socket.create_connection(("127.0.0.1", server.port))
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n{headers}"
    link.sendall(f"{head}Content-Length: 1000\r\n\r\n[".encode())
    return link


def test_results_with_a_shard_missing_or_cut_short_are_refused(server):
    state = server.finished(server.client.post("/v1/jobs", files=FORM, params=LAST))
    shard = server.state / "jobs" / state["id"] / "shards/000001.npz"
    mode, whole = shard.stat().st_mode, shard.read_bytes()
    for damage in (shard.unlink, lambda: shard.write_bytes(whole[:1000]), lambda: shard.write_bytes(b"")):
        damage()
        for format in ("ndjson", "csv", "parquet"):
            response = server.client.get(state["results"], params={"format": format})
            assert response.status_code == 404 and "submit it again" in response.text
    assert mode & 0o077 == 0


def test_an_empty_optional_file_is_no_file(server):
    # As a browser sends a file that was not chosen, and as the API docs send an empty field.
    unchosen = [("prescriptions", ("", b"", "application/octet-stream")), ("prescriptions", (None, ""))]
    small = {**FORM, "patients": "patient_id,sex,birth_date\np1,F,1947-12-21\n"}
    state = server.finished(server.client.post("/v1/jobs", files=[*small.items(), *unchosen], params=LAST))
    assert (state["status"], state["patients"]) == ("succeeded", 1), state["error"]


def test_a_job_explains_as_a_request_does(server):
    answer = server.client.post("/v1/score?explain=true", json=PATIENT).json()
    state = server.finished(server.client.post("/v1/jobs?explain=true", json=[PATIENT]))
    assert answer["explanation"] and server.client.get(state["results"]).json() == answer
    table = pl.read_parquet(server.client.get(state["results"], params={"format": "parquet"}).content)
    assert json.loads(table["explanation"][0]) == answer["explanation"]
    assert "explanation" not in server.client.get(f"/v1/audit/{state['id']}").json()[0]["result"]


def test_stalled_uploads_take_no_place_in_the_queue(server):
    with ExitStack() as stalled:
        for _ in range(16):
            stalled.enter_context(open_request(server, "/v1/jobs"))
        wait_for(lambda: len(list(server.state.glob("jobs/*/upload"))) == 16)
        job = server.client.post("/v1/jobs", json=[PATIENT])
        assert job.status_code == 202
        server.client.delete(job.headers["location"])
    wait_for(lambda: not any(server.state.glob("jobs/*/upload")))


def test_a_job_that_fails_while_it_is_audited_leaves_no_records(server):
    fault = "BEFORE INSERT ON audit_records WHEN new.position >= 4000 BEGIN SELECT raise(ABORT, 'fault'); END"
    with closing(sqlite3.connect(server.state / "zcor.sqlite", timeout=60)) as database:
        database.execute(f"CREATE TRIGGER fault {fault}")
        state = server.finished(server.client.post("/v1/jobs", files=FORM, params=LAST))
        database.execute("DROP TRIGGER fault")
    assert state["status"] == "failed"
    wait_for(lambda: not server.audit(id=state["id"]), 20)


def test_ctrl_c_with_a_request_under_way_fails_no_job_and_changes_no_date(server):
    job = server.client.post("/v1/jobs", files=FORM, params=LAST)
    waiting = server.client.post("/v1/jobs", json=[{**PATIENT, "as_of": None}])
    with open_request(server, "/v1/score"):  # It keeps the service from ending at once.
        wait_for((server.state / "jobs" / job.json()["id"] / "scratch").exists)
        os.killpg(server.process.pid, signal.SIGINT)
        wait_for(lambda: '"job ended","job":"' + job.json()["id"] in server.log())
    assert server.process.wait(60) == 0
    order = server.state / "jobs" / waiting.json()["id"] / "order.json"
    saved = json.loads(order.read_text())
    order.write_text(json.dumps({**saved, "accepted": "2021-03-04"}))  # As if the stop had lasted years.
    server.start()
    assert server.finished(job)["status"] == "succeeded"
    assert saved["accepted"]
    assert server.client.get(server.finished(waiting)["results"]).json()["as_of"] == "2021-03-04"
