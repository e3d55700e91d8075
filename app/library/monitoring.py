"""Whether the scores that were issued came true."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from zcor.app.console import log, progress_bar
from zcor.app.library.data import Data, as_data
from zcor.app.library.reports import RESULTS, ReportWithRows, grouping_names, say
from zcor.app.library.store import open_store
from zcor.models.errors import InputError, ModelNotFoundError
from zcor.models.icd.target_files import load_target
from zcor.models.readers.options import DateOrder, Order, ReadOptions, parse_date
from zcor.models.records.histories import to_day
from zcor.models.risk.study import Study
from zcor.models.store.artifact import REPORT
from zcor.models.store.store import Store
from zcor.training.cohorts.review import read_reviews
from zcor.training.evidence.fairness import AGE, BUILT_IN
from zcor.training.programme.issued import Reading, Source, of_model, read_scores, several
from zcor.training.programme.joining import Definition, gather
from zcor.training.programme.monitor import Monitor
from zcor.training.programme.page import write_page
from zcor.training.programme.periods import Period
from zcor.training.programme.verdicts import sentences
from zcor.training.reports.numbers import to_json

_ESTIMATES = ("observed_over_expected", "auc", "sensitivity", "specificity", "ppv", "days_warned")


class MonitorReport(ReportWithRows):
    def __init__(self, monitor: Monitor, cards: pl.DataFrame | None) -> None:
        results = monitor.results(cards)
        files = {REPORT: write_page(results).encode(), RESULTS: to_json(results).encode()}
        super().__init__(files, _metrics(results))
        self._monitor = monitor
        self.verdict: str = results["verdict"]
        """`passed`, `too early`, `in doubt` or `failed`."""
        self.failed = self.verdict == "failed"
        say(results, [*monitor.left_out(), *sentences(results)])

    @cached_property
    def predictions(self) -> pl.DataFrame:
        """The rows behind each row of `metrics`. `save` leaves them out."""
        return self._monitor.predictions().with_columns(simulated=self.results["simulated"])


def monitor(
    scores: Source | Sequence[Source] = (),
    *,
    outcomes: Data | str | Path,
    by: str | Iterable[str] | None = None,
    audit: bool | Mapping[str, Any] = False,
    period: Period | None = None,
    model: str | None = None,
    horizon: int | None = None,
    since: date | str | None = None,
    until: date | str | None = None,
    onsets: str | Path | None = None,
    exclude: str | Path | None = None,
    target: str | Path | None = None,
    date_order: DateOrder | None = None,
    store: str | Path | None = None,
    demo: bool = False,
) -> MonitorReport:
    """Judge score files or frames, and with `audit` the service's answers, by what happened in `outcomes`.

    `audit` is True for the database that the environment names, or settings such as `{"state": "state"}`.
    No score before `since` is read, and no outcome after `until`. The outcome is each version's own target,
    from the store; `target` stands in for a version that is no longer there. `onsets` and `exclude` are as in
    `Model.evaluate`. Where only some versions learnt from a table of onsets, the others keep to their codes.
    """
    groupings, first, last = grouping_names(by), parse_date(since), parse_date(until)
    if not (sources := several(scores)) and not audit:
        raise InputError("give score files, --audit or both")
    reading = Reading([name for name in groupings if name != AGE], False, date_order, horizon)
    batches: list[Iterator[pl.DataFrame]] = [read_scores(each, reading) for each in sources]
    audited = None
    if audit:
        from zcor.app.library.audited import Audit
        from zcor.app.settings import load_settings

        audited = Audit(load_settings(**(audit if isinstance(audit, Mapping) else {})))
        batches.append(audited.scores())
    wanted = of_model(model) & pl.col("as_of").is_between(first or date.min, last or date.max)
    issued = gather((batch.filter(wanted) for batch in chain(*batches)), groupings)

    if isinstance(outcomes, str | Path):
        outcomes = Data(str(outcomes), ReadOptions(date_order=date_order))
    data = as_data(outcomes).keeping([name for name in issued.lacking if name not in BUILT_IN])
    versions = issued.rows.select("model", "scored").unique().filter("scored")["model"]
    learnt = _learnt(open_store(store, demo), sorted(versions), target)
    definitions = _definitions(learnt, onsets, exclude, date_order or data.date_order)
    with data.open(uses_as_of=False) as dataset:
        watched = Monitor(
            issued,
            definitions,
            dataset,
            by=groupings,
            period=period,
            horizon=horizon,
            until=to_day(last) if last else None,
            progress=progress_bar,
        )
    del issued
    return MonitorReport(watched, audited.cards().filter(wanted) if audited else None)


class _Learnt(NamedTuple):
    study: Study
    excluded_list: bool = False


def _learnt(store: Store, versions: Sequence[str], fallback: str | Path | None) -> dict[str, _Learnt]:
    """What each version was trained to predict."""
    found, lacking = {}, set()
    for reference in versions:
        try:
            details = store.resolve("risk", reference).manifest.details
            found[reference] = _Learnt(
                Study.model_validate(details["study"]), details.get("excluded_list", False)
            )
        except ModelNotFoundError:
            if fallback is None:
                raise ModelNotFoundError(
                    f"the scores are of {reference}, whose target is unknown since the store lacks it: "
                    "give the right --store, or --demo, or else --target"
                ) from None
            found[reference] = _Learnt(Study(target=load_target(fallback)))
            lacking.add(reference.partition("@")[0])
    if len(lacking) > 1:
        raise ModelNotFoundError(
            f"the store lacks versions of {', '.join(sorted(lacking))}, and --target stands in for only one "
            "model: choose it with --model"
        )
    return found


def _definitions(
    learnt: Mapping[str, _Learnt], onsets: str | Path | None, exclude: str | Path | None, order: Order
) -> dict[str, Definition]:
    from_onsets = [reference for reference, each in learnt.items() if each.study.onset_table]
    if from_onsets and not onsets:
        raise InputError(
            f"{from_onsets[0]} learnt from a table of onsets: give today's with --onsets, or judge it by the "
            "target's codes with --onsets codes"
        )
    by_table = from_onsets or list(learnt)
    targets = list(dict.fromkeys(learnt[reference].study.target.name for reference in by_table))
    table = None if str(onsets) == "codes" else onsets
    reviews = dict(zip(targets, read_reviews(targets, table, exclude, order, log.warning), strict=True))
    by_codes = replace(reviews[targets[0]], onsets=None)

    definitions = {}
    for reference, (study, excluded_list) in learnt.items():
        review, cautions = reviews[study.target.name] if reference in by_table else by_codes, []
        if study.onset_table != bool(review.onsets):
            outcome = "the site's table of onsets" if review.onsets else "the target's codes"
            cautions.append(f"The outcome here is {outcome}, which is not the outcome that the model learnt.")
        if excluded_list and not review.excluded:
            cautions.append("Training left out a list of patients, and none was given here: use --exclude.")
        definitions[reference] = Definition(study.target, review, tuple(cautions))
    return definitions


def _metrics(results: Mapping[str, Any]) -> pl.DataFrame:
    """A row for each row of the page's tables."""
    about = {
        "model": pl.String,
        "horizon_years": pl.Int64,
        **dict.fromkeys(("kind", "grouping", "name"), pl.String),
    }
    counts = ["window_days", *(f"{name}_rounded_up" for name in ("patients", "observed", "expected"))]
    parts = {"value": "", "low": "_low", "high": "_high"}
    estimates = {name + ending: (name, part) for name in _ESTIMATES for part, ending in parts.items()}
    rows = [
        {**cell, "model": model["name"], "horizon_years": found["horizon_years"]}
        | {column: cell[name] and cell[name][part] for column, (name, part) in estimates.items()}
        | {"alarm": next((each["verdict"] for each in cell["findings"]), None)}
        for model in results["models"]
        for found in model["horizons"]
        for cell in found["cells"]
    ]
    figures = dict.fromkeys(["flagged", *estimates], pl.Float64)
    return pl.DataFrame(rows, {**about, "alarm": pl.String, **dict.fromkeys(counts, pl.Int64), **figures})
