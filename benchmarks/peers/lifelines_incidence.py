"""The cumulative incidence of a diagnosis in each block of the monitor's rows, by lifelines."""

import json
import sys

import pandas as pd
from lifelines import AalenJohansenFitter

found = {}
for (years, name), rows in (
    pd.read_csv(sys.argv[1]).dropna(subset="window_days").groupby(["horizon_years", "name"])
):
    # lifelines would break ties at random. A patient who is censored on a day was in view for all of it.
    days = rows["days"] + 0.5 * (rows["outcome"] == 0) + 0.25 * (rows["outcome"] == 2)
    fitted = AalenJohansenFitter(calculate_variance=False).fit(days, rows["outcome"], event_of_interest=1)
    found[f"{years} {name}"] = fitted.cumulative_density_.loc[: rows["window_days"].iloc[0]].iloc[-1, 0]
print(json.dumps(found))
