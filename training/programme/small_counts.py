"""Counts and shares as a report may show them. Its tables overlap, so no count is exact."""

from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.reports.numbers import is_small, round_up


def rounded(count: int) -> int | None:
    return None if is_small(count) else round_up(count)


def share(some: int, among: int) -> float | None:
    return None if among < MIN_PATIENTS or is_small(some) or is_small(among - some) else some / among
