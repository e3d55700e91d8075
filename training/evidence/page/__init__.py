"""The report as a page. It is written from the report's JSON alone, so the two cannot disagree."""

from zcor.training.evidence.findings import Json
from zcor.training.evidence.page import (
    card,
    fairness,
    groups,
    kinds,
    performance,
    population,
    summary,
    timing,
)
from zcor.training.evidence.page.words import reference, target_name
from zcor.training.reports.document import render


def write_page(report: Json) -> str:
    sections = [summary.summary(report), card.model_card(report), population.patients(report)]
    if judged := [found for found in report["horizons"] if not found["not_evaluated"]]:
        sections.append(performance.discrimination(judged))
        if screened := [found for found in judged if found["design"] == "screening"]:
            sections += [
                performance.calibration(screened),
                performance.workload(screened),
                *([timing.section(report["in_time"], screened)] if report["in_time"] else []),
                groups.lead_time(screened[-1], report["paper_design"]),
            ]
        if report["other_kinds"]:
            sections.append(kinds.section(report["other_kinds"]))
        sections += [
            fairness.section(summary.fairness_tables(report)),
            groups.ages(judged),
            groups.subgroups(judged, report["settings"]["study"]["target"]),
            groups.drivers(report["drivers"]),
        ]
    sections.append(card.approval(report))
    subtitle = (
        f"Risk of {target_name(report)}, judged on {report['judged_on']}. Written on {report['written']}."
    )
    return render(f"Evidence for {reference(report)}", subtitle, sections, simulated=report["simulated"])
