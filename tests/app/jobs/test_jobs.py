import gzip
import json
import os
import signal
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import zcor
from tests import drills
from tests.servers import wait_for
from zcor.app.api.schemas import EXAMPLE_PATIENT as PATIENT
from zcor.models.parallel import map_shards
from zcor.models.readers.dataset import ReadOptions, open_dataset
from zcor.models.readers.staging.layout import SHARD_PATIENTS
from zcor.models.risk.results import writer_for
from zcor.models.store.store import Store

NDJSON = {"Content-Type": "application/x-ndjson"}
LAST = {"as_of": "last"}
PATIENTS = 5 * SHARD_PATIENTS + 7


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """Several shards of patients with few codes, so that they are quick."""
    folder = tmp_path_factory.mktemp("jobs") / "tables"
    zcor.simulate(PATIENTS, folder, use=0.1)
    return folder


@pytest.fixture(scope="module")
def expected(tables, scorer):
    with open_dataset(str(tables), ReadOptions("last")) as dataset:
        return list(map_shards(scorer.score, dataset.shards))


def files_of(server, state):
    return sorted(path.name for path in (server.state / "jobs" / state["id"]).glob("*"))


def test_results_in_every_format_are_those_of_the_command(server, tables, expected, tmp_path):
    state = server.finished(server.submit(tables, params=LAST))
    assert (state["status"], state["patients"], state["patients_done"]) == ("succeeded", PATIENTS, PATIENTS)
    assert sum(state["statuses"].values()) == PATIENTS and state["demo"] and state["remarks"]
    for format, asked in (("ndjson", {}), ("csv", {"headers": {"Accept": "text/csv"}})):
        writer = writer_for(file := tmp_path / f"expected.{format}")
        writer.save(map(writer.encode, expected), file)
        same = (
            server.client.get(state["results"], **asked).content
            == (tmp_path / f"expected.{format}").read_bytes()
        )
        assert same, format
    table = pl.read_parquet(server.client.get(state["results"], params={"format": "parquet"}).content)
    assert_frame_equal(table, pl.concat(scores.table() for scores in expected), check_exact=True)

    records = server.client.post("/v1/audit/search", json={"id": state["id"], "limit": 50}).json()
    for record, row in zip(records, table.head(50).iter_rows(named=True), strict=True):
        assert (record["patient_id"], record["result"]["score_1y"]) == (row["patient_id"], row["score_1y"])
    assert "upload" not in files_of(server, state) and "scratch" not in files_of(server, state)
    assert server.client.post(f"/v1/jobs/{state['id']}/cancel").status_code == 409
    assert server.client.delete(f"/v1/jobs/{state['id']}").status_code == 204
    assert server.client.get(state["results"]).status_code == 404 and not files_of(server, state)


def test_a_job_can_give_the_risk_alone(server):
    job = server.client.post("/v1/jobs", json=[PATIENT], params={"risk_only": True})
    results, whole = server.finished(job)["results"], server.client.post("/v1/score", json=PATIENT).json()
    alone = server.client.get(results).json()
    assert alone["risk"] and alone.items() < whole.items() and "entropy" not in alone
    assert "entropy" not in server.client.get(results, params={"format": "csv"}).text


def test_ndjson_rows_equal_single_answers_and_a_retry_is_the_same_job(server):
    body = f"{json.dumps(PATIENT)}\nnot json\n".encode()
    headers = {**NDJSON, "Idempotency-Key": "monday"}
    job = server.client.post("/v1/jobs", content=body, headers=headers)
    rows = [json.loads(line) for line in server.client.get(server.finished(job)["results"]).iter_lines()]
    assert rows[0] == server.client.post("/v1/score", json=PATIENT).json()
    assert [row["status"] for row in rows] == ["scored", "invalid"]

    again = server.client.post(
        "/v1/jobs", content=gzip.compress(body), headers={**headers, "Content-Encoding": "gzip"}
    )
    assert (again.status_code, again.headers["location"]) == (202, job.headers["location"])
    assert server.client.post("/v1/jobs", content=body * 2, headers=headers).status_code == 422
    assert server.client.post("/v1/jobs?as_of=last", content=body, headers=headers).status_code == 422


