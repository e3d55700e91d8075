"""Fixtures for a real PostgreSQL server."""

import os

import pytest

from tests.servers import Postgres


@pytest.fixture(scope="session")
def postgres():
    if Postgres.programs() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    pytest.importorskip("psycopg")
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()
