"""Whether the model has failed, by a rule that allows for the number of cells that are looked at."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from scipy.special import ndtri

from zcor.training.evidence.fairness import AGREEMENT
from zcor.training.programme.cells import MIN_DAYS
from zcor.training.programme.figures import Counts
from zcor.training.reports.numbers import Json

Verdict = Literal["failed", "in doubt", "too early", "passed"]
WORST_FIRST: tuple[Verdict, ...] = ("failed", "in doubt", "too early", "passed")

ERROR_RATE = 0.05
LEAST_AUC = 0.6
PRECISE_ENOUGH = (2 / 3, 1.5)
"""A pass needs the 95% interval of observed over expected between these."""
MOST_MISSING = 0.1
"""Of the scored patients. Those who vanish from an extract are often those who died or fell ill."""

RULE = (
    "The model has failed if the interval of observed over expected diagnoses lies wholly outside "
    f"{AGREEMENT[0]} to {AGREEMENT[1]}, overall or for any year, period, version or group; or if that of the "
    f"AUC lies wholly under {LEAST_AUC}, overall or for any period or version. These intervals are wider "
    "than the 95% ones in the tables: they allow for the number of figures looked at, and for how a chance "
    "may be spread between horizons. It is in doubt if a ratio is outside that range and its interval "
    f"leaves out 1, or if over {MOST_MISSING:.0%} of the scored patients are missing from the outcomes. It "
    "has passed if neither holds, the overall ratio's 95% interval lies within "
    f"{PRECISE_ENOUGH[0]:.2f} to {PRECISE_ENOUGH[1]}, and the AUC's lies above 0.5. Otherwise it is too "
    f"early to say, as it always is before {MIN_DAYS} days of follow-up."
)


class Finding(NamedTuple):
    verdict: Verdict
    fault: Literal["too_high", "too_low", "no_ranking"]
    """The chances are too high or too low, or the scores do not rank the patients."""


def check(cells: Sequence[Json], counts: Sequence[Counts], trials: int) -> list[list[Finding]]:
    """What is wrong in each cell. `trials` is how many models and horizons the report judges.

    The overall cell has the whole error rate. The other tables share as much again, so that a table of a
    thousand doctors does not blunt the test of the latest year.
    """
    sizes = Counter((cell["kind"], cell["grouping"]) for cell in cells)
    found = []
    for cell, own in zip(cells, counts, strict=True):
        tests = 1 if cell["kind"] == "overall" else (len(sizes) - 1) * sizes[cell["kind"], cell["grouping"]]
        error_rate = ERROR_RATE / trials / tests
        early = cell["window_days"] is not None and cell["window_days"] < MIN_DAYS
        found.append([] if early else [*_calibration(own, error_rate), *_discrimination(cell, error_rate)])
    return found


def verdict(overall: Json, counts: Counts, findings: Iterable[Finding]) -> Verdict:
    ratio, auc = counts.ratio(), overall["auc"]
    precise = PRECISE_ENOUGH[0] <= ratio.low and ratio.high <= PRECISE_ENOUGH[1]
    passed = precise and auc is not None and auc.low > 0.5
    return worst([*(each.verdict for each in findings), "passed" if passed else "too early"])


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=WORST_FIRST.index, default="too early")


def _calibration(counts: Counts, error_rate: float) -> list[Finding]:
    (low, high), ratio = AGREEMENT, counts.ratio(error_rate, any_trend=True)
    if ratio.high < low or (ratio.value < low and ratio.high < 1):
        return [Finding("failed" if ratio.high < low else "in doubt", "too_high")]
    if ratio.low > high or (ratio.value > high and ratio.low > 1):
        return [Finding("failed" if ratio.low > high else "in doubt", "too_low")]
    return []


def _discrimination(cell: Json, error_rate: float) -> list[Finding]:
    """Groups are not tested: even a perfect model has a lower AUC among patients of one age."""
    if (auc := cell["auc"]) is None or cell["kind"] == "group":
        return []
    margin = (auc.high - auc.value) * ndtri(error_rate / 2) / ndtri(0.025)
    return [Finding("failed", "no_ranking")] if auc.value + margin < LEAST_AUC else []
