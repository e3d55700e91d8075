"""A stored risk model, and what can be done with it. Scoring imports none of training's libraries."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from zcor.app.console import log, progress_bar
from zcor.app.library.data import AsOf, Data, as_data
from zcor.app.library.reports import RESULTS, Report, by_horizon
from zcor.app.library.store import open_store
from zcor.models.parallel import map_shards
from zcor.models.readers.dataset import Dataset
from zcor.models.risk.results import meds_writer, refuse_to_overwrite, write_results, writer_for
from zcor.models.risk.scorer import Scorer
from zcor.models.risk.scores import Scores
from zcor.models.store.artifact import REPORT, Artifact
from zcor.models.store.promotions import Promotion
from zcor.models.store.store import Store

if TYPE_CHECKING:
    from zcor.app.library.evaluation import EvaluationReport


class Model:
    """One version of a risk model, from `train` or `load`."""

    def __init__(self, artifact: Artifact, store: Store) -> None:
        self._artifact, self._store, self._scorer = artifact, store, Scorer(artifact)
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

    def score(
        self,
        data: Data | str | Path,
        *,
        as_of: AsOf = None,
        explain: bool = False,
        cluster: str | None = None,
    ) -> pl.DataFrame:
        """One row a patient, in input order, with the columns of `zcor score`'s Parquet file."""
        tally = _Tally(self.demo)
        with as_data(data).open(as_of) as dataset:
            table = pl.concat(each.table() for each in self._shards(dataset, explain, cluster, tally))
        tally.say(f"Assessed {len(table):,} patients")
        return table

    def write_scores(
        self,
        data: Data | str | Path,
        output: str | Path,
        *,
        as_of: AsOf = None,
        explain: bool = False,
        meds: int | None = None,
        cluster: str | None = None,
    ) -> None:
        """As `score`, but to a .csv, .parquet or .ndjson file, so that the rows need not fit in memory."""
        data, output, tally = as_data(data), Path(output), _Tally(self.demo)
        write = writer_for(output) if meds is None else meds_writer(output, meds, self.horizons, data.labels)
        if data.path is not None:
            refuse_to_overwrite(data.path, output)
        with data.open(as_of) as dataset:
            write_results(self._shards(dataset, explain, cluster, tally), output, write)
        tally.say(f"Wrote {dataset.patients:,} patients to {output}")

    def evaluate(
        self,
        data: Data | str | Path,
        *,
        held_out: bool = False,
        since: date | str | None = None,
        until: date | str | None = None,
        by: str | Iterable[str] | None = None,
        cluster: str | None = None,
    ) -> "EvaluationReport":
        """Judge the model beside three baselines. `held_out` keeps to those whom training would hold out.

        No index date is before `since`, and nothing after `until` is read. `by` names the groupings to judge
        fairness by: `sex`, `age` or attributes.
        """
        from zcor.app.library.evaluation import EvaluationReport, groupings, scope
        from zcor.training.risk.evaluation import Evaluation

        data, names = groupings(data, by)
        judged = scope(held_out, since, until, names)
        with data.open() as dataset:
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
        cluster: str | None = None,
    ) -> Report:
        """This model (A) and `other` (B) on the same patients, with paired intervals for B less A."""
        from zcor.app.library.evaluation import comparison_report, scope
        from zcor.training.risk.comparison import compare_models

        judged = scope(held_out, since, until)
        with as_data(data).open() as dataset:
            files = compare_models(self._artifact, other._artifact, dataset, judged, progress_bar, cluster)
        return comparison_report(files)

    def with_threshold(
        self,
        data: Data | str | Path,
        *,
        specificity: float | None = None,
        share: float | None = None,
        within_ages: Iterable[int | str] = (),
        held_out: bool = False,
        until: date | str | None = None,
        by: str | Iterable[str] | None = None,
        cluster: str | None = None,
    ) -> "Model":
        """Store a new version with the same scores, and thresholds set on the data's last day.

        They give that `specificity`, or flag that `share`. With `within_ages`, such as [65, 75, 85], each
        age band has its own.
        """
        from zcor.app.library.evaluation import groupings, scope, set_threshold
        from zcor.training.risk.thresholds import threshold_rule

        rule = threshold_rule(self._artifact.manifest.details["settings"], specificity, share, within_ages)
        data, names = groupings(data, by)
        return set_threshold(
            self._artifact, self._store, data, scope(held_out, None, until, names), rule, cluster
        )

    def _shards(
        self, dataset: Dataset, explain: bool, cluster: str | None, tally: "_Tally"
    ) -> Iterator[Scores]:
        dataset.require_current()
        shards = map_shards(partial(self._scorer.score, explain=explain), dataset.shards, cluster)
        return map(tally.add, progress_bar(shards, "Scoring", len(dataset.shards)))


class _Tally:
    """What a run of scoring says at its end."""

    def __init__(self, demo: bool) -> None:
        self._demo = demo
        self._statuses, self._flagged, self._left_out = Counter[str](), Counter[str](), Counter[str]()

    def add(self, scores: Scores) -> Scores:
        checked = scores.risks.checked
        self._statuses.update(scores.status_counts())
        self._left_out.update(
            unrecognised=int(checked.unrecognised.sum()), undated=int(checked.undated.sum())
        )
        for years, flagged in zip(scores.horizons, scores.risks.flagged.T, strict=True):
            self._flagged[f"at the {years}-year horizon"] += int(flagged.sum())
        return scores

    def say(self, done: str) -> None:
        lines = {done: self._statuses, "Flagged": self._flagged, "Diagnoses left out": self._left_out}
        for title, counts in lines.items():
            log.warning("%s: %s.", title, ", ".join(f"{count:,} {name}" for name, count in counts.items()))
        if self._demo:
            log.warning("This is a demo model, trained on simulated patients. It is not for clinical use.")


def load(model: str | None = None, *, store: str | Path | None = None, demo: bool = False) -> Model:
    """The model `NAME@VERSION`, the active version of `NAME`, or else the store's only risk model.

    `demo` gives a model that is trained on simulated patients at first use.
    """
    models = open_store(store, demo)
    reference = model or os.environ.get("ZCOR_MODEL") or ("demo" if demo else None)
    return Model(models.resolve("risk", reference), models)
