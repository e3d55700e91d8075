"""The two rules that decide a phenotype from its mentions, with no training."""

from datetime import date
from typing import Literal, NamedTuple

from zcor.models.notes.classifier import Classifier
from zcor.models.notes.cues import ASSERTIONS, Assertion
from zcor.models.notes.document import Mentions
from zcor.models.notes.phenotypes import Phenotype
from zcor.models.notes.stays import LAST_ELEMENT, element_of

RuleName = Literal["recent_evidence", "assertion_majority"]
DEFAULT_RULE: RuleName = "recent_evidence"

ASSERTION_FEATURES = ("majority", *ASSERTIONS, "recent_evidence")
"""The paper's feature, whether each class occurs at all, and the default rule's verdict."""

_VOTES: dict[Assertion, tuple[float, float]] = {"present": (1, 0), "absent": (0, 1), "possible": (0, 0.5)}
"""For and against. The other classes do not say whether the patient has it."""


class Rule(NamedTuple):
    phenotype: Phenotype
    """With its synonyms."""
    classifier: Classifier | None
    name: RuleName = DEFAULT_RULE


class Tally:
    """What has been asserted of a phenotype so far. Notes come in the order of their times."""

    def __init__(self, phenotype: Phenotype) -> None:
        self._chronic = phenotype.chronic
        self._counts = [[0] * len(ASSERTIONS) for _ in range(LAST_ELEMENT + 1)]
        self._latest_day = [-1] * len(ASSERTIONS)
        self._day, self._turn = -1, 0
        self._time: date | None = None
        self._earlier, self._today, self._weight = (0.0, 0.0), (0.0, 0.0), 0

    def votes(self, assertion: Assertion, historical: bool) -> bool:
        return assertion in _VOTES and (bool(self._chronic) or not historical)

    def add(self, day: int, time: date, mentions: Mentions) -> None:
        votes = []
        for *_, place, historical in mentions.rows():
            self._counts[element_of(day)][place] += 1
            self._latest_day[place] = day
            if self.votes(ASSERTIONS[place], bool(historical)):
                votes.append(_VOTES[ASSERTIONS[place]])
        if not votes:
            return
        if day != self._day:
            self._earlier, self._today = self.evidence(), (0.0, 0.0)
            self._day, self._time, self._turn, self._weight = day, None, 0, 0
        self._turn += time != self._time
        self._time, self._weight = time, self._weight + self._turn
        support, doubt = (self._turn * sum(side) / len(votes) for side in zip(*votes, strict=True))
        self._today = self._today[0] + support, self._today[1] + doubt

    def evidence(self) -> tuple[float, float]:
        """For and against. Each day that speaks has one vote, and halves the votes of the days before it.

        A day's vote is shared among its notes, the nth in time weighing n, and a note's among its mentions.
        """
        weight = max(self._weight, 1)
        return self._today[0] / weight + self._earlier[0] / 2, self._today[1] / weight + self._earlier[1] / 2

    def recent(self) -> tuple[bool, float]:
        """The verdict and score of `recent_evidence`."""
        support, doubt = self.evidence()
        score = round(support / (support + doubt), 6) if support else 0.0
        return score >= 0.5, score

    def counts(self, day: int, lookback: int = LAST_ELEMENT) -> list[int]:
        element = element_of(day)
        return [
            sum(column)
            for column in zip(*self._counts[max(element - lookback, 0) : element + 1], strict=True)
        ]

    def majority(self, day: int, lookback: int = LAST_ELEMENT) -> str | None:
        """The most frequent class. A tie goes to the one asserted on the later day, and then to `present`."""
        counts = self.counts(day, lookback)
        winner = max(range(len(counts)), key=lambda place: (counts[place], self._latest_day[place]))
        return ASSERTIONS[winner] if counts[winner] else None

    def features(self, day: int, lookback: int) -> list[bool]:
        recent = self.recent()[0] and element_of(self._day) >= element_of(day) - lookback
        return [self.majority(day, lookback) == "present", *map(bool, self.counts(day, lookback)), recent]
