"""A stored risk model, and what can be done with it. Scoring imports none of training's libraries."""

import os
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, overload

import polars as pl

from zcor.app.console import log, progress_bar
from zcor.app.library.data import Data, as_data
from zcor.app.library.reports import RESULTS, Report, by_horizon
from zcor.app.library.scoring import Scoring
from zcor.app.library.store import open_store
from zcor.models.errors import InputError, ModelNotFoundError
from zcor.models.readers.options import parse_names
from zcor.models.risk.scorer import Scorer
from zcor.models.store.artifact import REPORT, Artifact
from zcor.models.store.promotions import Promotion
from zcor.models.store.store import Store

if TYPE_CHECKING:
    from zcor.app.library.evaluation import EvaluationReport
    from zcor.training.cohorts.review import Review


class Model(Scoring):
    """One version of a risk model, from `train` or `load`."""

    def __init__(self, artifact: Artifact, store: Store) -> None:
        self._artifact, self._store, self._scorer = artifact, store, Scorer(artifact)
        self._scorers = [self._scorer]
        self.name, self.version = artifact.manifest.name, artifact.manifest.version
        self.reference = artifact.reference
        """`NAME@VERSION`, which `load` takes."""
        self.target, self.horizons = self._scorer.model.target.name, self._scorer.model.horizons
        self.demo = artifact.manifest.demo
        """Trained on simulated patients, and so not for clinical use."""

    def __repr__(self) -> str:
        years = ", ".join(map(str, self.horizons))
        demo = "; a demo, trained on simulated patients" * self.demo
        return f"<zcor.Model {self.reference}: {self.target} within {years} years{demo}>"

    @property
    def report(self) -> Report:
        """The evidence that was stored with this version."""
        files = {name: self._artifact.read(name) for name in (REPORT, RESULTS)}
        return Report(files, by_horizon(self._artifact.manifest.details["metrics"]))

    @property
    def history(self) -> pl.DataFrame:
        """Every promotion of this name, oldest first: `version`, `when`, `who`, `account` and `why`."""
        schema = dict.fromkeys(Promotion.model_fields, pl.String) | {"when": pl.Datetime(time_zone="UTC")}
        return pl.DataFrame(list(map(dict, self._store.history(self.name))), schema)

    def promote(self, why: str | None = None, who: str | None = None) -> None:
        """Make this the version that its name stands for. A running service follows."""
        self._store.promote(self.reference, why, who)

    def evaluate(
        self,
        data: Data | str | Path,
        *,
        held_out: bool = False,
        since: date | str | None = None,
        until: date | str | None = None,
        by: str | Iterable[str] | None = None,
        onsets: str | Path | None = None,
        exclude: str | Path | None = None,
        cluster: str | None = None,
    ) -> "EvaluationReport":
        """Judge the model beside three baselines. `held_out` keeps to those whom training would hold out.

        No index date is before `since`, and nothing after `until` is read. `by` names the groupings to judge
        fairness by: `sex`, `age` or attributes. `onsets` and `exclude` are as in `train`. A model that
        learnt from a table of onsets needs one, or else `onsets="codes"`.
        """
        from zcor.app.library.evaluation import EvaluationReport, groupings, scope
        from zcor.training.risk.evaluation import Evaluation

        data, names = groupings(data, by)
        judged = scope(held_out, since, until, names, self._review(data, onsets, exclude))
        with data.open(uses_as_of=False, cluster=cluster) as dataset:
            evaluation = Evaluation(self._artifact, dataset, judged, progress_bar, cluster)
        return EvaluationReport(evaluation, self._store)

    def compare(
        self,
        other: "Model",
        data: Data | str | Path,
        *,
        held_out: bool = False,
        since: date | str | None = None,
        until: date | str | None = None,
        onsets: str | Path | None = None,
        exclude: str | Path | None = None,
        cluster: str | None = None,
    ) -> Report:
        """This model (A) and `other` (B) on the same patients, with paired intervals for B less A."""
        from zcor.app.library.evaluation import comparison_report, scope
        from zcor.training.risk.comparison import compare_models

        data = as_data(data)
        judged = scope(held_out, since, until, (), self._review(data, onsets, exclude))
        with data.open(uses_as_of=False, cluster=cluster) as dataset:
            files = compare_models(self._artifact, other._artifact, dataset, judged, progress_bar, cluster)
        return comparison_report(files)

    def with_threshold(
        self,
        data: Data | str | Path,
        *,
        specificity: float | None = None,
        share: float | None = None,
        within_ages: str | Iterable[int | str] = (),
        held_out: bool = False,
        until: date | str | None = None,
        by: str | Iterable[str] | None = None,
        onsets: str | Path | None = None,
        exclude: str | Path | None = None,
        cluster: str | None = None,
    ) -> "Model":
        """Store a new version with the same scores, and thresholds set on the data's last day.

        They give that `specificity`, or flag that `share`. With `within_ages`, such as [65, 75, 85], each
        age band has its own.
        """
        from zcor.app.library.evaluation import groupings, scope, set_threshold
        from zcor.training.risk.thresholds import threshold_rule

        ages = parse_names(str(within_ages)) if isinstance(within_ages, str | int) else within_ages
        rule = threshold_rule(self._artifact.manifest.details["settings"], specificity, share, ages)
        data, names = groupings(data, by)
        judged = scope(held_out, None, until, names, self._review(data, onsets, exclude))
        return set_threshold(self._artifact, self._store, data, judged, rule, cluster)

    def _review(self, data: Data, onsets: str | Path | None, exclude: str | Path | None) -> "Review":
        from zcor.training.cohorts.review import read_reviews

        if self._scorer.model.study.onset_table and not onsets:
            raise InputError(
                f"{self.name} learnt from a table of onsets: give this data's with --onsets, or judge it by "
                "the target's codes with --onsets codes"
            )
        table = None if str(onsets) == "codes" else onsets
        return read_reviews([self.target], table, exclude, data.date_order, log.warning)[0]


class Panel(Scoring):
    """Several models that score the same data in one pass. Take one by its place, name or reference."""

    def __init__(self, models: Iterable[Model]) -> None:
        self._models = list(models)
        self._scorers = [model._scorer for model in self._models]
        if not self._models or len({model.reference for model in self._models}) < len(self._models):
            raise InputError("a panel takes at least one model, and each only once")

    def __repr__(self) -> str:
        return f"<zcor.Panel of {', '.join(model.reference for model in self)}>"

    def __iter__(self) -> Iterator[Model]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)

    def __getitem__(self, key: int | str) -> Model:
        if isinstance(key, int):
            return self._models[key]
        if len(found := [model for model in self if key in (model.name, model.reference)]) != 1:
            raise ModelNotFoundError(f"name one of {', '.join(model.reference for model in self)}")
        return found[0]


@overload
def load(model: str | None = None, *, store: str | Path | None = None, demo: bool = False) -> Model: ...
@overload
def load(
    model: list[str] | tuple[str, ...], *, store: str | Path | None = None, demo: bool = False
) -> Panel: ...
def load(
    model: str | list[str] | tuple[str, ...] | None = None,
    *,
    store: str | Path | None = None,
    demo: bool = False,
) -> Model | Panel:
    """The model `NAME@VERSION`, the active version of `NAME`, or else the store's default.

    A list gives a `Panel`. `demo` gives a model that is trained on simulated patients at first use.
    """
    if isinstance(model, list | tuple):
        return Panel(load(each, store=store, demo=demo) for each in model)
    models = open_store(store, demo)
    reference = model or os.environ.get("ZCOR_MODEL") or ("demo" if demo else None)
    return Model(models.resolve("risk", reference), models)
