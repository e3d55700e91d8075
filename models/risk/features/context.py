"""What the paper leaves unused: age, sex, the record's length, and the history before the window."""

import math

import numpy as np

from zcor.models.compiled import Floats, Ints, kernel
from zcor.models.icd.codes import ROW_MASK
from zcor.models.records.histories import DAYS_PER_YEAR, MALE, Patients
from zcor.models.risk.features.layout import CATEGORY_COUNT, Layout
from zcor.models.risk.features.windows import Windows

AGE_KNOTS = (60, 70, 80, 90)
OLDEST = 100
RECENT_WEEKS = (13, 52)
ENTRY_MONTHS = (4, 14)
"""Disease that a patient had on entry is first coded in the months that follow. These are times to fade."""

layout = Layout()
AGE = layout.one("age")
YEARS_OVER = layout.several("years_over", tuple(map(str, AGE_KNOTS)))
IS_MALE = layout.one("male")
MALE_AGE = layout.one("male_age")
WEEKS_OBSERVED = layout.one("weeks_observed")
YEARS_OBSERVED = layout.one("log_years_observed")
CODES_EVER = layout.one("log_codes.ever")
CODES_IN_WINDOW = layout.one("log_codes.window")
RECENT_CODES = layout.several("log_codes", tuple(f"last_{weeks}_weeks" for weeks in RECENT_WEEKS))
CATEGORIES_EVER = layout.one("categories_ever")
GENERAL_NAMES = tuple(layout.names)
YEARS_SINCE = layout.per_category("years_since")
CATEGORY_CODES = layout.per_category("codes_ever")
NEW_RECORD = layout.several("new_record", tuple(map(str, ENTRY_MONTHS)))
NAMES = tuple(layout.names)
ENTRY_NAMES = NAMES[NEW_RECORD:]


@kernel
def context_features(
    windows: Windows, categories: Ints, patients: Patients, patient: Ints, features: Floats, column: int
) -> None:
    for i in range(len(patient)):
        out, as_of = features[i, column:], windows.as_of[i]
        age = min((as_of - patients.birth[patient[i]]) / DAYS_PER_YEAR, OLDEST)
        male = patients.sex[patient[i]] == MALE
        out[AGE], out[IS_MALE], out[MALE_AGE] = age, male, male * (age - AGE_KNOTS[1])
        for k, knot in enumerate(AGE_KNOTS):
            out[YEARS_OVER + k] = max(age - knot, 0.0)
        out[WEEKS_OBSERVED] = windows.length[i]
        years = windows.observed_days[i] / DAYS_PER_YEAR
        out[YEARS_OBSERVED] = math.log(years)
        for k, months in enumerate(ENTRY_MONTHS):
            out[NEW_RECORD + k] = math.exp(-12 * years / months)

        for c in range(CATEGORY_COUNT):
            out[YEARS_SINCE + c], out[CATEGORY_CODES + c] = np.nan, 0
        seen = 0
        for row in range(windows.origin[i], windows.stop[i]):
            c = categories[windows.codes[row] & ROW_MASK]
            seen += out[CATEGORY_CODES + c] == 0
            out[CATEGORY_CODES + c] += 1
            out[YEARS_SINCE + c] = (as_of - windows.days[row]) / DAYS_PER_YEAR
        out[CATEGORIES_EVER] = seen
        out[CODES_EVER] = math.log1p(windows.stop[i] - windows.origin[i])
        out[CODES_IN_WINDOW] = math.log1p(windows.stop[i] - windows.first[i])
        for k, weeks in enumerate(RECENT_WEEKS):
            recent = 0
            for row in range(windows.first[i], windows.stop[i]):
                recent += as_of - windows.days[row] < 7 * weeks
            out[RECENT_CODES + k] = math.log1p(recent)
