"""The section on the patients: who they were, who was left out, and what was assumed."""

from collections.abc import Iterator

from matplotlib.axes import Axes

from zcor.training.evidence.page import plots
from zcor.training.evidence.page.words import grouped_table, span, without_repeats
from zcor.training.evidence.sample import RESAMPLES
from zcor.training.reports.charts import chart
from zcor.training.reports.document import Block, Bullets, Figure, Heading, Section, Table
from zcor.training.reports.numbers import Json, count, percent

CENSORING = "Within a five-year age band, leaving the data is assumed to be unrelated to risk."
DESIGNS = {
    "screening": "The screening design. Index dates fall twice a year, chosen without looking ahead. A case "
    "gets a first target diagnosis within the horizon of one of them; death or an excluded diagnosis "
    "before it makes a non-case.",
    "paper": "The paper's design. A case's index date is set back from the diagnosis by the horizon and a "
    "day, and controls are matched in calendar time and prior observation.",
}
MEASURES = {
    "age": "Age",
    "years_of_record": "Years of record before",
    "diagnoses_on_record": "Diagnoses on record",
    "years_followed": "Years of follow-up after",
}
ENDINGS = {
    "diagnosed": "Diagnosed",
    "competing": "Died, or had an excluded diagnosis",
    "followed": "Followed throughout, without either",
    "lost": "Lost to follow-up",
}
GROUPS_SHOWN = 12


def patients(report: Json) -> Section:
    blocks: list[Block] = []
    if report["population"]:
        blocks.append(_description(report["population"]))
    if report["onsets"]:
        blocks.append(_onsets(report["onsets"], report["settings"]["study"]["sexes"]))
    blocks += [
        Heading("Who was left out"),
        "These CONSORT tables count every patient. A large cohort is then sampled, and each index date is "
        "weighted for that sampling and for loss to follow-up. Every figure of the model uses the weights. "
        f"Intervals come from {RESAMPLES} bootstrap resamples of patients, with the model held fixed.",
    ]
    for design, caption in DESIGNS.items():
        if flows := [flow for flow in report["consort"] if flow["design"] == design]:
            blocks.append(_flow_table(flows, caption))
    blocks += [Heading("What was assumed"), Bullets([CENSORING, *report["assumptions"]])]
    return Section("Patients", blocks)


def _description(parts: list[Json]) -> Table:
    caption = (
        "The patients at each index date, that is, each time that one is screened: twice a year. Follow-up "
        "ends at a diagnosis, death or the end of the record. Outcomes are of the index dates that leave "
        "room for the horizon."
    )
    columns = ["", "", *(part["part"].capitalize() for part in parts)]
    return Table(columns, without_repeats(list(_rows(parts)), 1), caption, labels=2)


def _rows(parts: list[Json]) -> Iterator[list[str]]:
    yield ["Index dates", "", *(count(part["index_dates_rounded_up"]) for part in parts)]
    for sex in ("women", "men"):
        yield ["Sex", sex.capitalize(), *(percent(part[sex]) for part in parts)]
    for key, name in MEASURES.items():
        yield ["Median (quartiles)", name, *("{1:g} ({0:g}–{2:g})".format(*part[key]) for part in parts)]
    for name, groups in parts[-1]["groups"].items():
        largest = sorted(groups, key=groups.get, reverse=True)[:GROUPS_SHOWN]
        title = f"By {name}" + f", the {GROUPS_SHOWN} largest" * (len(groups) > GROUPS_SHOWN)
        for group in (each for each in groups if each in largest):
            yield [title, group, *(percent(part["groups"].get(name, {}).get(group), 0) for part in parts)]
    for years in parts[-1]["endings"]:
        for key, name in ENDINGS.items():
            yield [
                f"Within {span(int(years))}",
                name,
                *(percent(part["endings"][years][key]) for part in parts),
            ]


def _onsets(bands: list[Json], sexes: list[str]) -> Figure:
    def draw(*panels: Axes) -> None:
        titles = {
            "years_at_risk": ("Time in view", "Years at risk"),
            "diagnoses_rounded_up": ("Age at diagnosis", "First diagnoses"),
            "per_1000_years": ("Incidence", "Diagnoses per 1,000 years at risk"),
        }
        for panel, (key, (title, label)) in zip(panels, titles.items(), strict=True):
            plots.by_age_and_sex(panel, bands, sexes, key)
            panel.set(title=title, ylabel=label)

    return chart(
        draw,
        columns=3,
        alt="Years at risk, first diagnoses and their rate, by five-year age band and sex.",
        caption="All eligible patients, by age and sex. Counts are rounded up to tens, and a band with too "
        "few patients is a gap.",
    )


def _flow_table(flows: list[Json], caption: str) -> Table:
    rules = [rule for rule in flows[0]["removed"] if any(flow["removed"][rule] != 0 for flow in flows)]
    rows = [
        ["Patients", *(count(flow["patients"]) for flow in flows)],
        *([f"− {rule}", *(count(flow["removed"][rule]) for flow in flows)] for rule in rules),
        ["Cases", *(count(flow["cases"]) for flow in flows)],
        ["Non-cases", *(count(flow["non_cases"]) for flow in flows)],
    ]
    groups = {"": ["Horizon"]}
    for flow in flows:
        groups.setdefault(flow["part"].capitalize(), []).append(span(flow["horizon_years"]))
    return grouped_table(groups, rows, caption)
