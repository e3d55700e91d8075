"""Drawing several cohorts in three passes over the shards, in memory that does not grow with the data."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce
from typing import TypeVar

import numpy as np

from zcor.models.parallel import map_shards
from zcor.models.progress import Progress, silent
from zcor.models.readers.dataset import Dataset
from zcor.models.records.histories import NO_DATE, Histories
from zcor.models.risk.study import Study
from zcor.training.cohorts.cohort import Cohort, Cohorts, Rows, gather
from zcor.training.cohorts.follow_up import FollowUp, record_span
from zcor.training.cohorts.paper import Paper
from zcor.training.cohorts.sampling import Request, Tally
from zcor.training.cohorts.screening import Screening
from zcor.training.cohorts.splits import Part, split_patients

Result = TypeVar("Result")

STRAY_SHARE, STRAY_DAYS = 0.001, 30
"""A record this many days later than the last of all but this share of patients is taken for a mistake."""

DESIGNS: dict[str, type[Screening | Paper]] = {"screening": Screening, "paper": Paper}


def draw_cohorts(
    dataset: Dataset,
    study: Study,
    seed: int,
    requests: Sequence[Request],
    progress: Progress = silent,
    cluster: str | None = None,
) -> list[Cohort]:
    """One cohort for each request. A screening request cannot have horizon 0."""

    def over_shards(function: Callable[[Histories], Result], description: str) -> Iterable[Result]:
        return progress(map_shards(function, dataset.shards, cluster), description, len(dataset.shards))

    # The test patients set nothing, not even where the data ends.
    part: Part = "development" if any(request.part == "development" for request in requests) else "all"
    last_days = over_shards(partial(_last_days, seed, part), "Finding the end of follow-up")
    last_day = min(_end_of_data(sum(last_days, Counter())), dataset.last_day)

    work = _Work(study, seed, [DESIGNS[each.design](each, *each.period(last_day)) for each in requests])
    tallies = reduce(_add, over_shards(work.survey, "Counting the cohorts"))
    samples = zip(*over_shards(partial(work.sample, tallies), "Sampling the cohorts"), strict=True)
    return [
        design.cohort(*gather(sample), tally)
        for design, sample, tally in zip(work.designs, samples, tallies, strict=True)
    ]


def draw_cohort_sets(
    dataset: Dataset,
    study: Study,
    seed: int,
    sets: Sequence[Sequence[Request]],
    progress: Progress = silent,
    cluster: str | None = None,
) -> list[Cohorts]:
    """For each set of requests, its cohorts by design."""
    drawn = iter(
        draw_cohorts(dataset, study, seed, [each for some in sets for each in some], progress, cluster)
    )
    return [{request.design: next(drawn) for request in some} for some in sets]


@dataclass
class _Work:
    study: Study
    seed: int
    designs: list[Screening | Paper]

    def survey(self, histories: Histories) -> list[Tally]:
        return [design.survey(follow_up) for design, follow_up in self._follow(histories)]

    def sample(self, tallies: list[Tally], histories: Histories) -> list[tuple[Histories, Rows]]:
        followed = zip(self._follow(histories), tallies, strict=True)
        return [design.sample(follow_up, tally) for (design, follow_up), tally in followed]

    def _follow(self, histories: Histories) -> list[tuple[Screening | Paper, FollowUp]]:
        follow = cache(partial(FollowUp, histories, self.study, split_patients(histories.ids, self.seed)))
        return [(design, follow(design.first_day, design.last_day)) for design in self.designs]


def _last_days(seed: int, part: Part, histories: Histories) -> Counter[int]:
    """How many patients' records end on each day."""
    days = record_span(histories)[1][split_patients(histories.ids, seed).within(part)]
    return Counter(days[days != NO_DATE].tolist())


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
