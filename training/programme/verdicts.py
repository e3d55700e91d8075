"""The report's verdicts as sentences, for its first section and for the terminal."""

from collections.abc import Iterator

from zcor.models.records.histories import DAYS_PER_YEAR
from zcor.models.risk.study import horizon_days
from zcor.training.evidence.page import fairness
from zcor.training.evidence.page.words import span, two_places, with_interval
from zcor.training.programme.alarm import MOST_MISSING, WORST_FIRST
from zcor.training.reports.numbers import Json

FINDINGS_NAMED = 8
SHIFTED = 0.25
"""The usual mark of a large shift in the population stability index."""

_FAULTS = {
    "too_high": "there were fewer diagnoses than the chances foretold",
    "too_low": "there were more diagnoses than the chances foretold",
    "no_ranking": "the scores hardly tell who will be diagnosed",
}


def sentences(report: Json) -> Iterator[str]:
    for model in report["models"]:
        yield f"{model['name']}: {model['verdict']}."
        yield from about(model, report)


def about(model: Json, report: Json) -> Iterator[str]:
    yield from model["remarks"]
    if model["many_missing"]:
        yield f"Over {MOST_MISSING:.0%} of the scored patients have no usable record in the outcomes."
    if not model["horizons"]:
        yield f"No score has any follow-up in outcomes that end on {report['last_date']}."
    for found in model["horizons"]:
        yield _overall(found)
        yield from _findings(found)
    tables = {
        f"within {duration(found['window_days'])}": {name: _groups(found, name) for name in report["by"]}
        for found in model["horizons"]
        if found["cells"]
    }
    yield from fairness.sentences(tables)
    if shifted := [each["period"] for each in model["scores"] if (each["against_first"] or 0) > SHIFTED]:
        yield f"The chances have shifted since the first period, in {', '.join(shifted)}."


def duration(days: int) -> str:
    months = round(12 * days / DAYS_PER_YEAR)
    if days < 60:
        return f"{days} day{'s' * (days != 1)}"
    return f"{months} months" if months % 12 or months == 12 else span(months // 12)


def _overall(found: Json) -> str:
    years, followed = found["horizon_years"], duration(found["window_days"])
    horizon = f"The {years}-year horizon"
    if not found["cells"]:
        return f"{horizon}: too early, after {followed} of follow-up."
    cell = found["cells"][0]
    so_far = f", on its first {followed}" * (found["window_days"] < horizon_days(years) - 15)
    figures = [
        f"{title} {with_interval(cell[name], two_places)}"
        for name, title in (("observed_over_expected", "Observed over expected is"), ("auc", "the AUC is"))
        if cell[name]
    ]
    return f"{horizon}{so_far}: {found['verdict']}. {', and '.join(figures) or 'There are few diagnoses'}."


def _findings(found: Json) -> Iterator[str]:
    listed = [(each, cell) for cell in found["cells"] for each in cell["findings"]]
    listed.sort(key=lambda pair: WORST_FIRST.index(pair[0]["verdict"]))
    for finding, cell in listed[:FINDINGS_NAMED]:
        where = {
            "overall": "overall",
            "year": f"in the year {cell['name'].lower()}",
            "period": f"for the scores of {cell['name']}",
            "version": f"for {cell['name']}",
            "group": f"for {cell['grouping']} {cell['name']}",
        }[cell["kind"]]
        name, title = (
            ("auc", "AUC") if finding["fault"] == "no_ranking" else ("observed_over_expected", "ratio")
        )
        figure = f", {title} {with_interval(cell[name], two_places)}" if cell[name] else ""
        yield f"{finding['verdict'].capitalize()} {where}: {_FAULTS[finding['fault']]}{figure}."
    if len(listed) > FINDINGS_NAMED:
        yield f"The tables mark {len(listed) - FINDINGS_NAMED} more."


def _groups(found: Json, grouping: str) -> list[Json]:
    return [
        {"group": cell["name"], **cell["fairness"]} for cell in found["cells"] if cell["grouping"] == grouping
    ]
