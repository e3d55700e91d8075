import shutil
from contextlib import ExitStack

import pytest

from tests.servers import Server


def _servers(tmp_path_factory):
    with ExitStack() as running:

        def serve(store, *arguments, **settings):
            return running.enter_context(
                Server(store, tmp_path_factory.mktemp("server"), *arguments, **settings)
            )

        yield serve


@pytest.fixture
def serve(tmp_path_factory):
    """`serve(store, *arguments, **settings)` starts `zcor serve` for the length of a test."""
    yield from _servers(tmp_path_factory)


@pytest.fixture(scope="module")
def serve_module(tmp_path_factory):
    yield from _servers(tmp_path_factory)


@pytest.fixture(scope="session")
def server(trained_store, tmp_path_factory):
    """A shared server without keys. Tests must leave it so."""
    with Server(trained_store, tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/zcor.sqlite"
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def own_store(trained_store, tmp_path):
    """A copy of the trained store, to change."""
    return shutil.copytree(trained_store, tmp_path / "store")
