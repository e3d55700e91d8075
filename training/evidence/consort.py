"""Who was left out of a cohort and why, without a count that names or implies a few patients."""

import numpy as np

from zcor.training.cohorts.cohort import Cohort
from zcor.training.evidence.findings import Json
from zcor.training.reports.numbers import is_small, suppress


def consort(cohort: Cohort, part: str) -> list[Json]:
    """One entry a horizon.

    The counts add up to the patients, and most are the same at every horizon. So a withheld count is withheld
    at all of them, and takes others with it until no subtraction leaves a small one.
    """
    flows = [cohort.consort[years] for years in cohort.horizons]
    counts = np.array([[*flow.removed.values(), flow.controls, flow.cases] for flow in flows])
    hidden = np.array([any(map(is_small, row)) for row in counts.T])
    rules = len(flows[0].removed)
    for place in [*np.argsort(counts[:, :rules].sum(axis=0), kind="stable"), rules, rules + 1]:
        if any(map(is_small, counts @ hidden)):
            hidden[place] |= counts[:, place].any()
    return [
        {
            "design": cohort.design,
            "part": part,
            "horizon_years": years,
            "patients": suppress(flow.patients),
            "removed": dict(zip(flow.removed, removed, strict=True)),
            "non_cases": controls,
            "cases": cases,
        }
        for years, flow, (*removed, controls, cases) in zip(
            cohort.horizons,
            flows,
            np.ma.masked_array(counts, np.broadcast_to(hidden, counts.shape)).tolist(),
            strict=True,
        )
    ]
