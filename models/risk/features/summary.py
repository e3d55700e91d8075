"""The aggregates of Table VI. Each is NaN where it is undefined."""

import math
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Floats, step

RESOLUTION = 1e-9
"""Values closer than this, relative to their size, differ only by rounding."""


class Summary(NamedTuple):
    mean: float
    geometric_mean: float
    """Of the magnitudes, since defects have signs."""
    std: float
    range: float
    min: float
    max: float
    skew: float
    kurtosis: float


@step
def summarise(values: Floats) -> Summary:
    count = len(values)
    if count == 0:
        return Summary(np.nan, np.nan, np.nan, np.nan, np.nan, np.nan, np.nan, np.nan)
    total, product, log_product = 0.0, 1.0, 0.0
    least = most = values[0]
    for value in values:
        total += value
        least, most = min(least, value), max(most, value)
        product *= abs(value)
        if 0 < product < 1e-100 or product > 1e100:  # One logarithm serves many values.
            product, log_product = 1.0, log_product + np.log(product)
    mean = total / count
    geometric_mean = math.exp((log_product + math.log(product)) / count) if product else 0.0
    if most - least <= RESOLUTION * abs(mean):
        return Summary(mean, geometric_mean, 0.0, 0.0, least, most, np.nan, np.nan)
    second = third = fourth = 0.0
    for value in values:
        square = (value - mean) * (value - mean)
        second, third, fourth = second + square, third + square * (value - mean), fourth + square * square
    std = math.sqrt(second / count)
    skew, kurtosis = third / (second * std), fourth / (second * std * std) - 3
    return Summary(
        mean, geometric_mean, std, most - least, least, most, skew * (abs(skew) > RESOLUTION), kurtosis
    )


@step
def ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator != 0 else np.nan


@step
def quantile(ordered: Floats, share: float) -> float:
    if len(ordered) == 0:
        return np.nan
    place = share * (len(ordered) - 1)
    below = int(place)
    above = min(below + 1, len(ordered) - 1)
    return float(ordered[below] + (place - below) * (ordered[above] - ordered[below]))
