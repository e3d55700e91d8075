"""What a review board may decide beyond the target's codes. It names patients, so no artifact holds it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zcor.models.compiled import Bools, Ints
from zcor.models.errors import InputError
from zcor.models.readers.options import Order
from zcor.models.readers.patient_lists import read_onsets, read_patient_ids
from zcor.models.risk.eligibility import NEVER

MAX_UNMATCHED_ONSETS = 0.5
"""A registry may reach beyond the extract. More than this suggests that the ids are spelt differently."""


@dataclass(frozen=True, repr=False)
class Review:
    onsets: Mapping[str, int] | None = None
    """The day on which the disease began. Whoever is not here never had it."""
    excluded: frozenset[str] = frozenset()

    def onset_days(self, ids: list[str]) -> Ints:
        onsets = self.onsets or {}
        return np.array([onsets.get(each, NEVER) for each in ids] if onsets else [NEVER] * len(ids), np.int64)

    def is_excluded(self, ids: list[str]) -> Bools:
        return np.fromiter(map(self.excluded.__contains__, ids), np.bool_, len(ids))

    def matches(self, ids: list[str]) -> Ints:
        """[onsets and excluded, 2]: how many patients are listed, and how many only without leading zeros."""
        padded = [each for each in ids if each[:1] == "0"] if self.onsets or self.excluded else []

        def count(listed: Collection[str]) -> tuple[int, int]:
            stripped = sum(each not in listed and each.lstrip("0") in listed for each in padded)
            return sum(map(listed.__contains__, ids)) if listed else 0, stripped

        return np.array([count(self.onsets or ()), count(self.excluded)])

    def checked(self, matches: Ints) -> list[str]:
        """What a report says of the lists. Ids that match nobody would pass for a healthy population."""
        lists = {"table of onsets": self.onsets or (), "list to exclude": self.excluded}
        for (name, listed), (found, stripped) in zip(lists.items(), matches.tolist(), strict=True):
            if stripped and found < len(listed):
                raise InputError(
                    f"ids in the {name} have lost their leading zeros, as in a spreadsheet: "
                    "spell the ids as the data does"
                )
        remarks, (onsets, excluded) = [], matches[:, 0].tolist()
        if self.onsets:
            if onsets < (1 - MAX_UNMATCHED_ONSETS) * len(self.onsets):
                raise InputError(
                    f"only {onsets:,} of the {len(self.onsets):,} patients in the table of onsets are in the "
                    "data: spell the ids as the data does, and keep to its patients"
                )
            remarks.append(
                "Whoever is not in the site's table of onsets never had the disease, whatever their codes. "
                f"{_about(onsets / len(self.onsets))} of its patients are in the data."
            )
        if self.excluded:
            if not excluded:
                raise InputError(
                    "nobody in the list to exclude is in the data: spell the ids as the data does"
                )
            remarks.append(
                "The patients on the site's list were left out. "
                f"{_about(excluded / len(self.excluded))} of them are in the data."
            )
        return remarks


NO_REVIEW = Review()


def read_reviews(
    targets: list[str],
    onsets: str | Path | None,
    exclude: str | Path | None,
    order: Order,
    say: Callable[[str], object],
) -> list[Review]:
    """One for each target."""
    excluded = read_patient_ids(Path(exclude)) if exclude else frozenset()
    tables = read_onsets(Path(onsets), targets, order, say) if onsets else [None] * len(targets)
    return [Review(table, excluded) for table in tables]


def _about(share: float) -> str:
    """Too coarse to give away a small count."""
    return "All" if share == 1 else "Most" if share > 0.5 else "At most half"
