"""Training a risk model."""

from pathlib import Path
from typing import Any

from zcor.app.console import log, progress_bar
from zcor.app.library.data import Data
from zcor.app.library.evaluation import Names, groupings
from zcor.app.library.model import Model
from zcor.app.library.store import advise_promotion, open_store
from zcor.models.store.artifact import REPORT
from zcor.training.risk.settings import read_settings
from zcor.training.risk.train import train as train_and_store


def train(
    data: Data | str | Path,
    name: str | None = None,
    *,
    by: Names = None,
    config: str | Path | None = None,
    store: str | Path | None = None,
    cluster: str | None = None,
    **settings: Any,
) -> Model:
    """Train a risk model, and store it with its report as a new version of `name`, by default the target's.

    `settings` are the keys of the `config` file, and override it: `target`, `drugs`, `horizons`, `recipe`,
    `window_weeks`, `seed` and the others of docs/training.md. `by` names the groupings that the report
    judges fairness by.
    """
    chosen, models = read_settings(Path(config) if config else None, **settings), open_store(store)
    name = chosen.study.target.name if name is None else name
    models.check_name(name, "risk")
    data, names = groupings(data, by)
    with data.open(training=True) as dataset:
        artifact, summary = train_and_store(dataset, models, name, chosen, progress_bar, cluster, names)
    log.warning("\n".join(summary))
    log.info("Report: %s", artifact.folder / REPORT)
    advise_promotion(models, artifact)
    return Model(artifact, models)
