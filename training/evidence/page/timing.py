"""The section on time: the latest period, the last day, and each calendar year."""

from collections.abc import Iterator

from zcor.training.evidence.fairness import AGREEMENT
from zcor.training.evidence.findings import Json
from zcor.training.evidence.page.words import (
    TOO_FEW,
    auc_cells,
    span,
    two_places,
    with_interval,
    within,
    without_repeats,
)
from zcor.training.reports.document import Block, Bullets, Section, Table
from zcor.training.reports.numbers import percent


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
        fit = (
            "a fit that had not seen it" if latest["unseen"] else "this model, which learnt from those dates"
        )
        fault = f", so its probabilities were too {'high' if ratio['value'] < 1 else 'low'}" * differs(ratio)
        yield (
            f"In the latest period, from {latest['from']}, observed / expected {within(latest)} was "
            f"{with_interval(ratio, two_places)} for {fit}{fault}."
        )
    if last_day := in_time["last_day"]:
        risks = " and ".join(f"{percent(each['mean_risk'])} {within(each)}" for each in last_day)
        recent = " and ".join(percent(each["at_recent_rates"]["value"]) for each in last_day)
        yield f"On the data's last day the mean risk is {risks}. The recent incidence would give {recent}."


def section(in_time: Json, horizons: list[Json]) -> Section:
    blocks: list[Block] = [
        "Held-out patients share the dates that the model learnt from, but it will be used on later ones, "
        "when records are longer and coding may have changed. These checks look at the end of the data.",
        Bullets(list(sentences(in_time))),
    ]
    if not (latest := in_time["latest_period"])["not_evaluated"]:
        fit = (with_interval(latest[name], two_places) for name in ("observed_over_expected", "slope"))
        blocks.append(
            Table(
                ["Screened from", "Horizon", "AUC", "Age and sex", "Observed / expected", "Slope"],
                [[latest["from"], span(latest["horizon_years"]), *auc_cells(latest), *fit]],
                "The latest half-year of index dates that leaves room for the horizon.",
                labels=2,
            )
        )
    if in_time["last_day"]:
        rows = [
            [
                span(each["horizon_years"]),
                percent(each["mean_risk"], 2),
                with_interval(each["at_recent_rates"], lambda share: percent(share, 2)),
                with_interval(each["ratio"], two_places),
            ]
            for each in in_time["last_day"]
        ]
        caption = (
            "The last day's patients: their mean risk, and the share who would be diagnosed at the last "
            "18 months' rates of diagnosis and death for their age and sex."
        )
        blocks.append(Table(["Horizon", "Mean risk", "At recent rates", "Recent / mean"], rows, caption))
    rows = [
        [span(found["horizon_years"]), *_year(each)]
        for found in horizons
        for each in found["by_calendar_year"]
    ]
    columns = [
        "Horizon",
        "Screened in",
        "Diagnosed",
        "Predicted",
        "Observed / expected",
        "AUC",
        "Age and sex",
    ]
    return Section(
        "In time", [*blocks, Table(columns, without_repeats(rows, 1), "By calendar year.", labels=2)]
    )


def _year(found: Json) -> list[str]:
    if not (figures := found["figures"]):
        return [str(found["year"]), TOO_FEW]
    shares = (percent(figures[name], 2) for name in ("diagnosed", "predicted"))
    return [
        str(found["year"]),
        *shares,
        with_interval(figures["observed_over_expected"], two_places),
        *auc_cells(figures),
    ]
