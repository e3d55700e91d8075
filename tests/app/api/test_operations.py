"""The service under the things that happen to it: promotions, outages, full disks, floods and signals."""

import json
import resource
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests import drills
from tests.servers import Server, wait_for
from zcor.app.api.drift import stability_index
from zcor.app.api.schemas import EXAMPLE_PATIENT as PATIENT


def metric(server, name, /, **labels):
    families = text_string_to_metric_families(server.client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples if sample.name == name)
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def test_two_workers_count_together_and_follow_promotions(serve, own_store):
    server = serve(own_store, "--workers", "2")
    wait_for(lambda: server.log().count('"model loaded","model":"test@') == 3)
    patient = {**PATIENT, "diagnoses": [*PATIENT["diagnoses"] * 2, {"date": "2015-01-01", "code": "?"}]}
    with ThreadPoolExecutor(8) as pool:
        fresh = {"json": patient, "headers": {"Connection": "close"}}
        answers = list(pool.map(lambda _: server.client.post("/v1/score", **fresh).json(), range(60)))
    wait_for(lambda: metric(server, "zcor_requests_total", route="/v1/score", status="200") == 60, 10)
    decile = min(int(answers[0]["risk"][0]["percentile"] // 10), 9) + 1
    assert metric(server, "zcor_scores_total", decile=str(decile)) == 60
    assert metric(server, "zcor_patients_total", status="scored") == 60
    assert metric(server, "zcor_score_drift") == pytest.approx(stability_index([60] + [0] * 9))
    assert metric(server, "zcor_unusable_code_share") == pytest.approx(1 / 7)

    drills.promotion(server, own_store, "test", connections=8, rounds=1)

    drills.promote_damaged(own_store, "test")
    wait_for(lambda: metric(server, "zcor_model_refused", name="test"))
    assert server.client.post("/v1/score", json=patient).json() == answers[0]


def test_the_stability_index_is_zero_only_without_drift():
    assert stability_index([500] * 10) == pytest.approx(0)
    assert stability_index([50_000] * 5 + [150_000] * 5) == pytest.approx(0.2747, abs=1e-4)


def test_a_database_restart_gives_503_and_then_recovery(serve, trained_store, postgres, postgres_url):
    drills.database_restart(
        serve(trained_store, database_url=postgres_url), postgres_url, postgres, connections=4
    )


def test_a_full_disk_gives_clear_errors_and_leaves_nothing_half_written(
    serve, trained_store, simulated_folder
):
    server = serve(trained_store)

    def limit_files_to(size):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit_files_to(1000)
    refused = server.client.post("/v1/score", json=PATIENT)
    assert refused.status_code == 503 and "disk is full" in refused.text and "risk" not in refused.json()
    assert server.submit(simulated_folder).status_code == 507

    limit_files_to(400_000)  # Room for this upload, but not for its results.
    patients = [{**PATIENT, "patient_id": str(number)} for number in range(700)]
    state = server.finished(server.client.post("/v1/jobs", json=patients))
    assert state["status"] == "failed" and "disk is full" in state["error"]
    assert [path.name for path in (server.state / "jobs").iterdir()] == ["lock"]

    limit_files_to(resource.RLIM_INFINITY)
    assert server.client.post("/v1/score", json=PATIENT).status_code == 200


def test_floods_are_refused_and_a_signal_lets_requests_finish(serve, trained_store):
    server = serve(trained_store, audit=False, max_waiting_requests=1)
    with ThreadPoolExecutor(8) as pool:
        body = json.dumps([PATIENT] * 3000)
        flood = list(pool.map(lambda _: server.client.post("/v1/score/batch", content=body), range(8)))
    assert {(each.status_code, each.headers.get("retry-after")) for each in flood} == {
        (200, None),
        (429, "1"),
    }
    assert not any("x-audit-id" in each.headers for each in flood)
    drills.oversize(server)

    body = json.dumps(PATIENT).encode()
    with socket.create_connection(("127.0.0.1", server.port)) as link:
        link.sendall(b"POST /v1/score HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(body))
        server.client.get("/healthz")
        server.process.terminate()
        with pytest.raises(httpx.TransportError):
            wait_for(lambda: not server.client.get("/healthz"))
        link.sendall(body)
        assert b'"status":"scored"' in link.makefile("rb").read()
    assert server.process.wait(30) == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "is empty"),
        ({"max_body_bytes": "split"}, "ZCOR_MAX_BODY_BYTES"),
        ({"database_url": "mysql://u:s3cret@h/d"}, "ZCOR_DATABASE_URL"),
    ],
)
def test_a_bad_set_up_is_one_clear_line(tmp_path, settings, message):
    with pytest.raises(RuntimeError, match=rf"status 2:\nerror: [^\n]*{message}[^\n]*\n$") as raised:
        Server(tmp_path / "store", tmp_path, **settings).start()
    assert "s3cret" not in str(raised.value)
