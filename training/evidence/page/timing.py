"""The section on time: the latest period, the last day, and each calendar year."""

from collections.abc import Iterator

from zcor.training.evidence.fairness import AGREEMENT
from zcor.training.evidence.findings import Json
from zcor.training.evidence.page.words import (
    TOO_FEW,
    auc_cells,
    estimate_cell,
    grouped_table,
    span,
    two_places,
    with_interval,
    within,
    without_repeats,
)
from zcor.training.reports.document import Block, Section, Table
from zcor.training.reports.numbers import percent

FLAG_DRIFT = 1.5
FEW_FLAGS = 0.002
"""Added to both shares, so that two tiny ones do not count as far apart."""


def agrees(ratio: Json) -> bool:
    return bool(AGREEMENT[0] <= ratio["value"] <= AGREEMENT[1])


def differs(ratio: Json | None) -> bool:
    """By more than chance, and by enough to matter."""
    return ratio is not None and not agrees(ratio) and not ratio["low"] <= 1 <= ratio["high"]


def ratios(in_time: Json | None, years: int) -> list[Json | None]:
    """Observed over expected in the latest period, and on the last day. None where it could not be judged."""
    if in_time is None:
        return [None]
    last_day = next((each["ratio"] for each in in_time["last_day"] if each["horizon_years"] == years), None)
    return [in_time["latest_period"].get("observed_over_expected"), last_day]


def sentences(in_time: Json | None) -> Iterator[str]:
    """For the summary."""
    if in_time is None:
        return
    if differs(change := in_time["incidence_change"]):
        yield (
            f"Incidence {'fell' if change['value'] < 1 else 'rose'}: at the same ages, diagnoses in the last "
            f"two years came at {with_interval(change, two_places)} times the earlier rate. Find out why, "
            "since the model cannot know which rate will hold."
        )
    latest = in_time["latest_period"]
    if latest["not_evaluated"]:
        yield f"The latest period could not be judged: {latest['not_evaluated']}."
    else:
        ratio = latest["observed_over_expected"]
        judged = "the recipe, trained on the years before it," if latest["refitted"] else "this model"
        fault = f", so its probabilities were too {'high' if ratio['value'] < 1 else 'low'}" * differs(ratio)
        yield (
            f"In the latest period, from {latest['from']}, {judged} had observed / expected of "
            f"{with_interval(ratio, two_places)} {within(latest)}{fault}."
            + " It learnt from those dates."
            * (not latest["unseen"])
        )
    if last_day := in_time["last_day"]:
        risks = " and ".join(f"{percent(each['mean_risk'])} {within(each)}" for each in last_day)
        recent = " and ".join(percent(each["at_recent_rates"]["value"]) for each in last_day)
        yield f"On the data's last day the mean risk is {risks}. The recent incidence would give {recent}."


def flag_sentences(in_time: Json | None, horizons: list[Json]) -> Iterator[str]:
    """The threshold is for the day of use, but can only be judged on earlier days."""
    if not in_time or not (today := in_time["flagged_on_last_day"]):
        return
    shares = (f"{percent(share['value'])} at {span(int(years))}" for years, share in today.items())
    yield f"Of the last day's patients, it flags about {' and '.join(shares)}."
    earlier = []
    for found in horizons:
        if not found["not_evaluated"] and (now := today.get(str(found["horizon_years"]))):
            then = found["flagged"] and found["flagged"]["value"]
            if not 1 / FLAG_DRIFT <= ((then or 0) + FEW_FLAGS) / (now["value"] + FEW_FLAGS) <= FLAG_DRIFT:
                earlier.append(
                    f"{'very few' if then is None else percent(then)} at {span(found['horizon_years'])}"
                )
    if earlier:
        yield (
            f"On the earlier dates that have outcomes it flags {' and '.join(earlier)}, so the sensitivity "
            "and PPV at the threshold are not those to expect in use. Read those under Workload."
        )


def section(in_time: Json, horizons: list[Json]) -> Section:
    blocks: list[Block] = [
        "Held-out patients share the dates that the model learnt from, but it will be used on later ones, "
        "when records are longer and coding may have changed. These checks look at the end of the data. "
        f"A ratio from {AGREEMENT[0]} to {AGREEMENT[1]} counts as agreement.",
        _latest_period(in_time["latest_period"]),
    ]
    if in_time["last_day"]:
        blocks.append(_last_day(in_time))
    rows = [
        [span(found["horizon_years"]), *_year(each)]
        for found in horizons
        for each in found["by_calendar_year"]
    ]
    groups = {
        "": ["Horizon", "Screened in"],
        "Calibration": ["Diagnosed", "Predicted", "Observed / expected"],
        "AUC": ["This model", "Age and sex"],
        "Threshold": ["Patients flagged"],
    }
    caption = "By calendar year, as far as the data leaves room for each horizon."
    blocks.append(grouped_table(groups, without_repeats(rows, 1), caption))
    if change := in_time["incidence_change"]:
        blocks.append(
            f"At the same ages, diagnoses in the last two years came at {with_interval(change, two_places)} "
            "times the earlier rate."
        )
    return Section("In time", blocks)


def _latest_period(latest: Json) -> Block:
    if latest["not_evaluated"]:
        return f"The latest period could not be judged: {latest['not_evaluated']}."
    caption = "The latest half-year of index dates that leaves room for the horizon."
    if latest["refitted"]:
        caption += (
            " The model judged here is not the stored one: it is the same recipe, trained on the years "
            "before, and judged on all patients."
        )
    groups = {
        "": ["Horizon", "Screened from"],
        "Calibration": ["Observed / expected", "Slope"],
        "AUC": ["Model", "Age and sex"],
    }
    fit = (with_interval(latest[name], two_places) for name in ("observed_over_expected", "slope"))
    return grouped_table(
        groups, [[span(latest["horizon_years"]), latest["from"], *fit, *auc_cells(latest)]], caption
    )


def _last_day(in_time: Json) -> Table:
    rows = [
        [
            span(each["horizon_years"]),
            percent(each["mean_risk"]),
            with_interval(each["at_recent_rates"], percent),
            with_interval(each["ratio"], two_places),
            estimate_cell(in_time["flagged_on_last_day"].get(str(each["horizon_years"])), percent),
        ]
        for each in in_time["last_day"]
    ]
    caption = (
        "The last day's patients, whose outcomes are still to come: their mean risk, beside the share who "
        "would be diagnosed at the last 18 months' rates of diagnosis and death for their age and sex."
    )
    columns = ["Horizon", "Predicted", "At recent rates", "Recent / predicted", "Patients flagged"]
    return Table(columns, rows, caption)


def _year(found: Json) -> list[str]:
    if not (figures := found["figures"]):
        return [str(found["year"]), TOO_FEW]
    shares = (percent(figures[name], 2) for name in ("diagnosed", "predicted"))
    return [
        str(found["year"]),
        *shares,
        with_interval(figures["observed_over_expected"], two_places),
        *auc_cells(figures),
        percent(figures["flagged"] and figures["flagged"]["value"]),
    ]
