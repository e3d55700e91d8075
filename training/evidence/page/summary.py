"""The report's first screen: the main figures, and what they come to in plain words."""

from collections.abc import Iterator

from zcor.models.store.promotions import CHANCE_AUC
from zcor.training.evidence.findings import Json
from zcor.training.evidence.page import fairness, timing
from zcor.training.evidence.page.words import (
    PREDICTORS,
    estimate_cell,
    grouped_table,
    interval,
    not_evaluated,
    points,
    signed,
    span,
    two_places,
    with_interval,
    within,
)
from zcor.training.evidence.predictions import MODEL
from zcor.training.reports.document import Block, Bullets, Notice, Section, Tile, Tiles
from zcor.training.reports.numbers import MISSING, decimal, percent

TOLERANCE = 0.1
"""How far from 1 the calibration slope and observed over expected may lie."""
WIDEST_INTERVAL = 0.6
FAULTS = {"observed_over_expected": ("too high", "too low"), "slope": ("too extreme", "too close together")}
"""What is wrong with the probabilities when the figure is below 1, and when it is above."""


def summary(report: Json) -> Section:
    judged = [found for found in report["horizons"] if not found["not_evaluated"]]
    blocks: list[Block] = [*map(Notice, cautions(report))]
    if judged:
        blocks.append(Tiles(list(_tiles(min(judged, key=lambda found: found["horizon_years"] == 0)))))
        blocks.append(Bullets(verdicts(report)))
    else:
        blocks.append(Notice("These patients are too few to judge the model at any horizon."))
    groups = {
        "": ["Horizon"],
        "AUC": ["This model", "Age, sex", "Best baseline"],
        "Calibration": ["Obs. / exp.", "Slope"],
        "At the stored threshold, in percent": ["Patients flagged", "Sensitivity", "PPV"],
    }
    rows = list(map(_row, report["horizons"]))
    blocks.append(grouped_table(groups, rows, "The main figures. Throughout, brackets give 95% intervals."))
    return Section("Summary", blocks)


def cautions(report: Json) -> list[str]:
    return [*report["cautions"], *report["assumptions"]]


def verdicts(report: Json) -> list[str]:
    in_time = report["in_time"]
    return [
        *(verdict(found, in_time) for found in report["horizons"]),
        *timing.sentences(in_time),
        *timing.flag_sentences(in_time, report["horizons"]),
        *fairness.sentences(fairness_tables(report)),
    ]


def fairness_tables(report: Json) -> dict[str, fairness.Groupings]:
    return {within(found): found["fairness"] for found in report["horizons"] if not found["not_evaluated"]}


def verdict(found: Json, in_time: Json | None) -> str:
    if found["not_evaluated"]:
        return f"{within(found).capitalize()}, it is not evaluated: {found['not_evaluated']}."
    if (auc := found["discrimination"][MODEL]["auc"])["low"] <= CHANCE_AUC:
        return (
            f"{within(found).capitalize()}, it is not clearly better than chance: AUC {with_interval(auc)}."
        )
    rivals = dict.fromkeys(["age_sex", _best_baseline(found)])
    ranks = ", and ".join(_against(found, rival) for rival in rivals)
    return f"{within(found).capitalize()}, it ranks patients {ranks}. {_calibrated(found, in_time)}"


def _tiles(found: Json) -> Iterator[Tile]:
    ours, simple = (decimal(found["discrimination"][name]["auc"]["value"]) for name in (MODEL, "age_sex"))
    yield Tile(f"AUC {within(found)}", ours, f"Age and sex alone: {simple}")
    if at := found["at_threshold_intervals"]:
        flagged, found_early = percent(at["flagged"]["value"]), at["sensitivity"]
        detail = f"{interval(found_early, percent)}, by flagging {flagged} of patients"
        yield Tile("Sensitivity: cases found", percent(found_early["value"]), detail)
    if found["design"] == "screening":
        if at and at["ppv"]:
            detail = f"{interval(at['ppv'], percent)}; by chance, {percent(found['incidence'])}"
            yield Tile("PPV: flags that prove right", percent(at["ppv"]["value"]), detail)
        ratio = found["calibration"]["observed_over_expected"]
        yield Tile(
            "Observed / expected", two_places(ratio["value"]), f"{interval(ratio, two_places)}; 1 is ideal"
        )


def _row(found: Json) -> list[str]:
    if found["not_evaluated"]:
        return not_evaluated(found)
    results, fit, at = (
        found["discrimination"],
        found.get("calibration"),
        found["at_threshold_intervals"] or {},
    )
    return [
        span(found["horizon_years"]),
        with_interval(results[MODEL]["auc"]),
        *(decimal(results[name]["auc"]["value"]) for name in ("age_sex", _best_baseline(found))),
        *(with_interval(fit[name], two_places) if fit else MISSING for name in FAULTS),
        points(found["flagged"] and found["flagged"]["value"]),
        *(estimate_cell(at.get(name), points) for name in ("sensitivity", "ppv")),
    ]


def _best_baseline(found: Json) -> str:
    results: Json = found["discrimination"]
    return max((name for name in results if name != MODEL), key=lambda name: results[name]["auc"]["value"])


def _against(found: Json, rival: str) -> str:
    lead = found["discrimination"][rival]["model_ahead_by"]
    how = "better" if lead["low"] > 0 else "worse" if lead["high"] < 0 else "not clearly better or worse"
    name = "age and sex" if rival == "age_sex" else PREDICTORS[rival]
    return f"{how} than {name} (AUC {signed(lead['value'])})"


def _calibrated(found: Json, in_time: Json | None) -> str:
    if (fit := found.get("calibration")) is None:
        return "This horizon has no probability."
    if fit["slope"]["value"] is None:
        return "It gives everybody the same probability."
    off = [name for name in FAULTS if abs(fit[name]["value"] - 1) > TOLERANCE]
    if faults := [
        FAULTS[name][fit[name]["value"] > 1] for name in off if not fit[name]["low"] <= 1 <= fit[name]["high"]
    ]:
        return f"Its probabilities are {' and '.join(faults)} for these patients."
    recent = timing.ratios(in_time, found["horizon_years"])
    if any(map(timing.differs, recent)):
        return "Its probabilities fit the years as a whole, but not the latest: do not rely on them yet."
    if in_time and timing.differs(in_time["incidence_change"]):
        return "Its probabilities fit so far, but incidence is changing."
    if off or any(fit[name]["high"] - fit[name]["low"] > WIDEST_INTERVAL for name in FAULTS):
        return "There are too few cases to confirm its probabilities."
    if not all(ratio and timing.agrees(ratio) for ratio in recent):
        return "Its probabilities fit the years as a whole, but the latest has too few cases to confirm them."
    return "Its probabilities are about right."
