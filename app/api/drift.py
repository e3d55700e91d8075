"""How the patients scored compare with those that a model was trained on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from zcor.models.risk.calibration import PERCENTILE
from zcor.models.risk.scores import STATUS_NAMES, Scores

DECILES = 10


@dataclass(slots=True)
class Tally:
    statuses: dict[str, int] = field(default_factory=dict)
    deciles: list[int] = field(default_factory=lambda: [0] * DECILES)
    """Scores at the first horizon, in bins that each held a tenth of the calibration patients."""
    usable_codes: int = 0
    unusable_codes: int = 0

    def add(self, scores: Scores) -> Self:
        percentiles = scores.risks.figures[:, 0, PERCENTILE].tolist()
        for reason, percentile in zip(scores.risks.checked.reason.tolist(), percentiles, strict=True):
            status = STATUS_NAMES[reason]
            self.statuses[status] = self.statuses.get(status, 0) + 1
            if not reason:
                self.deciles[min(int(percentile * DECILES / 100), DECILES - 1)] += 1
        usable, unusable = scores.code_counts
        self.usable_codes += usable
        self.unusable_codes += unusable
        return self

    @property
    def patients(self) -> int:
        return sum(self.statuses.values())


def stability_index(deciles: Sequence[float]) -> float:
    """The population stability index against equal bins. Half a patient in each bin keeps it finite."""
    shares = [(count + 0.5) / (sum(deciles) + DECILES / 2) for count in deciles]
    return sum((share - 1 / DECILES) * math.log(share * DECILES) for share in shares)
