"""The 377 sequence features of Table VI, which need nothing fitted."""

import numpy as np

from zcor.models.compiled import Floats, Ints, kernel, step
from zcor.models.icd.codes import ROW_MASK
from zcor.models.risk.features.layout import CATEGORY_COUNT, Layout
from zcor.models.risk.features.summary import ratio, summarise
from zcor.models.risk.features.windows import Windows

layout = Layout()
PROPORTION = layout.per_category("proportion")
PREVALENCE = layout.per_category("prevalence")
FIRST_INCIDENT = layout.per_category("first_incident")
LAST_INCIDENT = layout.per_category("last_incident")
MEAN_POSITION = layout.per_category("mean_position")
STREAK = layout.per_category("streak")
CODE_PREVALENCE = layout.per_category("code_prevalence")
CODE_DENSITY = layout.per_category("code_density")
# Table VI's names: an intermission is a run of weeks with codes, and a cluster a run without.
INTERMISSIONS = layout.several("intermission", ("max", "std", "range", "mean"))
CLUSTERS = layout.several("cluster", ("max", "std", "mean"))
PREVALENCES = layout.several("prevalence", ("max", "std", "range"))
CODE_PREVALENCES = layout.several("code_prevalence", ("max", "std", "range"))
CODE_DENSITIES = layout.several("code_density", ("max", "std", "range"))
RECORD_DENSITY = layout.one("record_density")
NAMES = tuple(layout.names)


@kernel
def sequence_features(windows: Windows, categories: Ints, features: Floats, column: int) -> None:
    tallies = np.empty((7, CATEGORY_COUNT))
    codes, weeks, first, last, positions, run, streak = (
        tallies[0],
        tallies[1],
        tallies[2],
        tallies[3],
        tallies[4],
        tallies[5],
        tallies[6],
    )
    runs = np.empty((2, len(windows.weeks) + 1))
    for i in range(len(windows.as_of)):
        out, length = features[i, column:], windows.length[i]
        for c in range(CATEGORY_COUNT):
            codes[c] = weeks[c] = positions[c] = streak[c] = 0.0
            first[c] = last[c] = np.nan
        for row in range(windows.first[i], windows.stop[i]):
            c = categories[windows.codes[row] & ROW_MASK]
            weeks_ago = (windows.as_of[i] - windows.days[row]) // 7
            codes[c] += 1
            if weeks_ago != last[c]:
                if weeks[c] == 0:
                    first[c] = weeks_ago
                run[c] = run[c] + 1 if weeks_ago == last[c] - 1 else 1
                streak[c] = max(streak[c], run[c])
                weeks[c] += 1
                positions[c] += weeks_ago
                last[c] = weeks_ago

        active = windows.weeks[windows.offsets[i] : windows.offsets[i + 1]]
        per_week, per_active_week = 1 / length, 1 / max(len(active), 1)
        per_code = 1 / max(windows.stop[i] - windows.first[i], 1)
        for c in range(CATEGORY_COUNT):
            out[PROPORTION + c] = weeks[c] * per_week
            out[PREVALENCE + c] = weeks[c] * per_active_week
            out[FIRST_INCIDENT + c] = first[c] * per_week
            out[LAST_INCIDENT + c] = last[c] * per_week
            out[MEAN_POSITION + c] = ratio(positions[c], weeks[c]) * per_week
            out[STREAK + c] = streak[c]
            out[CODE_PREVALENCE + c] = codes[c] * per_code
            out[CODE_DENSITY + c] = codes[c] * per_week
        _spread(out[PREVALENCES:], weeks, per_active_week)
        _spread(out[CODE_PREVALENCES:], codes, per_code)
        _spread(out[CODE_DENSITIES:], codes, per_week)
        _run_features(out, active, length, runs[0], runs[1])
        out[RECORD_DENSITY] = len(active) * per_week


@step
def _spread(out: Floats, counts: Floats, scale: float) -> None:
    summary = summarise(counts)
    out[0], out[1], out[2] = summary.max * scale, summary.std * scale, summary.range * scale


@step
def _run_features(out: Floats, active: Ints, length: int, with_codes: Floats, without: Floats) -> None:
    runs = gaps = 0
    previous = -1
    for week in active:
        if week > previous + 1:
            without[gaps] = week - previous - 1
            gaps += 1
        if week > previous + 1 or runs == 0:
            with_codes[runs] = 0
            runs += 1
        with_codes[runs - 1] += 1
        previous = week
    if previous < length - 1:
        without[gaps] = length - 1 - previous
        gaps += 1
    busy, quiet = summarise(with_codes[:runs]), summarise(without[:gaps])
    for part, value in enumerate((busy.max, busy.std, busy.range, busy.mean)):
        out[INTERMISSIONS + part] = value
    for part, value in enumerate((quiet.max, quiet.std, quiet.mean)):
        out[CLUSTERS + part] = value
