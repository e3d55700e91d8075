"""The calendar months, quarters or years in which scores were issued."""

from typing import Literal, get_args

import polars as pl

from zcor.models.errors import InputError
from zcor.models.risk.study import horizon_days

Period = Literal["month", "quarter", "year"]

PERIOD = "period"
MOST_PERIODS = 12
YEAR = horizon_days(1)


def period_for(days: pl.Series, chosen: Period | None) -> Period:
    """By default the shortest that gives at most `MOST_PERIODS`."""
    if chosen not in (None, *get_args(Period)):
        raise InputError(f"period must be one of {', '.join(get_args(Period))}")
    fitting = (each for each in get_args(Period) if names(days.unique(), each).n_unique() <= MOST_PERIODS)
    return chosen or next(fitting, "year")


def names(days: pl.Series, period: Period) -> pl.Series:
    """Such as 2025-03, 2025 Q1 or 2025, as an enumeration in the order of time."""
    distinct = days.unique().sort()
    texts = distinct.cast(pl.Date).dt.strftime({"month": "%Y-%m", "quarter": "%Y Q%q", "year": "%Y"}[period])
    kind = pl.Enum(texts.unique(maintain_order=True))
    return texts.cast(kind).gather(distinct.search_sorted(days)).alias(PERIOD)
