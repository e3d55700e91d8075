"""The demo models. No public data can train a clinically valid one, so they learn from the simulator."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from zcor.models.progress import Progress
from zcor.models.readers.dataset import open_dataset
from zcor.models.store.store import Store
from zcor.training.predictability import train_next_diagnoses
from zcor.training.risk.settings import read_settings
from zcor.training.risk.train import Order, train_several
from zcor.training.simulator import simulate

PATIENTS = 20_000
MODELS: dict[str, dict[str, Any]] = {
    "demo": {"horizons": (1, 5, 10), "max_rows": 15_000},
    # Smaller, since the first start waits for them.
    "demo-heart-failure": {"target": "heart-failure", "max_rows": 3_000},
    "demo-ckd": {"target": "ckd", "max_rows": 3_000},
}
SEED = 0


def train_demo(store: Store, progress: Progress) -> None:
    with TemporaryDirectory() as scratch:
        simulate(PATIENTS, SEED, Path(scratch) / "patients")
        with open_dataset(f"{scratch}/patients") as dataset:
            orders = [Order(name, read_settings(**settings)) for name, settings in MODELS.items()]
            list(train_several(dataset, store, orders, progress))
            train_next_diagnoses(dataset, store, "demo-next")
