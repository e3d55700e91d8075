"""Each group's flagged patients, most at risk first. It is quick to import, for a command run often."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from zcor.models.errors import InputError
from zcor.models.readers.columns import PATIENT_ID
from zcor.models.readers.tables.sheets import simplified
from zcor.models.readers.tables.table import Column, Table
from zcor.training.programme.issued import (
    ATTRIBUTE,
    EXPLANATION,
    Reading,
    Source,
    horizons_of,
    is_ndjson,
    of_model,
    open_table,
    read_scores,
    without_apostrophes,
)

NOT_RECORDED = "(not recorded)"
EVERYONE = "All patients"
GROUP = "group"
MAX_REASONS = 5


@dataclass(frozen=True, repr=False)
class Lists:
    rows: pl.DataFrame
    """By `GROUP` and rank. Attributes still have their prefix."""
    waiting: dict[str, int]
    """For every group, also one with no row: how many are flagged and not skipped."""
    by: str | None
    chance_horizon: int | None
    origin: str
    """When the patients were scored, and by which model."""
    demo: bool
    remarks: list[str]


def make_lists(
    scores: Source,
    reading: Reading,
    by: str | None,
    top: int | None,
    previous: Sequence[Source],
    skip: Sequence[Source],
    model: str | None,
) -> Lists:
    if top is not None and top < 1:
        raise InputError("--top must be at least 1")
    everyone, flagged = _latest(read_scores(scores, reading), by, model)
    years = _horizon(everyone, reading.horizon)
    flagged = flagged.filter(f"flagged_{years}y")
    remarks = [f"Flagged at the {years}-year horizon: {len(flagged):,} of {len(everyone):,} patients."]
    ids = everyone["patient_id"]
    if skip:
        contacted = _matched(
            pl.concat(_ids(each, None, reading, None) for each in skip), ids, "--skip", remarks
        )
        left = flagged.filter(~pl.col("patient_id").is_in(contacted.implode()))
        remarks.append(f"Skipped: {len(flagged) - len(left):,} of them.")
        flagged = left

    waiting = dict.fromkeys(sorted(everyone[GROUP].unique()), 0) | dict(flagged[GROUP].value_counts().rows())
    figures = [name for name in (f"score_{years}y", f"probability_{years}y") if name in flagged.columns]
    if not figures:
        raise InputError(f"the scores have no column score_{years}y to rank by")
    if flagged["model"].n_unique() > 1:  # The scores of different versions are on different scales.
        figures.reverse()
    rows = flagged.sort(GROUP, pl.coalesce(figures), "patient_id", descending=[False, True, False])
    rows = rows.with_columns(rank=pl.int_range(1, pl.len() + 1).over(GROUP))
    rows = rows if top is None else rows.filter(pl.col("rank") <= top)
    if previous:
        name = everyone["model"][0].partition("@")[0]
        earlier = pl.concat(_ids(each, years, reading, name) for each in previous)
        known = _matched(earlier, ids, "--previous", remarks)
        rows = rows.with_columns(new=~pl.col("patient_id").is_in(known.implode()))
    if "explanation" in rows.columns and rows["explanation"].count():
        rows = rows.with_columns(reasons=_reasons(rows["explanation"]))
    elif len(rows):
        remarks.append("The list gives no reasons: for those, run `zcor score` with --explain.")

    with_chance = [each for each in horizons_of(flagged, "probability") if each >= years]
    chance = with_chance[0] if with_chance else years or None
    shown = [
        GROUP,
        "rank",
        "patient_id",
        "new",
        *(name for name in rows.columns if name.startswith(ATTRIBUTE)),
    ]
    shown += [f"probability_{chance}y", f"reference_probability_{chance}y", "reasons", f"score_{years}y"]
    shown += ["as_of", "model", "demo"]
    rows = rows.select(name for name in shown if name in rows.columns)
    days = " to ".join(dict.fromkeys(map(str, (everyone["as_of"].min(), everyone["as_of"].max()))))
    origin = f"As of {days}, by the model {', '.join(sorted(everyone['model'].unique()))}."
    return Lists(rows, waiting, by, chance, origin, everyone["demo"].any(), remarks)


def _latest(batches: Iterable[pl.DataFrame], by: str | None, model: str | None) -> tuple[pl.DataFrame, ...]:
    """A few columns of each patient's latest row, and the whole of those with a flag at any horizon."""
    everyone, flagged, rows = [], [], 0
    for batch in batches:
        batch = _grouped(batch, by).with_row_index("place", rows)
        rows += len(batch)
        batch, flags = batch.filter(of_model(model)), pl.col("^flagged_.*$")
        everyone.append(batch.select("place", "patient_id", "as_of", "model", "demo", GROUP, flags))
        flagged.append(batch.filter(pl.any_horizontal(False, flags)))
    if not sum(map(len, everyone)):
        raise InputError(f"the scores have no rows{f' of the model {model}' if model else ''}")
    latest, whole = (pl.concat(parts, how="diagonal_relaxed") for parts in (everyone, flagged))
    if len(names := sorted({each.partition("@")[0] for each in latest["model"].unique()})) > 1:
        raise InputError(f"the scores are of several models: give --model with one of {', '.join(names)}")
    if latest["patient_id"].n_unique() < len(latest):
        latest = latest.sort("as_of", "place").unique("patient_id", keep="last")
        whole = whole.join(latest, "place", "semi")
    return latest, whole


