"""Scoring data with one model or several. It imports none of training's libraries."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import polars as pl

from zcor.app.console import log, progress_bar
from zcor.app.library.data import AsOf, Data, as_data
from zcor.models.errors import InputError
from zcor.models.parallel import map_shards
from zcor.models.readers.dataset import Dataset
from zcor.models.records.kinds import DRUGS
from zcor.models.risk.panel import PanelScores, score_panel
from zcor.models.risk.results import meds_writer, refuse_to_overwrite, write_results, writer_for
from zcor.models.risk.scorer import Scorer


class Scoring:
    """What a `Model` and a `Panel` share."""

    _scorers: Sequence[Scorer]

    def score(
        self,
        data: Data | str | Path,
        *,
        as_of: AsOf = None,
        explain: bool = False,
        cluster: str | None = None,
    ) -> pl.DataFrame:
        """A row for each patient and model, in input order, as in `zcor score`'s Parquet file."""
        tally = _Tally(self._scorers)
        with as_data(data).open(as_of, kinds=self._kinds) as dataset:
            table = pl.concat(each.table() for each in self._shards(dataset, explain, cluster, tally))
        tally.say(f"Assessed {dataset.patients:,} patients")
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
        data, output, tally = as_data(data), Path(output), _Tally(self._scorers)
        if meds is not None and len(self._scorers) > 1:
            raise InputError("MEDS predictions have no column for the model, so --meds takes only one")
        horizons = self._scorers[0].model.horizons
        write = writer_for(output) if meds is None else meds_writer(output, meds, horizons, data.labels)
        if data.path is not None:
            refuse_to_overwrite(data.path, output)
        with data.open(as_of, kinds=self._kinds) as dataset:
            write_results(self._shards(dataset, explain, cluster, tally), output, write)
        tally.say(f"Wrote {dataset.patients:,} patients to {output}")

    @property
    def _kinds(self) -> set[str]:
        """Prescriptions can withhold a risk from a model that has not learnt from them."""
        return {DRUGS, *(kind for scorer in self._scorers for kind in scorer.model.other_kinds)}

    def _shards(
        self, dataset: Dataset, explain: bool, cluster: str | None, tally: "_Tally"
    ) -> Iterator[PanelScores]:
        dataset.require_current()
        shards = map_shards(partial(score_panel, self._scorers, explain=explain), dataset.shards, cluster)
        return map(tally.add, progress_bar(shards, "Scoring", len(dataset.shards)))


class _Tally:
    """What a run of scoring says at its end."""

    def __init__(self, scorers: Sequence[Scorer]) -> None:
        self._models = [scorer.artifact for scorer in scorers]
        self._statuses: dict[int, Counter[str]] = defaultdict(Counter)
        self._flagged: dict[int, Counter[str]] = defaultdict(Counter)
        self._left_out = Counter[str]()

    def add(self, panel: PanelScores) -> PanelScores:
        checked = panel.by_model[0].risks.checked
        self._left_out.update(
            unrecognised=int(checked.unrecognised.sum()), undated=int(checked.undated.sum())
        )
        for n, scores in enumerate(panel.by_model):
            self._statuses[n].update(scores.status_counts())
            for years, flagged in zip(scores.horizons, scores.risks.flagged.T, strict=True):
                self._flagged[n][f"at the {years}-year horizon"] += int(flagged.sum())
        return panel

    def say(self, done: str) -> None:
        lines: dict[str, Counter[str]] = {}
        for n, model in enumerate(self._models):
            by = f" by {model.reference}" * (len(self._models) > 1)
            lines |= {f"{done}{by}": self._statuses[n], f"Flagged{by}": self._flagged[n]}
        for title, counts in {**lines, "Diagnoses left out": self._left_out}.items():
            log.warning("%s: %s.", title, ", ".join(f"{count:,} {name}" for name, count in counts.items()))
        for model in self._models:
            if model.manifest.demo:
                which = model.manifest.name if len(self._models) > 1 else "This"
                log.warning(
                    "%s is a demo model, trained on simulated patients. It is not for clinical use.", which
                )
