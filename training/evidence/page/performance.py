"""The sections on all judged patients together: discrimination, calibration, net benefit and workload."""

from matplotlib.axes import Axes

from zcor.training.evidence.findings import Json
from zcor.training.evidence.page import plots
from zcor.training.evidence.page.words import (
    PREDICTORS,
    TOO_FEW,
    estimate_cell,
    grouped_table,
    points,
    signed,
    span,
    two_places,
    with_interval,
    within,
    without_repeats,
)
from zcor.training.reports.charts import chart
from zcor.training.reports.document import Figure, Section, Table
from zcor.training.reports.numbers import decimal, percent

SMALLEST_P = 0.0001


def discrimination(horizons: list[Json]) -> Section:
    rows = [
        [
            span(found["horizon_years"]),
            PREDICTORS[name],
            with_interval(result["auc"]),
            with_interval(result["model_ahead_by"], signed) if result["model_ahead_by"] else "",
            with_interval(result["average_precision"]),
            f"< {SMALLEST_P}"
            if result["mann_whitney_p"] < SMALLEST_P
            else decimal(result["mann_whitney_p"], 4),
        ]
        for found in horizons
        for name, result in found["discrimination"].items()
    ]
    table = Table(
        ["Horizon", "Predictor", "AUC", "This model leads by", "Average precision", "Mann-Whitney p"],
        without_repeats(rows, 1),
        "All predictors on the same index dates. The lead's interval is paired; p tests an AUC against 0.5.",
        labels=2,
    )
    introduction = (
        "The AUC is the chance that a case scores above a non-case. Age alone foretells much disease, so "
        "the figure to look at is the lead over the baselines. Both code baselines also know age and sex, "
        "and read the whole history."
    )
    return Section("Discrimination", [introduction, table, *map(_curves, horizons)])


def _curves(found: Json) -> Figure:
    def draw(first: Axes, second: Axes, third: Axes) -> None:
        plots.roc(first, found)
        plots.precision_recall(second, found)
        plots.roc_by_sex(third, found)

    aucs = (
        f"{PREDICTORS[name]} {decimal(each['auc']['value'])}"
        for name, each in found["discrimination"].items()
    )
    return chart(
        draw,
        columns=3,
        height=3.5,
        alt=f"ROC and precision-recall curves for diagnosis {within(found)}. AUC: {'; '.join(aucs)}.",
        caption=f"Diagnosis {within(found)}. Shading is the model's 95% band. Each step of a curve pools at "
        "least 11 cases and 11 non-cases, so with few cases it is coarse.",
    )


def calibration(horizons: list[Json]) -> Section:
    rows = [
        [
            span(found["horizon_years"]),
            percent(found["incidence"], 2),
            *(
                with_interval(found["calibration"][name], two_places)
                for name in ("observed_over_expected", "slope", "intercept")
            ),
            with_interval(found["calibration"]["brier"], lambda value: decimal(value, 4)),
            decimal(found["brier_age_sex"], 4),
        ]
        for found in horizons
    ]
    table = Table(
        ["Horizon", "Diagnosed", "Observed / expected", "Slope", "Intercept", "Brier", "Brier, age and sex"],
        rows,
        "Ideally observed / expected and the slope are 1, the intercept is 0, and the Brier score is low.",
    )
    introduction = (
        "A probability is calibrated if it comes true as often as it says. Net benefit asks whether acting "
        "on it does good: to act at 5% is to accept 19 false alarms for one case, and the curve shows the "
        "cases found after paying for false alarms at that rate. At the probability where you would act, "
        "prefer the highest line."
    )
    return Section("Calibration", [introduction, table, *map(_benefit, horizons)])


def _benefit(found: Json) -> Figure:
    def draw(first: Axes, second: Axes) -> None:
        plots.calibration(first, found)
        plots.net_benefit(second, found)

    slope = two_places(found["calibration"]["slope"]["value"])
    return chart(
        draw,
        columns=2,
        height=3.5,
        alt=f"Observed against predicted risk {within(found)}, with slope {slope}, and decision curves.",
        caption=f"Diagnosis {within(found)}. Left: groups of rising risk, with 95% intervals, on logarithmic "
        "axes. They should lie on the diagonal. Right: flagging nobody has a net benefit of zero.",
    )


def workload(horizons: list[Json]) -> Section:
    groups = {
        "": ["Horizon", "Contact the top"],
        "Of 10,000 screened": ["Contacted", "Cases found", "Cases missed"],
        "In percent": ["Sensitivity", "PPV", "Age and sex"],
    }
    rows = [
        [span(found["horizon_years"]), percent(each["top"], 0), *_contacts(each, found["incidence"])]
        for found in horizons
        for each in found["workload"]
    ]
    introduction = (
        "What a clinic finds if it contacts the patients with the highest scores, whatever the stored "
        "threshold. A case found is one who is diagnosed within the horizon, and need not be ill yet."
    )
    caption = "The last column is the sensitivity of as many contacts, chosen by age and sex alone."
    return Section("Workload", [introduction, grouped_table(groups, without_repeats(rows, 1), caption)])


def _contacts(top: Json, incidence: float) -> list[str]:
    if not (at := top["figures"]):
        return [TOO_FEW]
    found = incidence * at["sensitivity"]["value"]
    return [
        *(decimal(10_000 * share, 0) for share in (at["flagged"]["value"], found, incidence - found)),
        *(estimate_cell(each, points) for each in (at["sensitivity"], at["ppv"], top["age_sex_sensitivity"])),
    ]
