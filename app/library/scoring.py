"""Scoring data with one model or several. It imports none of training's libraries."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from zcor.app.console import log, progress_bar
from zcor.app.library.data import AsOf, Data, as_data
from zcor.models.errors import InputError
from zcor.models.parallel import map_shards
from zcor.models.readers.dataset import Dataset
from zcor.models.records.histories import Histories
from zcor.models.risk.panel import PanelScores, kinds_read, score_panel
from zcor.models.risk.results import Encode, as_table, meds_writer, refuse_to_overwrite, writer_for
from zcor.models.risk.scorer import Scorer

Score = Callable[[Histories], PanelScores]
Counts = list[dict[str, int]]
"""Each model's statuses and flags, and then the diagnoses left out."""


class Scoring:
    """What a `Model` and a `Panel` share."""

    _scorers: Sequence[Scorer]

    def score(
        self,
        data: Data | str | Path,
        *,
        as_of: AsOf = None,
        explain: bool = False,
        risk_only: bool = False,
        cluster: str | None = None,
    ) -> pl.DataFrame:
        """A row for each patient and model, in input order, as in `zcor score`'s Parquet file.

        `risk_only` leaves out the defects, entropies and bounds, and is quicker.
        """
        score = partial(score_panel, self._scorers, explain=explain, risk_only=risk_only)
        tally = _Tally(self._scorers)
        with as_data(data).open(as_of, kinds=kinds_read(self._scorers), cluster=cluster) as dataset:
            table: pl.DataFrame = pl.concat(_encoded(dataset, score, cluster, tally, as_table))
        tally.say(f"Assessed {dataset.patients:,} patients")
        return table

    def write_scores(
        self,
        data: Data | str | Path,
        output: str | Path,
        *,
        as_of: AsOf = None,
        explain: bool = False,
        risk_only: bool = False,
        meds: int | None = None,
        parts: bool = False,
        cluster: str | None = None,
    ) -> None:
        """As `score`, but to a .csv, .parquet or .ndjson file, so that the rows need not fit in memory.

        With `parts`, `output` is a new folder of such files, which a cluster's workers write themselves.
        """
        data, output, tally = as_data(data), Path(output), _Tally(self._scorers)
        if meds is not None and len(self._scorers) > 1:
            raise InputError("MEDS predictions have no column for the model, so --meds takes only one")
        if parts and meds is not None:
            raise InputError("--parts cannot go with --meds")
        if parts and output.exists():
            raise InputError("--parts needs an --output that does not exist yet")
        if output.is_dir():
            raise InputError(f"{output} is a folder: remove it, or choose another --output")
        horizons = self._scorers[0].model.horizons
        writer = writer_for(output) if meds is None else meds_writer(output, meds, horizons, data.labels)
        if data.path is not None:
            refuse_to_overwrite(data.path, output)
        score = partial(score_panel, self._scorers, explain=explain, risk_only=risk_only or meds is not None)
        with data.open(as_of, kinds=kinds_read(self._scorers), cluster=cluster) as dataset:
            map_encode = partial(_encoded, dataset, score, cluster, tally)
            if parts:
                writer.save_parts(map_encode, output)
            else:
                writer.save(map_encode(writer.encode), output)
        tally.say(f"Wrote {dataset.patients:,} patients to {output}")


def _encoded(
    dataset: Dataset, score: Score, cluster: str | None, tally: "_Tally", encode: Encode
) -> Iterator[Any]:
    dataset.require_current()
    shards = map_shards(partial(_score_shard, score, encode), dataset.shards, cluster)
    for encoded, counts in progress_bar(shards, "Scoring", len(dataset.shards)):
        tally.add(counts)
        yield encoded


def _score_shard(score: Score, encode: Encode, histories: Histories) -> tuple[Any, Counts]:
    panel = score(histories)
    checked = panel.by_model[0].risks.checked
    counts = []
    for scores in panel.by_model:
        flagged = zip(scores.horizons, scores.risks.flagged.sum(axis=0).tolist(), strict=True)
        counts += [
            scores.status_counts(),
            {f"at the {years}-year horizon": count for years, count in flagged},
        ]
    counts.append({"unrecognised": int(checked.unrecognised.sum()), "undated": int(checked.undated.sum())})
    return encode(panel), counts


class _Tally:
    """What a run of scoring says at its end."""

    def __init__(self, scorers: Sequence[Scorer]) -> None:
        self._models = [scorer.artifact for scorer in scorers]
        self._counts = [Counter[str]() for _ in range(2 * len(scorers) + 1)]

    def add(self, counts: Counts) -> None:
        for total, more in zip(self._counts, counts, strict=True):
            total.update(more)

    def say(self, done: str) -> None:
        titles = []
        for model in self._models:
            by = f" by {model.reference}" * (len(self._models) > 1)
            titles += [f"{done}{by}", f"Flagged{by}"]
        for title, counts in zip([*titles, "Diagnoses left out"], self._counts, strict=True):
            log.warning("%s: %s.", title, ", ".join(f"{count:,} {name}" for name, count in counts.items()))
        for model in self._models:
            if model.manifest.demo:
                which = model.manifest.name if len(self._models) > 1 else "This"
                log.warning(
                    "%s is a demo model, trained on simulated patients. It is not for clinical use.", which
                )
