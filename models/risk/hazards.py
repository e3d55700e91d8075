"""The default recipe's last step: from yearly hazards to the chance of a diagnosis before death.

With h[k] the hazard of the target in year k after the index date, m[k] that of a competing event, and
t = h + m, the chance of a first diagnosis within H years is

    sum over k < H of  exp(-t[0] - ... - t[k - 1]) * (1 - exp(-t[k])) * h[k] / t[k].
"""

import math
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Floats, Ints, kernel

TARGET, COMPETING = 0, 1
LOG_HAZARD_LIMITS = (-30.0, 2.0)
"""They keep every chance strictly between 0 and 1, whatever the record."""


class Hazards(NamedTuple):
    inputs: list[str]
    weights: Floats
    """[kinds, event, year, inputs and then the intercept]: each gives the logarithm of a yearly hazard.

    Every set of other kinds of event has its own, at the place whose bits say which kinds are known.
    """


@kernel
def incidence_log_odds(
    by_kinds: Floats, columns: Ints, features: Floats, kinds: Ints, horizons: Ints
) -> Floats:
    """[rows, horizons], from the `columns` of `features` that are the inputs."""
    log_odds, hazard = np.empty((len(features), len(horizons))), np.empty(2)
    for i in range(len(features)):
        weights, free, diagnosed, h = by_kinds[kinds[i]], 1.0, 0.0, 0
        for year in range(horizons[-1]):
            for event in (TARGET, COMPETING):
                total = weights[event, year, -1]
                for k in range(len(columns)):
                    total += weights[event, year, k] * features[i, columns[k]]
                hazard[event] = math.exp(min(max(total, LOG_HAZARD_LIMITS[0]), LOG_HAZARD_LIMITS[1]))
            either = hazard[TARGET] + hazard[COMPETING]
            leaving = -free * math.expm1(-either)
            diagnosed += leaving * hazard[TARGET] / either
            free -= leaving
            if year + 1 == horizons[h]:
                log_odds[i, h] = math.log(diagnosed / max(1 - diagnosed, 1e-9))
                h += 1
    return log_odds
