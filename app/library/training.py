"""Training a risk model, or several in one pass."""

from pathlib import Path
from typing import Any, overload

from zcor.app.console import log, progress_bar
from zcor.app.library.data import Data
from zcor.app.library.evaluation import Names, groupings
from zcor.app.library.model import Model, Panel
from zcor.app.library.store import advise_promotion, open_store
from zcor.models.errors import InputError
from zcor.models.icd.equivalents import equivalents_warning
from zcor.models.icd.target_files import is_built_in
from zcor.models.store.artifact import REPORT
from zcor.models.store.store import Store
from zcor.training.cohorts.review import read_reviews
from zcor.training.risk.settings import settings_by_target
from zcor.training.risk.train import Order, train_several

Location = str | Path


@overload
def train(
    data: Data | Location, name: str | None = None, *, target: Location | None = None, **others: Any
) -> Model: ...
@overload
def train(
    data: Data | Location,
    name: str | None = None,
    *,
    target: list[str] | list[Path] | tuple[Location, ...],
    **others: Any,
) -> Panel: ...
def train(
    data: Data | Location,
    name: str | None = None,
    *,
    target: Any = None,
    onsets: Location | None = None,
    exclude: Location | None = None,
    by: Names = None,
    config: Location | None = None,
    store: Location | None = None,
    cluster: str | None = None,
    **settings: Any,
) -> Model | Panel:
    """Train a risk model, and store it with its report as a new version of `name`, by default the target's.

    A list of targets gives a `Panel`, with a model for each. `onsets` is the site's own table of outcomes,
    and `exclude` a table of patients to leave out. `settings` are the keys of the `config` file, and override
    it: `drugs`, `confirm_days`, `horizons`, `recipe`, `seed` and the others of docs/training.md.
    `by` names the groupings that the report judges fairness by.
    """
    settings |= {"target": target, "onset_table": bool(onsets)}
    chosen, models = settings_by_target(Path(config) if config else None, **settings), open_store(store)
    targets, (data, groups) = [each.study.target for each in chosen], groupings(data, by)
    if name is not None and len(chosen) > 1:
        raise InputError("with several targets, each model takes its target's name: leave out the name")
    reviews = read_reviews([each.name for each in targets], onsets, exclude, data.date_order, log.warning)
    names = [each.name if name is None else name for each in targets]
    for each in names:
        models.check_name(each, "risk")
    for warning in filter(None, (equivalents_warning(each) for each in targets if not is_built_in(each))):
        log.warning(warning)

    trained, earlier = [], models.names("risk") if len(names) > 1 else []
    with data.open(training=True, uses_as_of=False, cluster=cluster) as dataset:
        orders = [Order(*each, groups) for each in zip(names, chosen, reviews, strict=True)]
        for artifact, summary in train_several(dataset, models, orders, progress_bar, cluster):
            log.warning("\n".join([f"\n{artifact.manifest.name}"] * (len(names) > 1) + summary))
            log.info("Report: %s", artifact.folder / REPORT)
            advise_promotion(models, artifact)
            if len(names) > 1 and len(earlier) < 2:
                _settle_default(models, [*earlier, *names])
            trained.append(Model(artifact, models))
    return Panel(trained) if len(names) > 1 or isinstance(target, list | tuple) else trained[0]


def _settle_default(store: Store, candidates: list[str]) -> None:
    """The model that answered before goes on answering. In a store that had none, the first target does."""
    if store.default("risk") is None and (active := [name for name in candidates if name in store.names()]):
        store.set_default(active[0])
        log.warning("Where no model is named, %s answers. ZCOR_MODEL chooses another.", active[0])
