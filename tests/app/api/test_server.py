"""A service that is left running: its clock, its files and its surroundings may all go wrong."""

import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests import drills
from tests.servers import Server, released_store, wait_for
from zcor.app.api.schemas import EXAMPLE_PATIENT as PATIENT


@pytest.fixture
def store(tmp_path):
    return released_store(tmp_path)


def check(server):
    return subprocess.run(
        [*server.command, "--check"], env=server.environment, capture_output=True, text=True
    )


@pytest.mark.parametrize("variable", [("WEB_CONCURRENCY", "2"), ("ZCOR_PORT", "tcp://127.0.0.1:80")])
def test_a_platforms_variables_do_not_stop_the_start(store, tmp_path, variable):
    server = Server(store, tmp_path)
    server.environment.update([variable])
    if "ZCOR_PORT" in variable:
        del server.command[-2:]  # `--port` would hide the variable.
        assert check(server).returncode == 0
    else:
        with server:
            assert server.client.post("/v1/score", json=PATIENT).status_code == 200


def test_a_start_with_the_clock_seven_years_ahead_erases_nothing(serve, store):
    server = serve(store)
    record = "/v1/audit/" + server.client.post("/v1/score", json=PATIENT).headers["x-audit-id"]
    server.stop()
    with closing(sqlite3.connect(server.state / "zcor.sqlite")) as database, database:
        # Moving every stored time back is the same as moving the clock on.
        columns = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
        for table, column in database.execute(f"{columns} WHERE c.type = 'DATETIME'").fetchall():
            database.execute(f"UPDATE {table} SET {column} = datetime({column}, '-7 years')")
    server.start()
    wait_for(lambda: "the clock has jumped" in server.log() or server.client.get(record).status_code == 404)
    assert server.client.get(record).status_code == 200


def test_deleting_the_database_does_not_open_a_keyed_service(serve, store):
    server = serve(store)
    key = {"Authorization": f"Bearer {server.create_key('ehr')}"}
    for path in server.state.glob("zcor.sqlite*"):
        path.unlink()
    while_running = server.client.post("/v1/score", json=PATIENT, headers=key), server.client.get("/readyz")
    server.stop()
    assert "had API keys" in server.refusal()
    assert [each.status_code for each in while_running] == [503, 503]


def test_a_full_disk_is_not_ready(serve, store):
    server = serve(store)
    for size, status in ((1000, 503), (resource.RLIM_INFINITY, 200)):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
        assert server.client.get("/readyz").status_code == status


def test_a_service_without_a_default_model_is_not_ready(store, tmp_path):
    shutil.copytree(tmp_path / "released/store/paper", store / "paper")
    server = Server(store, tmp_path)
    server.ready = "/healthz"
    with server:
        assert server.client.post("/v1/score?model=paper", json=PATIENT).status_code == 200
        readiness = server.client.get("/readyz")
        assert readiness.status_code == 503 and "ZCOR_MODEL" in readiness.text


def test_the_check_fails_on_a_damaged_active_version(store, tmp_path):
    shutil.copytree(tmp_path / "released/store/next", store / "next")
    drills.promote_damaged(store, "default")
    checked = check(Server(store, tmp_path))
    assert checked.returncode == 2 and "damaged" in checked.stderr.splitlines()[-1]
