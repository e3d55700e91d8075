"""The names and phrases that the sections share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from zcor.training.evidence.baselines import BASELINES
from zcor.training.evidence.findings import BOTH_SEXES, Json
from zcor.training.evidence.predictions import MODEL
from zcor.training.reports.document import Table
from zcor.training.reports.numbers import MISSING, decimal, percent

PREDICTORS = {MODEL: "This model", **BASELINES}
SEX_NAMES = {BOTH_SEXES: "Both", "F": "Women", "M": "Men"}
TOO_FEW = "too few cases"


def target_name(report: Json) -> str:
    name: str = report["settings"]["study"]["target"]["description"]
    return name


def reference(report: Json) -> str:
    return f"{report['name']}@{report['version']}"


def not_evaluated(found: Json) -> list[str]:
    """The table row of a horizon without figures."""
    return [span(found["horizon_years"]), f"Not evaluated: {found['not_evaluated']}."]


def period(data: Mapping[str, Any]) -> str:
    return f"screened from {data['first_date'][:7]} and followed to {data['last_date']}"


def span(years: int) -> str:
    return "1 year" if years == 1 else f"{years} years"


def within(found: Json) -> str:
    """`within 5 years`"""
    return f"within {span(years)}" if (years := found["horizon_years"]) else "at horizon 0"


def signed(value: float | None) -> str:
    return decimal(value) if value is None else f"{value:+z.3f}"


def interval(estimate: Json, write: Callable[[float | None], str] = decimal) -> str:
    low, high = write(estimate["low"]), write(estimate["high"])
    return f"{low} to {high}" if low[0] in "+-" else f"{low}–{high}"


def with_interval(estimate: Json, write: Callable[[float | None], str] = decimal) -> str:
    value = write(estimate["value"])
    return value if estimate["value"] is None else f"{value} ({interval(estimate, write)})"


def estimate_cell(estimate: Json | None, write: Callable[[float | None], str] = decimal) -> str:
    return with_interval(estimate, write) if estimate else MISSING


def points(share: float | None) -> str:
    """A percentage without its sign, for a column whose title has it."""
    return percent(share).rstrip("%")


def two_places(value: float | None) -> str:
    return decimal(value, 2)


def auc_cells(figures: Json | None) -> list[str]:
    """The model's AUC and that of age and sex."""
    if figures is None:
        return [TOO_FEW, ""]
    return [with_interval(figures["auc"]), decimal(figures["age_sex_auc"]["value"])]


def grouped_table(groups: Mapping[str, Sequence[str]], rows: list[list[str]], caption: str) -> Table:
    """The columns come in titled groups, of which the first names the rows."""
    columns = [name for names in groups.values() for name in names]
    spans = [(title, len(names)) for title, names in groups.items()]
    return Table(columns, rows, caption, labels=spans[0][1], groups=spans)


def without_repeats(rows: list[list[str]], labels: int) -> list[list[str]]:
    """Blank the leading labels that repeat those of the row above."""
    return [
        [
            "" if place < labels and row[: place + 1] == above[: place + 1] else cell
            for place, cell in enumerate(row)
        ]
        for above, row in zip([[], *rows], rows, strict=False)
    ]
