import fcntl
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.postgres import postgres, postgres_url  # noqa: F401
from zcor.models.readers.dataset import open_dataset
from zcor.models.risk.scorer import Scorer
from zcor.models.store.store import Store
from zcor.training.risk.settings import read_settings
from zcor.training.risk.train import train
from zcor.training.simulator import simulate

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# The tests start over a hundred processes, each of which would compile zcor's source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

FIRST = (
    # While one worker trains the shared model, the others compile kernels that it does not use.
    "tests/models/risk/test_scorer.py",
    "tests/models/notes/",
    "tests/training/notes/",
    "tests/models/predictability/",
    "tests/models/icd/",
    "tests/app/database/",
    # Long files come before short ones, so that the workers finish together.
    "tests/app/",
    "tests/training/risk/",
    "tests/training/programme/",
    "tests/test_wheel.py",
)


def pytest_collection_modifyitems(items):
    items.sort(
        key=lambda item: next((n for n, each in enumerate(FIRST) if item.nodeid.startswith(each)), len(FIRST))
    )


def made_once(tmp_path_factory, name, make):
    """A folder that all xdist workers share. The first to ask calls `make` on it, and the others wait."""
    root = tmp_path_factory.getbasetemp()
    folder = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / name
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            make(draft := tmp_path_factory.mktemp("draft") / name)
            draft.rename(folder)
    return folder


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public data sets, which are not part of the project."""
    if not (folder := os.environ.get("ZCOR_REFERENCE_DATA")):
        pytest.skip("ZCOR_REFERENCE_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def simulated_folder(tmp_path_factory):
    return made_once(tmp_path_factory, "patients", lambda folder: simulate(6_000, 1, folder))


@pytest.fixture(scope="session")
def trained_store(simulated_folder, tmp_path_factory):
    """The root of a store with the risk model `test`, at 1 and 5 years. Copy it to change it."""

    def make(root):
        with open_dataset(str(simulated_folder)) as dataset:
            train(dataset, Store(root), "test", read_settings(horizons=(1, 5), max_rows=5_000))

    return made_once(tmp_path_factory, "store", make)


@pytest.fixture(scope="session")
def scorer(trained_store):
    return Scorer(Store(trained_store).open("test"))
