"""The sections that take the patients apart: by time to diagnosis, age, subgroup and history."""

from functools import partial

from matplotlib.axes import Axes

from zcor.training.evidence.findings import SPECIFICITIES, Json
from zcor.training.evidence.page import plots
from zcor.training.evidence.page.words import (
    SEX_NAMES,
    TOO_FEW,
    auc_cells,
    grouped_table,
    not_evaluated,
    points,
    span,
    two_places,
    within,
    without_repeats,
)
from zcor.training.reports.charts import chart
from zcor.training.reports.document import Block, Figure, Heading, Section, Table
from zcor.training.reports.numbers import count, percent

RISK_NAMES = {"all": "All", "high": "High", "low": "Low"}
CATEGORIES_SHOWN = 20


def lead_time(longest: Json, paper_design: list[Json]) -> Section:
    blocks: list[Block] = []
    years = {str(each["year"]): each["by_sex"] for each in longest["by_year_of_diagnosis"]}
    sexes = list(years["1"])
    if len(years) > 1:

        def draw(*panels: Axes) -> None:
            for panel, sex in zip(panels, sexes, strict=True):
                figures = {year: by_sex[sex] for year, by_sex in years.items()}
                plots.aucs(panel, SEX_NAMES[sex], "Year of diagnosis after screening", figures)

        caption = (
            f"The score for diagnosis {within(longest)}: the cases of each year against those not diagnosed "
            "in that time. Bars are 95% intervals, and a year with too few cases is a gap."
        )
        alt = "The AUC of the model and of age and sex, by the years from screening to diagnosis."
        blocks.append(chart(draw, columns=len(sexes), alt=alt, caption=caption))
    blocks.append(
        "The paper screens each case at a fixed time before the diagnosis, against controls who never get "
        "it. Use the next table to compare with its AUCs. That design picks the date by looking at the "
        "outcome, so it does not show what a clinic would see, and gives no probability."
    )
    return Section("Years to diagnosis", [*blocks, _paper_table(paper_design, sexes)])


def _paper_table(horizons: list[Json], sexes: list[str]) -> Table:
    def row(found: Json) -> list[str]:
        if found["not_evaluated"]:
            return not_evaluated(found)
        return [
            span(found["horizon_years"]),
            *(cell for sex in sexes for cell in auc_cells(found["by_sex"][sex])),
        ]

    groups = {"": ["Before diagnosis"], **{SEX_NAMES[sex]: ["This model", "Age and sex"] for sex in sexes}}
    return grouped_table(groups, list(map(row, horizons)), "AUC in the paper's design.")


def ages(horizons: list[Json]) -> Section:
    introduction = (
        "Within a five-year band age says little, so the AUC there shows what the record adds. Where one "
        "threshold serves all ages, most flags can fall on the oldest. A gap or a dash is a figure that "
        "would rest on too few patients."
    )
    return Section("Age", [introduction, *map(_age_figure, horizons)])


def _age_figure(found: Json) -> Figure:
    bands = found["age_bands"]

    def draw(first: Axes, second: Axes) -> None:
        plots.aucs(
            first, "AUC within each band", "Age at screening", {b["ages"]: b["figures"] for b in bands}
        )
        plots.flagged_by_age(second, bands, found["design"] == "screening")

    shares = "; ".join(
        f"{band['ages']} {percent(band['flagged'])}" for band in bands if band["flagged"] is not None
    )
    alt = f"AUC and share flagged by age band, for diagnosis {within(found)}. Flagged: {shares}."
    return chart(draw, columns=2, height=3, alt=alt, caption=f"Diagnosis {within(found)}, by age.")


def subgroups(horizons: list[Json], target: Json) -> Section:
    known = " or ".join(", ".join(each["name"] for each in target["comorbidities"]).rsplit(", ", 1))
    high_risk = f"High risk means that {known} was on record at screening. " if known else ""
    introduction = (
        f"{high_risk}As in the paper, each row sets its own threshold to reach the specificity. Cases are "
        "sampled patients, rounded up to tens. A dash is a figure that would rest on too few patients."
    )
    return Section("Subgroups", [introduction, *map(_subgroup_table, horizons)])


