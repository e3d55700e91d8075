"""The demo models. No public data can train a clinically valid one, so they learn from the simulator."""

from pathlib import Path
from tempfile import TemporaryDirectory

from zcor.models.progress import Progress
from zcor.models.readers.dataset import open_dataset
from zcor.models.store.store import Store
from zcor.training.predictability import train_next_diagnoses
from zcor.training.risk.settings import read_settings
from zcor.training.risk.train import train
from zcor.training.simulator import simulate

PATIENTS = 20_000
MAX_ROWS = 15_000
SEED = 0


def train_demo(store: Store, progress: Progress) -> None:
    with TemporaryDirectory() as scratch:
        simulate(PATIENTS, SEED, Path(scratch) / "patients")
        with open_dataset(f"{scratch}/patients") as dataset:
            train(dataset, store, "demo", read_settings(horizons=(1, 5, 10), max_rows=MAX_ROWS), progress)
            train_next_diagnoses(dataset, store, "demo-next")
