"""The 128 features of Table VI that come from p-scores: how much commoner a code is among cases."""

import math

import numpy as np

from zcor.models.compiled import Floats, Ints, kernel, step
from zcor.models.icd.codes import ROW_MASK
from zcor.models.risk.features.layout import CATEGORY_COUNT, Layout
from zcor.models.risk.features.summary import Summary, quantile, ratio, summarise
from zcor.models.risk.features.windows import Windows
from zcor.models.sorting import sort_by

HIGH_SCORE, LOW_SCORE = 2.0, 0.5

MEDIAN = len(Summary._fields)
AGGREGATES = (*Summary._fields, "median")

layout = Layout()
TO_CATEGORY = layout.per_category("p_score_to_category")
TO_RECORD = layout.per_category("p_score_to_record")
SCORES = layout.several("p_score", AGGREGATES)
LOWER_QUARTILE = layout.one("p_score.lower_quartile")
UPPER_QUARTILE = layout.one("p_score.upper_quartile")
SUM = layout.one("p_score.sum")
LOG_SUM = layout.one("p_score.log_sum")
DYNAMICS = layout.several("p_score_dynamics", ("mean", "geometric_mean", "std", "range", "skew"))
ALL_TO_CATEGORY = layout.several("p_score_to_category", AGGREGATES)
ALL_TO_RECORD = layout.several("p_score_to_record", AGGREGATES)
HIGH_SHARE = layout.one("high_p_score_share")
LOW_SHARE = layout.one("low_p_score_share")
NAMES, RARE_NAMES = tuple(layout.names[:HIGH_SHARE]), tuple(layout.names[HIGH_SHARE:])


@kernel
def p_score_features(
    windows: Windows, categories: Ints, of_row: Floats, of_category: Floats, features: Floats, column: int
) -> None:
    tallies = np.empty((4, CATEGORY_COUNT))
    totals, counts, to_category, to_record = tallies[0], tallies[1], tallies[2], tallies[3]
    for i in range(len(windows.as_of)):
        out, first = features[i, column:], windows.first[i]
        scores = np.empty(windows.stop[i] - first)
        for c in range(CATEGORY_COUNT):
            totals[c] = counts[c] = 0.0
        # The halves are of time, not of codes, so that no visit is cut in two.
        halfway = windows.as_of[i] - 7 * (windows.length[i] // 2)
        early = high = low = 0
        for k in range(len(scores)):
            row = windows.codes[first + k] & ROW_MASK
            scores[k] = of_row[row]
            totals[categories[row]] += scores[k]
            counts[categories[row]] += 1
            early += windows.days[first + k] <= halfway
            high += scores[k] > HIGH_SCORE
            low += scores[k] < LOW_SCORE
        out[HIGH_SHARE], out[LOW_SHARE] = (
            ratio(high + 0.0, len(scores) + 0.0),
            ratio(low + 0.0, len(scores) + 0.0),
        )

        before, after = summarise(scores[:early]), summarise(scores[early:])
        for part, (numerator, denominator) in enumerate(
            (
                (after.mean, before.mean),
                (after.geometric_mean, before.mean),
                (after.std, before.std),
                (after.range, before.range),
                (after.skew, before.skew),
            )
        ):
            out[DYNAMICS + part] = ratio(numerator, denominator)

        whole = _aggregate(out[SCORES:], scores)
        out[LOWER_QUARTILE], out[UPPER_QUARTILE] = quantile(scores, 0.25), quantile(scores, 0.75)
        out[SUM], out[LOG_SUM] = whole.mean * len(scores), math.log(whole.geometric_mean) * len(scores)

        present = 0
        for c in range(CATEGORY_COUNT):
            out[TO_CATEGORY + c] = out[TO_RECORD + c] = np.nan
            if counts[c]:
                out[TO_CATEGORY + c] = to_category[present] = totals[c] / counts[c] / of_category[c]
                out[TO_RECORD + c] = to_record[present] = totals[c] / counts[c] / whole.mean
                present += 1
        _aggregate(out[ALL_TO_CATEGORY:], to_category[:present])
        _aggregate(out[ALL_TO_RECORD:], to_record[:present])


@step
def _aggregate(out: Floats, values: Floats) -> Summary:
    """Write the `AGGREGATES`, leaving `values` sorted."""
    sort_by(values, values, 0, len(values))
    summary = summarise(values)
    for part in range(MEDIAN):
        out[part] = summary[part]
    out[MEDIAN] = quantile(values, 0.5)
    return summary
