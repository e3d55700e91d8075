"""Table VI and the other features, written the slow and obvious way."""

import math
from collections import defaultdict
from itertools import groupby

import numpy as np
from scipy import stats

from zcor.models.icd.categories import CATEGORIES
from zcor.models.icd.codes import ROW_MASK
from zcor.models.pfsa.sequences import Sequences

NAN = math.nan


def divide(a, b):
    return a / b if b else NAN


def aggregates(values):
    values = np.array(values, float)
    if not len(values):
        return defaultdict(lambda: NAN)
    flat = np.ptp(values) <= 1e-9 * abs(values.mean())
    skew = NAN if flat else stats.skew(values)
    return {
        "mean": values.mean(),
        "geometric_mean": stats.gmean(abs(values)) if values.all() else 0,
        "std": 0 if flat else values.std(),
        "range": 0 if flat else np.ptp(values),
        "min": values.min(),
        "max": values.max(),
        "median": np.median(values),
        "skew": 0 if abs(skew) < 1e-9 else skew,
        "kurtosis": NAN if flat else stats.kurtosis(values),
        "lower_quartile": np.quantile(values, 0.25),
        "upper_quartile": np.quantile(values, 0.75),
        "sum": values.sum(),
        "log_sum": np.log(abs(values)).sum() if values.all() else NAN,
    }


def table_six(events, as_of, since, window_weeks, categories, automata, p_of_row, p_of_category):
    """Every feature by name (and some that the table does not have), from (day, code) pairs."""
    opens = max(since, as_of - 7 * window_weeks + 1)
    length = (as_of - opens) // 7 + 1
    window = [((as_of - day) // 7, code & ROW_MASK) for day, code in events if opens <= day <= as_of]
    active = {week for week, _ in window}
    scores = [p_of_row[row] for _, row in window]
    record = aggregates(scores)

    by_category = defaultdict(dict)
    for c, name in enumerate(CATEGORIES):
        own = [(week, row) for week, row in window if categories[row] == c]
        weeks = {week for week, _ in own}
        series = [1 if week in weeks else 2 if week in active else 0 for week in reversed(range(length))]
        sequences = Sequences(np.array([0, length]), np.array(series, np.uint8))
        control, positive = (automata[c + side].log_likelihood(sequences)[0] for side in (0, len(CATEGORIES)))
        mean_score = aggregates([p_of_row[row] for _, row in own])["mean"]
        for measure, value in {
            "defect": control - positive,
            "control_likelihood": control,
            "positive_likelihood": positive,
            "likelihood_ratio": positive / control,
            "p_score_to_category": mean_score / p_of_category[c],
            "p_score_to_record": mean_score / record["mean"],
            "proportion": len(weeks) / length,
            "prevalence": len(weeks) / max(len(active), 1),
            "first_incident": max(weeks, default=NAN) / length,
            "last_incident": min(weeks, default=NAN) / length,
            "mean_position": divide(sum(weeks), len(weeks)) / length,
            "streak": max((len(list(run)) for symbol, run in groupby(series) if symbol == 1), default=0),
            "code_prevalence": len(own) / max(len(window), 1),
            "code_density": len(own) / length,
        }.items():
            by_category[measure][name] = value

    runs = [(busy, len(list(run))) for busy, run in groupby(week in active for week in range(length))]
    early = aggregates([p_of_row[row] for week, row in window if week >= length // 2])
    late = aggregates([p_of_row[row] for week, row in window if week < length // 2])
    groups = {
        "p_score": record,
        "intermission": aggregates([size for busy, size in runs if busy]),
        "cluster": aggregates([size for busy, size in runs if not busy]),
        "p_score_dynamics": {
            "geometric_mean": divide(late["geometric_mean"], early["mean"]),
            **{part: divide(late[part], early[part]) for part in ("mean", "std", "range", "skew")},
        },
    }
    for measure, values in by_category.items():
        groups[measure] = aggregates([value for value in values.values() if not math.isnan(value)])
        groups[measure].update(values)
    single = {
        "record_density": len(active) / length,
        "high_p_score_share": divide(sum(score > 2 for score in scores), len(scores)),
        "low_p_score_share": divide(sum(score < 0.5 for score in scores), len(scores)),
    }
    return lambda name: single[name] if name in single else groups[name.split(".")[0]][name.split(".")[1]]


def context(events, as_of, since, window_weeks, categories, birth, male):
    known = [(day, categories[code & ROW_MASK]) for day, code in events if day <= as_of]
    opens = max(since, as_of - 7 * window_weeks + 1)
    age = min((as_of - birth) / 365.25, 100)
    features = {
        "age": age,
        "male": male,
        "male_age": male * (age - 70),
        "weeks_observed": (as_of - opens) // 7 + 1,
        "categories_ever": len({c for _, c in known}),
        "log_codes.ever": math.log1p(len(known)),
    }
    years = (as_of - since + 1) / 365.25
    features["log_years_observed"] = math.log(years)
    features |= {f"new_record.{months}": math.exp(-12 * years / months) for months in (4, 14)}
    features |= {f"years_over.{knot}": max(age - knot, 0) for knot in (60, 70, 80, 90)}
    for name, weeks in (("window", window_weeks), ("last_13_weeks", 13), ("last_52_weeks", 52)):
        recent = sum(day >= opens and day > as_of - 7 * weeks for day, _ in known)
        features[f"log_codes.{name}"] = math.log1p(recent)
    for c, name in enumerate(CATEGORIES):
        days = [day for day, category in known if category == c]
        features[f"codes_ever.{name}"] = len(days)
        features[f"years_since.{name}"] = (as_of - max(days, default=NAN)) / 365.25
    return features


def term_days(events, as_of, of_row):
    days = defaultdict(list)
    for day, code in events:
        for term in of_row[code & ROW_MASK]:
            if term >= 0 and day <= as_of:
                days[term].append(day)
    return days
