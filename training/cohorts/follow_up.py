"""What both designs need of a shard: how each patient's follow-up ends, and their possible index dates."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Bools, Ints
from zcor.models.icd.targets import within
from zcor.models.records.histories import NO_DATE, Histories
from zcor.models.risk.eligibility import GRACE_DAYS, NEVER, Eligibility, Reason, first_days
from zcor.models.risk.study import Study, horizon_days
from zcor.training.cohorts.review import NO_REVIEW, Review
from zcor.training.cohorts.splits import Split

INDEX_SPACING_DAYS = 182

NO_INDEX_DATE = "No index date with the age and history needed"
LISTED = max(Reason) + 1
REMOVED_FOR: dict[int, str] = {
    LISTED: "On the list to exclude",
    Reason.INVALID: "Invalid record",
    Reason.NO_MODEL_FOR_SEX: "Sex not in the study",
    Reason.DECEASED: "Died before any index date",
    Reason.TARGET_CODE: "Already diagnosed",
    Reason.UNDATED_TARGET_CODE: "Already diagnosed",
    Reason.TARGET_DRUG: "Already diagnosed",
    Reason.UNREAD_TARGET: "Already diagnosed",
    Reason.UNUSABLE_CODES: "Too many unusable codes",
    Reason.EMPTY_WINDOW: "No diagnosis in any window, and observation not shown",
}


class IndexDates(NamedTuple):
    patient: Ints
    day: Ints
    ordinal: Ints
    """The place among this patient's index dates."""


class FollowUp:
    """One entry a patient in every array. Events after the end of follow-up are `NEVER`."""

    def __init__(
        self,
        histories: Histories,
        study: Study,
        split: Split,
        first_day: int,
        last_day: int,
        review: Review = NO_REVIEW,
    ) -> None:
        """No index date is before `first_day`, and nothing after `last_day` is known."""
        self.histories, self.first_day, self.last_day = histories, first_day, last_day
        self.eligibility = Eligibility(study)
        self.split = split
        patients = histories.patients
        self.start = observed_since(histories)

        # People who stay well leave no records, so silence is not the end of follow-up.
        self.end_known = patients.observation_end != NO_DATE
        end = np.where(self.end_known, patients.observation_end, last_day)
        # Enrolment often stops shortly before a death, which is no loss to follow-up.
        self.died = (patients.death != NO_DATE) & (patients.death <= np.minimum(end + GRACE_DAYS, last_day))
        self.end = np.where(self.died, patients.death, np.minimum(end, last_day)).astype(np.int64)

        self._listed, self._stated = review.is_excluded(histories.ids), review.onset_days(histories.ids)
        onset = coded = self.eligibility.onset(histories)
        if review.onsets:
            onset = self._stated
        elif study.target.confirm_days:
            onset = _confirmed(histories, study.target.outcome_bounds(), coded + study.target.confirm_days)
        self.first_sign = np.minimum(coded, onset)
        """The onset, or a target code or drug before it."""
        self.onset = np.where((onset <= self.end) & ~self._listed, onset, NEVER)
        excluded = first_days(histories.diagnoses, study.target.competing_bounds())
        excluded[excluded >= coded] = NEVER  # What follows a target code cannot keep it from being confirmed.
        self.competing = np.where(excluded <= self.end, excluded, np.where(self.died, self.end, NEVER))
        """The day of death, or of an excluded diagnosis before it."""
        self.exclusion = np.minimum(self.eligibility.exclusion(histories), self._stated)
        self.index_dates, self._reason = self._screen(study)

    def _screen(self, study: Study) -> tuple[IndexDates, Ints]:
        """Twice-yearly dates at a random phase, and the last day, wherever the service would give a risk."""
        everyone = np.arange(len(self.histories))
        earliest = np.maximum(
            self.start + 7 * study.min_history_weeks - 1,
            self.histories.patients.birth + horizon_days(study.min_age),
        )
        first = np.maximum(earliest, self.first_day) + (self.split.phase * INDEX_SPACING_DAYS).astype(
            np.int64
        )
        regular = np.maximum(0, -((first - self.end) // INDEX_SPACING_DAYS))
        counts = regular + (self.end >= self.last_day - GRACE_DAYS)
        invalid = list(self.histories.invalid)
        counts[invalid] = counts[self._listed] = 0
        patient = np.repeat(everyone, counts)
        firsts = np.cumsum(counts) - counts
        ordinal = np.arange(len(patient)) - firsts[patient]
        day = np.where(
            ordinal < regular[patient], first[patient] + ordinal * INDEX_SPACING_DAYS, self.last_day
        )
        reasons = self.eligibility.check(self.histories, patient, day.astype(np.int32)).reason
        reasons[(reasons == Reason.NONE) & (day >= self._stated[patient])] = Reason.TARGET_CODE

        reason = np.full(len(everyone), Reason.SHORT_HISTORY.value)
        reason[counts > 0] = reasons[firsts[counts > 0]]
        reason[invalid], reason[self._listed] = Reason.INVALID, LISTED
        eligible = reasons == Reason.NONE
        reason[patient[eligible]] = Reason.NONE
        return IndexDates(patient[eligible], day[eligible], ordinal[eligible]), reason

    def removed(self, among: Bools) -> Counter[str]:
        """The patients without any index date, by the reason that their first date failed."""
        removed = Counter(dict.fromkeys([*REMOVED_FOR.values(), NO_INDEX_DATE], 0))
        for reason, count in enumerate(np.bincount(self._reason[among]).tolist()):
            if reason != Reason.NONE:
                removed[REMOVED_FOR.get(reason, NO_INDEX_DATE)] += count
        return removed

    def having(self, patient: Ints) -> Bools:
        """Which patients appear in `patient`."""
        return np.bincount(patient, minlength=len(self.histories)) > 0


def _confirmed(histories: Histories, bounds: Ints, earliest: Ints) -> Ints:
    """The day of each patient's first target code from `earliest` on.

    The outcome is dated here and not at the first code, which would take knowledge of the future: first
    codes near the end of the data could never be confirmed, and every probability would be too low.
    """
    offsets, days, codes = histories.diagnoses
    rows = np.flatnonzero(within(bounds, codes))
    patient = np.searchsorted(offsets, rows, "right") - 1
    late_enough, found = days[rows] >= earliest[patient], np.full(len(histories), NEVER)
    np.minimum.at(found, patient[late_enough], days[rows][late_enough])
    return found


def observed_since(histories: Histories) -> Ints:
    stated = histories.patients.observation_start
    return np.where(stated != NO_DATE, stated, record_span(histories)[0])


def record_span(histories: Histories) -> tuple[Ints, Ints]:
    """The days of each patient's first and last diagnosis: `NEVER` and `NO_DATE` where they have none."""
    offsets, days, _ = histories.diagnoses
    first, last = np.full(len(histories), NEVER), np.full(len(histories), NO_DATE)
    some = np.diff(offsets) > 0
    first[some], last[some] = days[offsets[:-1][some]], days[offsets[1:][some] - 1]
    return first, last