def test_tables_can_be_gzipped_or_in_parts_and_a_fault_of_the_whole_upload_is_named(server):
    patients = ("../../x.CSV.gz", gzip.compress(b"patient_id,sex,birth_date\np1,F,21/12/1947\n"))
    rows = [f"p1,{each['date']},{each['code']}\n" for each in PATIENT["diagnoses"]]

    def job(header):
        files = [("patients", patients), *(("diagnoses", header + row) for row in rows)]
        return server.finished(server.client.post("/v1/jobs?as_of=2021-01-01", files=files))

    answer = server.client.get(job("patient_id,date,code\n")["results"]).json()
    assert answer == server.client.post("/v1/score", json=PATIENT).json()
    failed = job("patient_id,date,colour\n")
    assert (
        failed["status"] == "failed"
        and "code" in failed["error"]
        and str(server.state) not in failed["error"]
    )
    assert server.client.get(f"/v1/jobs/{failed['id']}/results").status_code == 409
    assert not files_of(server, failed)


@pytest.mark.parametrize(
    ("upload", "status"),
    [
        ({"content": "x", "headers": {"Content-Type": "text/plain"}}, 415),
        ({"content": "", "headers": NDJSON}, 422),
        ({"json": [PATIENT], "params": {"as_of": "yesterday"}}, 422),
        ({"files": {"patients": "a"}}, 422),
        ({"files": {"patients": "a", "../diagnoses": "b"}}, 422),
        ({"files": {"patients": ("p.csv.gz", gzip.compress(b"\n" * 10**7) * 10), "diagnoses": "b"}}, 413),
        ({"files": {"patients": ("p.csv.gz", gzip.compress(b"a")[:-3]), "diagnoses": "b"}}, 400),
        (
            {
                "content": "--b\r\nContent-Disposition: form-data; name=patients\r\n\r\na",
                "headers": {"Content-Type": "multipart/form-data; boundary=b"},
            },
            400,
        ),
    ],
)
def test_a_bad_upload_is_refused_and_not_kept(server, upload, status):
    response = server.client.post("/v1/jobs", **upload)
    assert response.status_code == status, response.text
    assert not (server.state / "jobs" / response.headers["x-request-id"]).exists()


def test_a_job_keeps_its_model_and_can_be_cancelled_and_results_expire(serve, own_store, tables):
    server = serve(own_store, max_queued_jobs=2, job_retention_hours=3 / 3600)
    first = Store(own_store).open("test")
    running, waiting = server.submit(tables, params=LAST), server.client.post("/v1/jobs", json=[PATIENT])
    assert server.client.post("/v1/jobs", json=[PATIENT]).status_code == 429
    Store(own_store).promote(drills.second_version(own_store, "test"))
    wait_for(lambda: server.client.get(running.headers["location"]).json()["status"] == "running")
    cancelled = server.client.post(running.headers["location"] + "/cancel").json()
    assert cancelled["status"] == "cancelled"

    state = server.finished(waiting)
    assert server.client.get(state["results"]).json()["model"]["version"] == first.manifest.version
    assert server.client.post("/v1/score", json=PATIENT).json()["model"]["version"] != first.manifest.version
    assert not files_of(server, cancelled)
    wait_for(lambda: server.client.get("/v1/jobs").json() == [] and not files_of(server, state))


def test_a_job_whose_process_keeps_dying_fails_and_frees_the_queue(server, tables):
    job = server.submit(tables, params=LAST)

    def kill_its_process():
        for children in Path(f"/proc/{server.process.pid}/task").glob("*/children"):
            with suppress(OSError):
                for child in children.read_text().split():
                    os.kill(int(child), signal.SIGKILL)
        return server.client.get(job.headers["location"]).json()["error"]

    assert "keeps dying" in wait_for(kill_its_process)


def test_a_job_survives_kill_9(serve, trained_store, database_url, tables, expected):
    server = serve(trained_store, database_url=database_url)
    drills.crashes(server, database_url, tables, pl.concat(scores.table() for scores in expected), kills=2)
