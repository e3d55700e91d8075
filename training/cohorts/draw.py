"""Drawing several cohorts in three passes over the shards, in memory that does not grow with the data."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from typing import NamedTuple, TypeVar

import numpy as np

from zcor.models.compiled import Ints
from zcor.models.parallel import map_shards
from zcor.models.progress import Progress, silent
from zcor.models.readers.dataset import Dataset
from zcor.models.records.histories import NO_DATE, Histories
from zcor.models.risk.study import Study
from zcor.training.cohorts.cohort import Cohort, Cohorts, Rows, gather
from zcor.training.cohorts.follow_up import FollowUp, record_span
from zcor.training.cohorts.paper import Paper
from zcor.training.cohorts.review import NO_REVIEW, Review
from zcor.training.cohorts.sampling import Request, Tally
from zcor.training.cohorts.screening import Screening
from zcor.training.cohorts.splits import Part, split_patients

Result = TypeVar("Result")

STRAY_SHARE, STRAY_DAYS = 0.001, 30
"""A record this many days later than the last of all but this share of patients is taken for a mistake."""

DESIGNS: dict[str, type[Screening | Paper]] = {"screening": Screening, "paper": Paper}


class Plan(NamedTuple):
    """The cohorts of one target. A screening request cannot have horizon 0."""

    study: Study
    sets: Sequence[Sequence[Request]]
    review: Review = NO_REVIEW


def draw_cohorts(
    dataset: Dataset, study: Study, seed: int, requests: Sequence[Request], progress: Progress = silent
) -> list[Cohort]:
    """One cohort for each request."""
    sets = draw_cohort_sets(dataset, study, seed, [[each] for each in requests], progress)
    return [cohort for drawn in sets for cohort in drawn.values()]


def draw_cohort_sets(
    dataset: Dataset,
    study: Study,
    seed: int,
    sets: Sequence[Sequence[Request]],
    progress: Progress = silent,
    cluster: str | None = None,
    review: Review = NO_REVIEW,
) -> list[Cohorts]:
    """For each set of requests, its cohorts by design."""
    return draw_plans(dataset, [Plan(study, sets, review)], seed, progress, cluster)[0]


def draw_plans(
    dataset: Dataset,
    plans: Sequence[Plan],
    seed: int,
    progress: Progress = silent,
    cluster: str | None = None,
) -> list[list[Cohorts]]:
    """The same for several targets, in the same three passes."""

    def over_shards(function: Callable[[Histories], Result], description: str) -> Iterable[Result]:
        return progress(map_shards(function, dataset.shards, cluster), description, len(dataset.shards))

    requests = [(n, each) for n, plan in enumerate(plans) for some in plan.sets for each in some]
    # The test patients set nothing, not even where the data ends.
    part: Part = "development" if any(each.part == "development" for _, each in requests) else "all"
    ends, matches = Counter[int](), np.zeros((len(plans), 2, 2), np.int64)
    for days, matched in over_shards(partial(_first_look, plans, seed, part), "Finding the end of follow-up"):
        ends, matches = ends + days, matches + matched
    remarks = [plan.review.checked(matched) for plan, matched in zip(plans, matches, strict=True)]
    last_day = min(_end_of_data(ends), dataset.last_day)

    work = _Work(
        plans, seed, [(n, DESIGNS[each.design](each, *each.period(last_day))) for n, each in requests]
    )
    tallies = reduce(_add, over_shards(work.survey, "Counting the cohorts"))
    samples = zip(*over_shards(partial(work.sample, tallies), "Sampling the cohorts"), strict=True)
    cohorts = []
    for (n, design), sample, tally in zip(work.designs, samples, tallies, strict=True):
        cohorts.append(design.cohort(*gather(sample), tally))
        cohorts[-1].assumptions += remarks[n]
    drawn = iter(cohorts)
    return [[{each.design: next(drawn) for each in some} for some in plan.sets] for plan in plans]


@dataclass
class _Work:
    plans: Sequence[Plan]
    seed: int
    designs: list[tuple[int, Screening | Paper]]
    """Each with the place of its plan."""

    def survey(self, histories: Histories) -> list[Tally]:
        return [design.survey(follow_up) for design, follow_up in self._follow(histories)]

    def sample(self, tallies: list[Tally], histories: Histories) -> list[tuple[Histories, Rows]]:
        followed = zip(self._follow(histories), tallies, strict=True)
        return [design.sample(follow_up, tally) for (design, follow_up), tally in followed]

    def _follow(self, histories: Histories) -> Iterator[tuple[Screening | Paper, FollowUp]]:
        split = split_patients(histories.ids, self.seed)

        @lru_cache(1)  # The designs that share a period are adjacent.
        def follow(n: int, first_day: int, last_day: int) -> FollowUp:
            return FollowUp(histories, self.plans[n].study, split, first_day, last_day, self.plans[n].review)

        return ((design, follow(n, design.first_day, design.last_day)) for n, design in self.designs)


def _first_look(
    plans: Sequence[Plan], seed: int, part: Part, histories: Histories
) -> tuple[Counter[int], Ints]:
    """How many patients' records end on each day, and how many are on each plan's lists."""
    days = record_span(histories)[1][split_patients(histories.ids, seed).within(part)]
    matches = np.array([plan.review.matches(histories.ids) for plan in plans])
    return Counter(days[days != NO_DATE].tolist()), matches


def _end_of_data(last_days: Counter[int]) -> int:
    """One mistyped year must not give everyone who is still enrolled months of follow-up without a case."""
    if not last_days:
        return NO_DATE
    usual = np.quantile(
        list(last_days), 1 - STRAY_SHARE, weights=list(last_days.values()), method="inverted_cdf"
    )
    return max(day for day in last_days if day <= usual + STRAY_DAYS)


def _add(first: list[Tally], second: list[Tally]) -> list[Tally]:
    return [one + other for one, other in zip(first, second, strict=True)]
