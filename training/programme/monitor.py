"""Whether the scores that were issued came true: from the scores and the outcomes to the report's JSON."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import polars as pl

from zcor.models.errors import InputError, LimitError
from zcor.models.progress import Progress
from zcor.models.readers.dataset import Dataset
from zcor.models.records.histories import to_date
from zcor.training.evidence.fairness import AGE, SEX
from zcor.training.programme import alarm, drift
from zcor.training.programme.cards import card_use
from zcor.training.programme.cells import Judged
from zcor.training.programme.figures import Counts, calibration_curve, compared, figures, withhold_complements
from zcor.training.programme.issued import ATTRIBUTE, horizons_of
from zcor.training.programme.joining import DIAGNOSED, LEFT_OUT, Definition, Issued, Outcomes, follow
from zcor.training.programme.periods import Period, names, period_for
from zcor.training.programme.small_counts import rounded, share
from zcor.training.reports.numbers import Json, plain

MAX_GROUPS = 10_000
EXPORTED = (
    *("model", "score", "chance", "flagged", "days", "outcome"),
    *("case", "weight", "observed", "expected", "days_warned"),
)


class Lineage(NamedTuple):
    """The versions of a model that predict the same thing, and so are judged together."""

    name: str
    definition: Definition
    horizons: tuple[int, ...]
    versions: list[str]


@dataclass(frozen=True, repr=False)
class _Followed:
    lineage: Lineage
    answers: pl.DataFrame
    """Every answer of these versions, with or without a risk."""
    outcomes: Outcomes
    judged: list[Judged]
    """One for each horizon, or none if no score can be judged."""
    patients: int
    left_out: Counter[str]


class Monitor:
    def __init__(
        self,
        issued: Issued,
        definitions: Mapping[str, Definition],
        dataset: Dataset,
        *,
        by: Sequence[str],
        period: Period | None,
        horizon: int | None,
        until: int | None,
        progress: Progress,
    ) -> None:
        """`definitions` has that of each `NAME@VERSION` among the scores."""
        rows = issued.rows
        rows = rows if rows["day"].is_sorted() else rows.sort("day", maintain_order=True)
        self._ids, self._by, self._period = issued.ids, by, period_for(rows["day"], period)
        self._simulated = issued.demo or dataset.simulated
        self._last_day = dataset.last_day if until is None else min(until, dataset.last_day)
        self._windows = drift.code_windows(min(rows["day"][0], self._last_day), self._last_day)
        rows = rows.with_columns(names(rows["day"], self._period))
        lineages = _lineages(rows, definitions, horizon)
        attributes = [name for name in issued.lacking if name != AGE]
        wanted = [each.definition for each in lineages]
        found = follow(dataset, issued.ids, wanted, self._last_day, self._windows, attributes, progress)
        self._followed = [self._join(*pair, rows, horizon) for pair in zip(lineages, found, strict=True)]

    def left_out(self) -> Iterator[str]:
        """With exact counts, for whoever runs it and not for the report."""
        for each in self._followed:
            reasons = "; ".join(f"{count:,} {LEFT_OUT[key]}" for key, count in each.left_out.items())
            yield f"{each.lineage.name} scored {each.patients:,} patients. Left out: {reasons or 'none'}."

    def results(self, cards: pl.DataFrame | None) -> Json:
        trials = sum(judged.is_reached() for each in self._followed for judged in each.judged)
        models = [self._model(each, trials, cards) for each in self._followed]
        report = {
            "verdict": alarm.worst(each["verdict"] for each in models),
            "rule": alarm.RULE,
            "simulated": self._simulated,
            "last_date": to_date(self._last_day),
            "period": self._period,
            "by": self._by,
            "models": models,
            "codes": drift.code_drift(self._followed[0].outcomes.codes, self._windows),
        }
        return dict(plain(report))

    def predictions(self) -> pl.DataFrame:
        """The rows of every cell, one cell after another."""
        parts = [
            cell.rows.select(
                pl.lit(judged.horizons[-1]).alias("horizon_years"),
                *(pl.lit(getattr(cell, key), pl.String).alias(key) for key in ("kind", "grouping", "name")),
                pl.lit(cell.window, pl.Int32).alias("window_days"),
                self._ids.gather(cell.rows["patient"]),
                pl.col("day").cast(pl.Date).alias("as_of"),
                pl.col(f"probability_{judged.horizons[-1]}y").alias("probability"),
                *(name for name in EXPORTED if name in cell.rows.columns),
            ).cast({"model": pl.String})
            for each in self._followed
            for judged in each.judged
            if judged.is_reached()
            for cell in judged.cells()
        ]
        if not parts:
            return pl.DataFrame(schema=["patient_id", "as_of", *EXPORTED])
        return pl.concat(parts, how="diagonal").cast({pl.Float32: pl.Float64})

    def _join(
        self, lineage: Lineage, outcomes: Outcomes, rows: pl.DataFrame, horizon: int | None
    ) -> _Followed:
        answers = rows.filter(pl.col("model").is_in(lineage.versions))
        why = outcomes.left_out(answers)
        scored = answers.select("patient", why=why).filter(answers["scored"])
        first = scored.filter(pl.col("patient").is_first_distinct())
        counted = dict(first["why"].drop_nulls().value_counts().rows())
        scores = answers.filter(pl.col("scored") & why.is_null()).drop("^percentile_.*$")
        for name in set(self._by) - {AGE, SEX}:
            columns = [
                each[ATTRIBUTE + name] for each in (scores, outcomes.patients) if ATTRIBUTE + name in each
            ]
            if max(column.n_unique() for column in columns) > MAX_GROUPS:
                raise LimitError(f"{name} has over {MAX_GROUPS:,} values, which is too many to group by")
        judged = [
            Judged(scores, outcomes, lineage.horizons[: place + 1], self._by)
            for place, years in enumerate(lineage.horizons)
            if len(scores) and horizon in (None, years)
        ]
        left_out = Counter({key: counted[key] for key in LEFT_OUT if key in counted})
        return _Followed(lineage, answers, outcomes, judged, len(first), left_out)

    def _model(self, followed: _Followed, trials: int, cards: pl.DataFrame | None) -> Json:
        lineage, known = followed.lineage, followed.outcomes.patients
        target, _, cautions = lineage.definition
        horizons = [_horizon(each, trials) for each in followed.judged]
        # A horizon that is still too early does not keep an earlier one from passing.
        verdicts = [each["verdict"] for each in horizons]
        verdicts = [each for each in verdicts if each != "too early"] or verdicts
        unseen = followed.left_out["missing"] + followed.left_out["invalid"]
        many_missing = unseen > alarm.MOST_MISSING * followed.patients
        return {
            "name": lineage.name,
            "versions": lineage.versions,
            "target": target.title or target.name,
            "remarks": [*cautions, *followed.outcomes.remarks],
            "verdict": alarm.worst([*verdicts, *["in doubt"] * many_missing]),
            "many_missing": many_missing,
            "first_date": to_date(followed.answers["day"][0]),
            "last_date": to_date(followed.answers["day"][-1]),
            "patients_rounded_up": rounded(followed.patients),
            "left_out_rounded_up": {key: rounded(followed.left_out[key]) for key in LEFT_OUT},
            "end_unknown": share(int((~known["end_known"]).sum()), known["end_known"].count()),
            "records_deaths": known["died"].any(),
            "horizons": horizons,
            "scores_horizon_years": lineage.horizons[0],
            "scores": drift.score_drift(followed.answers, lineage.horizons[0]),
            "cards": None if cards is None else self._cards(followed, cards),
        }

    def _cards(self, followed: _Followed, cards: pl.DataFrame) -> Json | None:
        if not len(cards := cards.filter(pl.col("model").is_in(followed.lineage.versions))):
            return None
        rows = followed.judged[0].episodes if followed.judged else None
        if rows is None:
            nobody = pl.DataFrame(schema={"patient_id": pl.String, "diagnosed": pl.Boolean})
            return card_use(cards, nobody, (), self._period)
        rows = rows.filter(pl.col("patient").is_first_distinct())
        patients = rows.with_columns(
            self._ids.gather(rows["patient"]), diagnosed=pl.col("outcome") == DIAGNOSED
        )
        return card_use(cards, patients, self._by, self._period)


def _lineages(
    rows: pl.DataFrame, definitions: Mapping[str, Definition], horizon: int | None
) -> list[Lineage]:
    found: dict[object, Lineage] = {}
    held = rows.filter("scored").group_by("model").agg(pl.col("^probability_.*$").count(), pl.len())
    for version in held.sort(pl.col("model").cast(pl.String)).iter_slices(1):
        reference, counts = version["model"][0], version.drop("model", "len")
        horizons = horizons_of(counts.select(pl.all().replace(0, None)), "probability")
        if not horizons:
            raise InputError(
                f"the scores of {reference} hold no chance, since a horizon of 0 has nothing to follow: "
                "choose another with --model"
            )
        if any(counts[f"probability_{years}y"][0] < version["len"][0] for years in horizons):
            raise InputError(
                f"some scores of {reference} lack a chance that others have: give whole score files"
            )
        if horizon not in (None, *horizons):
            raise InputError(f"--horizon takes one of {reference}'s: {', '.join(map(str, horizons))}")
        name, definition = reference.partition("@")[0], definitions[reference]
        target, review, cautions = definition
        key = (name, target.model_dump_json(), bool(review.onsets), cautions, *horizons)
        found.setdefault(key, Lineage(name, definition, tuple(horizons), [])).versions.append(reference)
    return list(found.values())


def _horizon(judged: Judged, trials: int) -> Json:
    found: Json = {"horizon_years": judged.horizons[-1], "window_days": judged.window}
    if not judged.is_reached():
        return found | {"verdict": "too early", "cells": [], "calibration": []}
    cells: list[Json] = []
    counts: list[Counts] = []
    for (kind, grouping), table in groupby(judged.cells(), lambda cell: (cell.kind, cell.grouping)):
        groups, first = [], len(cells)
        for cell in table:
            counts.append(Counts.of(cell.rows))
            cells.append(figures(cell, counts[-1]))
            if cell.kind == "overall":
                found["calibration"] = calibration_curve(cell)
            if grouping:
                groups.append(cell)
        if kind in ("group", "year"):
            withhold_complements(cells[first:], counts[first:], counts[0])
        for place, fairness in enumerate(compared(groups, trials * len(judged.by)), first):
            cells[place]["fairness"] = fairness
    findings = alarm.check(cells, counts, trials)
    verdict = alarm.verdict(cells[0], counts[0], (each for own in findings for each in own))
    cells = [cell | {"findings": own} for cell, own in zip(cells, findings, strict=True)]
    return found | {"verdict": verdict, "cells": cells}
