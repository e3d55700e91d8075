"""What a release stored opens whole and gives the answers that it gave.

Each archive was written by the release that it is named for, from simulated patients. It holds a `store`
with a model of every kind and recipe, a `state` folder with a key, audit records and a finished job, and
`expected.json`. Never write one again: add the next release's beside it.
"""

import json
import sqlite3
from contextlib import closing
from itertools import product
from pathlib import Path

import pytest
from alembic.command import upgrade
from alembic.config import Config
from sqlalchemy import MetaData, create_engine

from tests.servers import Server, unpack, wait_for
from zcor.app.database.engine import MIGRATIONS

CENTURY_DAYS = 36_500
UNFINISHED = "f" * 32


def copy_database(file, url):
    """Fill PostgreSQL as the release would have: its migration, then its rows."""
    source, target = (
        create_engine(f"sqlite:///{file}"),
        create_engine(url, connect_args={"options": "-c timezone=UTC"}),
    )
    with source.connect() as old, target.begin() as new:
        tables = MetaData()
        tables.reflect(old)
        config = Config(attributes={"connection": new})
        config.set_main_option("script_location", str(MIGRATIONS))
        upgrade(config, old.scalar(tables.tables["alembic_version"].select()))
        for name, table in tables.tables.items():
            if name != "alembic_version" and (rows := old.execute(table.select()).mappings().all()):
                new.execute(table.insert(), rows)
    source.dispose(), target.dispose()


def add_unfinished_job(folder):
    """A job as release 0.1.0 left it when it was stopped before its first shard."""
    job = folder / "state/jobs" / UNFINISHED
    (job / "upload").mkdir(parents=True)
    (job / "upload/patients.csv").write_text("patient_id,sex,birth_date\np1,F,1947-12-21\np2,M,1940-03-04\n")
    (job / "upload/diagnoses.csv").write_text("patient_id,date,code\np1,2012-06-07,I10\np2,2020-02-11,I10\n")
    model = next(folder.glob("store/default/*/"))
    order = {"model": str(model), "data": "", "as_of": None, "date_order": None}
    (job / "order.json").write_text(json.dumps(order))
    with closing(sqlite3.connect(folder / "state/zcor.sqlite")) as database, database:
        database.execute(
            "INSERT INTO jobs (id, caller, input_digest, model, demo, status, created, patients_done) "
            "SELECT ?, caller, input_digest, model, demo, 'running', created, 0 FROM jobs LIMIT 1",
            [UNFINISHED],
        )


@pytest.fixture(
    scope="module",
    params=list(product(sorted(Path(__file__).parent.glob("*.tar.xz")), ["sqlite", "postgresql"])),
    ids=lambda param: f"{param[0].name}-{param[1]}",
)
def release(request, tmp_path_factory):
    """A server on the release's files, and what the release answered."""
    folder = tmp_path_factory.mktemp("release")
    unpack(request.param[0], folder)
    expected = json.loads((folder / "expected.json").read_text())
    settings = {"audit_retention_days": CENTURY_DAYS, "job_retention_hours": 24 * CENTURY_DAYS}
    add_unfinished_job(folder)
    if request.param[1] == "postgresql":
        settings["database_url"] = request.getfixturevalue("postgres").new_database()
        copy_database(folder / "state/zcor.sqlite", settings["database_url"])
    with Server(folder / "store", folder, model="default", **settings) as server:
        server.client.headers["Authorization"] = f"Bearer {expected['key']}"
        yield server, expected


def assert_holds(found, expected, where=""):
    """A later release may add fields and notices, and reword a notice."""
    if where.endswith("/notices"):
        assert {each["code"] for each in found} >= {each["code"] for each in expected}, where
    elif isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, f"{where}/{key}")
    elif isinstance(expected, list):
        for place, pair in enumerate(zip(found, expected, strict=True)):
            assert_holds(*pair, f"{where}/{place}")
    else:
        assert found == (pytest.approx(expected, rel=1e-6) if isinstance(expected, float) else expected), (
            where
        )


def test_the_audit_records_are_all_there(release):
    server, expected = release
    found = server.client.post("/v1/audit/search", json={"limit": len(expected["audit"])}).json()
    assert found == expected["audit"]


def test_every_model_gives_its_recorded_answers(release):
    server, expected = release
    for call in expected["calls"]:
        assert_holds(server.client.post(call["path"], json=call["body"]).json(), call["answer"], call["path"])


def test_only_the_first_default_recipe_says_to_retrain(release):
    server, expected = release
    for model, codes in {"default": ["retrain"], "paper": []}.items():
        answer = server.client.post(
            f"/v1/score?model={model}&explain=true", json=expected["calls"][0]["body"][0]
        ).json()
        assert [notice["code"] for notice in answer["notices"]] == codes
        assert answer["explanation"]["reasons"]


def test_the_finished_job_gives_its_results(release):
    server, expected = release
    job = expected["job"]
    del job["expires"]
    assert_holds(server.client.get(f"/v1/jobs/{job['id']}").json(), job)
    assert_holds(
        list(map(json.loads, server.client.get(job["results"]).text.splitlines())), expected["results"]
    )


def test_an_unfinished_job_ends_as_it_would_have_and_its_records_follow_the_old_ones(release):
    server, expected = release
    job = f"/v1/jobs/{UNFINISHED}"
    state = wait_for(lambda: (state := server.client.get(job).json())["finished"] and state)
    assert state["status"] == "succeeded", state
    rows = map(json.loads, server.client.get(state["results"]).text.splitlines())
    assert [row["as_of"] for row in rows] == ["2020-02-11"] * 2  # The data's last date.
    records = server.audit(id=UNFINISHED)
    assert [each["patient_id"] for each in records] == ["p1", "p2"]
    assert records[0]["sequence"] > expected["audit"][-1]["sequence"]


def test_the_key_is_still_needed(release):
    server, _ = release
    assert server.client.get("/v1/models", headers={"Authorization": "Bearer other"}).status_code == 401
