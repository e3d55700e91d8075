"""Drills of one service: crashes, promotions, outages and hostile requests."""

import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from benchmarks.drills.site import MODEL, Site
from benchmarks.harness import ZCOR, peer_python, run, simulated
from tests import drills
from tests.servers import wait_for


def crashes(site: Site) -> Iterator[str]:
    tables, scores = simulated(200_000), site.folder / "expected.parquet"
    run(ZCOR, "score", tables, "--store", site.store, "--as-of", "last", "--output", scores)
    for name, url in site.databases().items():
        with site.server(name, database_url=url) as server:
            yield f"{name}: {drills.crashes(server, url, tables, pl.read_parquet(scores), kills=10)}"


def promotion(site: Site) -> Iterator[str]:
    with site.server("server", "--workers", "2") as server:
        yield drills.promotion(server, site.store, MODEL, connections=32, rounds=3)


def restart(site: Site) -> Iterator[str]:
    url = site.postgres.new_database()
    with site.server("server", database_url=url) as server:
        yield drills.database_restart(server, url, site.postgres, connections=32)


def oversize(site: Site) -> Iterator[object]:
    with site.server("server") as server:
        yield drills.oversize(server)


def killed_upload(site: Site) -> Iterator[str]:
    """`kill -9` while `/v1/records` reads its files."""
    diagnoses = "patient_id,date,code\n" + "p1,2019-06-07,I10\n" * 150_000
    files = {"patients.csv": "patient_id,sex,birth_date\np1,F,1947-12-21\n", "diagnoses.csv": diagnoses}
    body = {"files": [{"name": name, "text": text} for name, text in files.items()]}
    with site.server("server") as server, ThreadPoolExecutor(1) as client:
        client.submit(server.client.post, "/v1/records", json=body)
        wait_for(lambda: any(server.state.rglob("diagnoses.csv")))
        server.kill()
        (left,) = server.state.rglob("diagnoses.csv")
        server.start()
        wait_for(lambda: not left.exists(), 15)
    yield "the upload was removed after the restart"


def schemathesis(site: Site) -> Iterator[str]:
    program = peer_python("schemathesis", ["schemathesis"]).with_name("schemathesis")
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with site.server("server", "--demo") as server:
        command = [program, "run", f"{server.url}/openapi.json", "--checks", checks, "--max-examples", "50"]
        command += ["--seed", "0", "--header", f"Authorization: Bearer {server.create_key('fuzzer')}"]
        done = subprocess.run(command, cwd=server.folder, capture_output=True, text=True, timeout=1800)
    assert done.returncode == 0, done.stdout
    yield done.stdout.strip().splitlines()[-1].strip("= ")


DRILLS = [crashes, promotion, restart, oversize, killed_upload, schemathesis]
