"""The settings of a predictability study."""

from dataclasses import dataclass
from typing import Literal, get_args

from zcor.models.errors import InputError

Smoothing = Literal["witten-bell", "additive"]

ORDER = 5
MAX_VISIT_CODES = 2
MIN_HISTORY_CODES = 20
LARGEST_SAMPLE = 200_000_000
"""Nodes are numbered in 32 bits."""


@dataclass(frozen=True)
class StudySettings:
    paper_filters: bool = False
    """Drop visits of over `MAX_VISIT_CODES` codes, then patients with under `MIN_HISTORY_CODES`."""
    smoothing: Smoothing = "witten-bell"
    delta: float = 1.0
    """What additive smoothing adds to each count."""
    max_codes: int = 20_000_000
    """The n-gram models learn from a random sample of patients with no more codes than this in all."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.smoothing not in get_args(Smoothing):
            raise InputError("smoothing must be witten-bell or additive")
        if self.seed < 0:
            raise InputError("seed must be at least 0")
        if not 1e-9 <= self.delta <= 1:
            raise InputError("delta must be between 1e-9 and 1")
        if not 0 < self.max_codes <= LARGEST_SAMPLE:
            raise InputError(f"max-codes must be between 1 and {LARGEST_SAMPLE:,}")
