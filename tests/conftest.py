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


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public data sets, which are not part of the project."""
    if not (folder := os.environ.get("ZCOR_REFERENCE_DATA")):
        pytest.skip("ZCOR_REFERENCE_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def simulated_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated") / "patients"
    simulate(6_000, 1, folder)
    return folder


@pytest.fixture(scope="session")
def trained_store(simulated_folder, tmp_path_factory):
    """The root of a store with the risk model `test`, at 1 and 5 years. Copy it to change it."""
    root = tmp_path_factory.mktemp("store")
    with open_dataset(str(simulated_folder)) as dataset:
        train(dataset, Store(root), "test", read_settings(horizons=(1, 5), max_rows=5_000))
    return root


@pytest.fixture(scope="session")
def scorer(trained_store):
    return Scorer(Store(trained_store).open("test"))
