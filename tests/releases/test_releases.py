"""What a release stored opens whole and gives the answers that it gave.

Each archive was written by the release that it is named for, from simulated patients. It holds a `store`
with a model of every kind and recipe, a `state` folder with a key, audit records and a finished job, and
`expected.json`. Never write one again: add the next release's beside it.
"""

import json
import tarfile
from pathlib import Path

import pytest

from tests.servers import Server

CENTURY_DAYS = 36_500


@pytest.fixture(
    scope="module", params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name
)
def release(request, tmp_path_factory):
    """A server on the release's files, and what the release answered."""
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    expected = json.loads((folder / "expected.json").read_text())
    keep = {"audit_retention_days": CENTURY_DAYS, "job_retention_hours": 24 * CENTURY_DAYS}
    with Server(folder / "store", folder, model="default", **keep) as server:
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


def test_the_finished_job_gives_its_results(release):
    server, expected = release
    job = expected["job"]
    del job["expires"]
    assert_holds(server.client.get(f"/v1/jobs/{job['id']}").json(), job)
    assert_holds(
        list(map(json.loads, server.client.get(job["results"]).text.splitlines())), expected["results"]
    )


def test_the_key_is_still_needed(release):
    server, _ = release
    assert server.client.get("/v1/models", headers={"Authorization": "Bearer other"}).status_code == 401
