"""A patient's risk at regular past dates, each from what was known then."""

import numpy as np
from typing_extensions import TypedDict

from zcor.models.records.histories import NO_DATE, Histories, to_date
from zcor.models.risk.eligibility import STATUSES, Status
from zcor.models.risk.model import RiskModel
from zcor.models.risk.scores import HorizonRisk, IsoDate, risk_by_horizon


class TrajectoryPoint(TypedDict):
    as_of: IsoDate
    status: Status
    risk: list[HorizonRisk]


def trajectory(model: RiskModel, history: Histories, every_weeks: int, points: int) -> list[TrajectoryPoint]:
    """Up to `points` answers for a batch of one, from the start of the record to `as_of`."""
    as_of, start = int(history.patients.as_of[0]), int(history.patients.observation_start[0])
    if start == NO_DATE:
        start = int(history.diagnoses.days.min(initial=as_of))
    start = min(max(start, int(history.patients.birth[0])), as_of)
    days = range(as_of, start - 1, -7 * every_weeks)[:points][::-1]
    risks = model.risks(history, np.zeros(len(days), np.int64), np.array(days, np.int32))
    return [
        TrajectoryPoint(
            as_of=str(to_date(day)),
            status=STATUSES[status],
            risk=[] if status else risk_by_horizon(model.horizons, figures),
        )
        for day, status, figures in zip(days, risks.status.tolist(), risks.figures, strict=True)
    ]