def _grouped(batch: pl.DataFrame, by: str | None) -> pl.DataFrame:
    if by is None:
        return batch.with_columns(pl.lit(EVERYONE).alias(GROUP))
    kept = [name.removeprefix(ATTRIBUTE) for name in batch.columns if name.startswith(ATTRIBUTE)]
    if not (same := [name for name in kept if simplified(name) == simplified(by)]):
        has = f", only {', '.join(kept)}" if kept else ""
        raise InputError(f"the scores have no column {by}{has}: score again with --keep")
    return batch.rename({ATTRIBUTE + same[0]: GROUP}).with_columns(pl.col(GROUP).fill_null(NOT_RECORDED))


def _horizon(everyone: pl.DataFrame, chosen: int | None) -> int:
    if not (horizons := horizons_of(everyone)):
        raise InputError("no patient in the scores was given a risk: their status says why")
    if chosen is not None and chosen not in horizons:
        raise InputError(f"--horizon takes one of the scores' horizons: {', '.join(map(str, horizons))}")
    return horizons[0] if chosen is None else chosen


def _ids(source: Source, flagged_at: int | None, reading: Reading, model: str | None) -> pl.Series:
    """The patients in a table. Of a score file, with `flagged_at`, only those who were flagged."""
    if isinstance(source, str | Path) and Path(source).suffix.lower() == ".html":
        raise InputError(f"{Path(source).name} is a page for printing: give the list as .csv or .xlsx")
    table = (
        None if isinstance(source, str | Path) and is_ndjson(Path(source)) else open_table(source, "patients")
    )
    if table and not (flagged_at is not None and table.has(Column(f"flagged_{flagged_at}y"))):
        if flagged_at is not None and any(name.startswith(("flagged", "predicted")) for name in table.names):
            raise InputError(f"{table.label} has no column flagged_{flagged_at}y")
        table = table if isinstance(source, pl.DataFrame) else Table.open_list(Path(source), [PATIENT_ID])
        batches = [
            batch.select(without_apostrophes(pl.col("patient_id"))) for batch in table.read([PATIENT_ID])
        ]
    else:
        batches = list(read_scores(source, Reading(date_order=reading.date_order)))
        if len({each.partition("@")[0] for batch in batches for each in batch["model"].unique()}) > 1:
            batches = [batch.filter(of_model(model)) for batch in batches]
        if flagged_at is not None:
            batches = [
                batch.filter(pl.any_horizontal(False, f"^flagged_{flagged_at}y$")) for batch in batches
            ]
    return pl.concat([pl.Series("patient_id", [], pl.String), *(batch["patient_id"] for batch in batches)])


def _matched(given: pl.Series, ids: pl.Series, option: str, remarks: list[str]) -> pl.Series:
    """`given` as the scores spell them. A spreadsheet drops the zeros of 007, which is still that patient."""
    given = given.drop_nulls().unique()
    found = ids.filter(ids.is_in(given.implode()))
    if not len(strangers := given.filter(~given.is_in(found.implode()))):
        return found
    padded = ids.filter(ids.str.contains("^0[0-9]+$"))
    short = padded.str.strip_chars_start("0")
    restored = padded.filter(short.is_unique() & short.is_in(strangers.implode()))
    if missing := len(strangers) - len(restored):
        remarks.append(f"Not among the scores: {missing:,} of the {len(given):,} patients in {option}.")
    return pl.concat([found, restored])


def _reasons(explanations: pl.Series) -> pl.Series:
    """Explanations of 0.1.0 have no `reasons`, so there the codes that raise the risk stand in."""
    try:
        parts = explanations.str.json_decode(EXPLANATION) if explanations.dtype == pl.String else explanations
    except pl.exceptions.PolarsError:
        raise InputError("the scores' explanation column is damaged: score again") from None
    code = pl.element().struct
    raising = parts.struct.field("codes").list.filter(code["effect"] > 0)
    named = raising.list.eval(
        pl.format("{} ({})", code["description"], code["code"]).sort_by(code["effect"], descending=True)
    )
    return (
        pl.select(pl.coalesce(parts.struct.field("reasons"), named.list.head(MAX_REASONS)))
        .to_series()
        .list.join("; ")
    )
