"""The section on fairness: each group's figures, and what they come to."""

from collections.abc import Iterator, Mapping

from zcor.training.evidence.fairness import AGE
from zcor.training.evidence.page.words import (
    estimate_cell,
    grouped_table,
    points,
    two_places,
    with_interval,
)
from zcor.training.reports.document import Block, Bullets, Section, Table
from zcor.training.reports.numbers import MISSING, Json, count, percent

Groupings = Mapping[str, list[Json]]
"""From `by_group`, as plain JSON."""

INTRODUCTION = (
    "Each group at the stored threshold. A group has a gap if, against everyone else of the same age, the "
    "flag finds fewer of its cases or its probabilities are off, by enough to matter and by more than chance "
    "would give among this many comparisons. The share flagged, PPV and AUC differ between groups of "
    "different risk even under a perfect model, so they decide nothing. Finding no gap does not prove that "
    "there is none: the interval of the difference shows how large one could be. A group whose diagnoses go "
    "unrecorded looks healthier than it is, and these figures cannot show that."
)
VERDICTS = {"gap": "Gap", "age": "Goes with age", "no_gap": "No gap found", "too_few": "Too few to tell"}
GROUPS_NAMED = 5


def section(tables: Mapping[str, Groupings]) -> Section:
    """`tables` is keyed by a phrase such as `within 1 year`."""
    blocks: list[Block] = [INTRODUCTION, Bullets(list(sentences(tables)))]
    blocks += [
        table(name, groups, when) for when, groupings in tables.items() for name, groups in groupings.items()
    ]
    return Section("Fairness", blocks)


def sentences(tables: Mapping[str, Groupings]) -> Iterator[str]:
    """Each gap, and a line for each grouping that has none."""
    for name in next(iter(tables.values()), {}):
        found = [(when, group) for when, groupings in tables.items() for group in groupings[name]]
        for when, group in found:
            for gap in group["gaps"]:
                yield f"Gap for {name} {group['group']}, {when}: {_fault(group, gap, name)}."
        verdicts = {group["verdict"] for _, group in found}
        if verdicts <= {"too_few"}:
            yield f"By {name}, sensitivity could not be compared: too few cases occurred or were flagged."
        elif "gap" not in verdicts:
            yield f"By {name}, no gap was found{_by_age(name, found)}.{_untested(found)}"


def _fault(group: Json, gap: str, name: str) -> str:
    others = "in the others" if name == AGE else "in others of the same age"
    if gap == "sensitivity":
        if not (found := group["against_others"]["sensitivity"]):
            return f"the flag finds fewer of its cases than {others}"
        own, theirs = (percent(found[side], 0) for side in ("group", "others"))
        return f"the flag finds {own} of its cases, against {theirs} {others}"
    fault = f"its probabilities are {gap.replace('_', ' ')}"
    if not (fit := group["against_others"]["observed_over_expected"]):
        return fault
    own, theirs = (two_places(fit[side]) for side in ("group", "others"))
    return f"{fault} (observed / expected {own}, against {theirs} {others})"


def _by_age(name: str, found: list[tuple[str, Json]]) -> str:
    if not (groups := _names([group for _, group in found if group["verdict"] == "age"])):
        return ""
    if name == AGE:
        return f" in calibration, but the flag finds fewer cases at ages {groups}"
    return f" at the same ages, though the flag finds fewer cases overall in {groups}"


def _untested(found: list[tuple[str, Json]]) -> str:
    tested = {group["group"] for _, group in found if group["verdict"] != "too_few"}
    groups = _names([group for _, group in found if group["group"] not in tested])
    return groups and f" Too few to tell: {groups}."


def _names(groups: list[Json]) -> str:
    names = list(dict.fromkeys(group["group"] for group in groups))
    rest = f" and {len(names) - GROUPS_NAMED} more" if len(names) > GROUPS_NAMED else ""
    return ", ".join(names[:GROUPS_NAMED]) + rest


def table(name: str, groups: list[Json], when: str) -> Table:
    columns = {
        "": [name],
        "Who": ["Patients", "Cases", "Age"],
        "At the threshold, in percent": ["Flagged", "Sensitivity", "PPV"],
        "Calibration": ["Obs. / exp."],
        "AUC": ["Model", *["Age, sex"] * any("age_sex_auc" in group for group in groups)],
        "Against the others": ["Sensitivity", "Verdict"],
    }
    caption = (
        f"By {name}, for diagnosis {when}. Counts are rounded up to tens, and age is the median. The "
        f"difference in sensitivity is in points{'' if name == AGE else ', at the same ages'}. A dash is a "
        "figure that would rest on too few patients."
    )
    return grouped_table(columns, list(map(_row, groups)), caption)


def _row(group: Json) -> list[str]:
    found = group["against_others"]["sensitivity"]
    return [
        group["group"],
        count(group["patients_rounded_up"]),
        count(group["cases_rounded_up"]) if group["cases_rounded_up"] else MISSING,
        str(group["median_age"]),
        *(estimate_cell(group[name], points) for name in ("flagged", "sensitivity", "ppv")),
        *(estimate_cell(group[name], two_places) for name in ("observed_over_expected", "auc")),
        *(two_places(each and each["value"]) for key, each in group.items() if key == "age_sex_auc"),
        with_interval(found["difference"], lambda gap: f"{100 * (gap or 0):+z.0f}") if found else MISSING,
        VERDICTS[group["verdict"]],
    ]
