"""The demo models. No public data can train a clinically valid one, so they learn from the simulator."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, Popen
from tempfile import TemporaryDirectory
from typing import Any

from zcor.models.notes.answers import find_concepts
from zcor.models.notes.classifier import load_classifier
from zcor.models.notes.vocabulary import load_vocabulary
from zcor.models.predictability.profile import profiles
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
    with TemporaryDirectory() as scratch, _compiling_ahead(scratch):
        simulate(PATIENTS, SEED, Path(scratch) / "patients")
        with open_dataset(f"{scratch}/patients") as dataset:
            orders = [Order(name, read_settings(**settings)) for name, settings in MODELS.items()]
            list(train_several(dataset, store, orders, progress))
            train_next_diagnoses(dataset, store, "demo-next")


@contextmanager
def _compiling_ahead(scratch: str) -> Iterator[None]:
    """A process compiles one kernel at a time, so another fills the cache with those that come last."""
    command = [sys.executable, "-P", "-m", __name__, scratch]
    with Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def _compile_later_kernels(scratch: Path) -> None:
    find_concepts("No pneumonia.", load_vocabulary(None), None, load_classifier(None))
    simulate(100, SEED, scratch / "few")
    with open_dataset(str(scratch / "few")) as dataset:
        train_next_diagnoses(dataset, Store(scratch / "unused"), "next")
        profiles(dataset.shards[0].load())


if __name__ == "__main__":
    _compile_later_kernels(Path(sys.argv[1]))