def _subgroup_table(found: Json) -> Table:
    rows = [
        [
            f"{group['min_age']}+",
            RISK_NAMES[group["known_risk"]],
            SEX_NAMES[group["sex"]],
            *_cells(group["figures"]),
        ]
        for group in found["subgroups"]
    ]
    groups = {
        "": ["Age", "Risk", "Sex", "Cases"],
        "AUC": ["This model", "Age, sex"],
        **{f"At {each}% specificity": ["Sens.", "PPV", "NPV", "Acc."] for each in SPECIFICITIES},
        "Highest PPV": ["PPV", "NPV"],
    }
    caption = (
        f"Diagnosis {within(found)}. Sensitivity, positive and negative predictive value and accuracy are in "
        "percent."
    )
    if found["design"] == "paper":
        caption += " The last three hold for this design's share of cases, not a clinic's."
    return grouped_table(groups, without_repeats(rows, 2), caption)


def _cells(figures: Json | None) -> list[str]:
    if figures is None:
        return [TOO_FEW]

    def cells(point: Json | None, *names: str) -> list[str]:
        return [points(point[name] if point else None) for name in names]

    fixed = figures["at_specificity"].values()
    return [
        count(figures["cases_rounded_up"]),
        *auc_cells(figures),
        *(cell for point in fixed for cell in cells(point, "sensitivity", "ppv", "npv", "accuracy")),
        *cells(figures["at_maximum_ppv"], "ppv", "npv"),
    ]


def drivers(found: Json) -> Section:
    blocks: list[Block] = [
        f"What moves the score for diagnosis {within(found)}. These are associations in the records. They "
        "are not causes, and treating a condition need not change the risk.",
        Heading("Importance by category"),
        _importance({sex: each[:CATEGORIES_SHOWN] for sex, each in found["importance"].items() if each}),
        Heading("Comorbidity spectra"),
    ]
    for sex, codes in found["spectra"].items():
        blocks.append(_spectrum(sex, codes))
    if not found["spectra"]:
        blocks.append("There are too few cases of either sex for a spectrum.")
    return Section("Drivers", blocks)


def _importance(by_sex: dict[str, list[Json]]) -> Block:
    if not by_sex:
        return "There are too few patients to rank the categories."

    def draw(*panels: Axes) -> None:
        widest = max(categories[0]["change"] for categories in by_sex.values()) or 1
        for panel, (sex, categories) in zip(panels, by_sex.items(), strict=True):
            plots.importance(panel, sex, categories, widest)

    leaders = "; ".join(f"{SEX_NAMES[sex]}: {categories[0]['title']}" for sex, categories in by_sex.items())
    return chart(
        draw,
        columns=len(by_sex),
        height=_height(max(map(len, by_sex.values()))),
        alt=f"Diagnosis categories by importance. The first for {leaders}.",
        caption="How far the score moves, up or down, when a category's codes are taken out of the record, "
        "as a share of the mean score. A category ranks high by being common, strong, or both.",
    )


def _spectrum(sex: str, codes: list[Json]) -> Block:
    who = SEX_NAMES[sex].lower()
    if not codes:
        return f"Among {who}, no code stands out in enough correctly flagged patients to be shown."
    first = f"{codes[0]['description']}, {two_places(codes[0]['log_odds_ratio']['value'])}"
    return chart(
        partial(plots.spectrum, sex=sex, codes=codes),
        height=_height(len(codes)),
        alt=f"Codes by log odds ratio among {who}. The strongest is {first}.",
        caption=f"Codes that are commoner in the histories of correctly flagged {who} than of correctly "
        "cleared ones, at a false discovery rate of 5%, with 95% intervals. ICD-10 codes are counted with "
        "their ICD-9 equivalents. The ratios are not adjusted for age.",
    )


def _height(rows: int) -> float:
    return 0.8 + 0.18 * rows
