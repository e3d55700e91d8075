"""The model card, and who the patients were."""

from collections.abc import Iterator

from zcor.training.cohorts.splits import FOLDS
from zcor.training.evidence.findings import Json
from zcor.training.evidence.page.words import SEX_NAMES, grouped_table, period, span, target_name
from zcor.training.evidence.sample import RESAMPLES
from zcor.training.reports.document import Block, Bullets, Facts, Heading, Section, Table
from zcor.training.reports.numbers import count

USE = (
    "To choose whom a clinician should assess or follow more closely. It is not a diagnosis, and no ground "
    "for refusing care or insurance."
)
LIMITS = (
    "The outcome is a recorded diagnosis, so the model inherits who is diagnosed late or never. Ethnicity, "
    "language and income are not read, so fairness across them is untested. Figures from one site and period "
    "need not hold at another: evaluate it there first. Nothing here shows that acting on it helps patients."
)
CENSORING = "Within a five-year age band, leaving the data is assumed to be unrelated to risk."
RECIPES = {
    "default": "The ZCoR method (automata, p-scores and boosted trees), extended with age and the whole "
    "history, as a model of the time to diagnosis with death as a competing event: the default recipe.",
    "paper": "The ZCoR paper's recipe: automata, p-scores and two layers of boosted trees for each sex and "
    "horizon. Its score does not use age.",
}
DESIGNS = {
    "screening": "The screening design. Index dates fall twice a year, chosen without looking ahead. A case "
    "gets a first target diagnosis within the horizon of one of them; death or an excluded diagnosis "
    "before it makes a non-case.",
    "paper": "The paper's design. A case's index date is set back from the diagnosis by the horizon and a "
    "day, and controls are matched in calendar time and prior observation.",
}


def model_card(report: Json) -> Section:
    return Section("Model card", [Facts(dict(_entries(report)))])


def _entries(report: Json) -> Iterator[tuple[str, str]]:
    settings, study = report["settings"], report["settings"]["study"]
    sexes = " and ".join(SEX_NAMES[sex] for sex in study["sexes"]).capitalize()
    oldest = f"to {study['max_age']}" if study["max_age"] else "or over"
    aged = f"aged {study['min_age']} {oldest}, with at least {study['min_history_weeks']} weeks of record"
    yield "Use", USE
    yield "Population", f"{sexes} {aged}, who do not have the diagnosis yet. Others get no risk."
    yield "Outcome", _outcome(report)
    if excluded := _criteria(study["target"]["exclude"]):
        yield "Excluded", f"Patients who already have any of {excluded}."

    reads = f"It reads diagnoses up to the day of screening, with a window of {study['window_weeks']} weeks."
    ablated = f" Features left out: {', '.join(settings['without'])}." if settings["without"] else ""
    yield "Method", f"{RECIPES[settings['recipe']]} {reads}{ablated}"
    rule = (
        "the best F1" if settings["threshold"] == "f1" else f"{100 * settings['specificity']:g}% specificity"
    )
    yield "Flag", f"A score above the threshold that gave {rule} in calibration patients of the same sex."

    trained_on = "Simulated patients" if report["trained_on_simulated"] else "Patients"
    yield "Training data", f"{trained_on} {_described(report['training_data'])}. Seed {settings['seed']}."
    if recalibrated_on := report["recalibration_data"]:
        yield (
            "Recalibration",
            f"Probabilities and thresholds were refitted to patients {_described(recalibrated_on)}.",
        )
    baselines = "fitted on the model's own development patients, and judged on the same held-out ones"
    if report["baselines_cross_validated"]:
        baselines = (
            f"cross-validated on these patients in {FOLDS} folds, so they know this data's habits of coding"
        )
    yield "Evaluation", f"On {report['judged_on']}. The three baselines were {baselines}."
    yield "Limits", LIMITS


def _outcome(report: Json) -> str:
    study, name = report["settings"]["study"], target_name(report)
    criteria, days = _criteria(study["target"]), study["target"]["confirm_days"]
    if study["onset_table"]:
        return f"The onset of {name}, as the site's own table dates it. These withhold a risk: {criteria}."
    if days:
        return f"A second record of {name}, at least {days} days after the first: {criteria}."
    return f"The first record of {name}: {criteria}."


def _described(data: Json) -> str:
    return f"{period(data)} (fingerprint {data['fingerprint'][:12]})"


def _criteria(criteria: Json) -> str:
    kinds = {"icd9": "ICD-9", "icd10": "ICD-10", "drugs": "a prescription of"}
    return "; ".join(f"{name} {', '.join(criteria[kind])}" for kind, name in kinds.items() if criteria[kind])


def patients(report: Json) -> Section:
    blocks: list[Block] = [
        "These CONSORT tables count every patient. A large cohort is then sampled, and each index date is "
        "weighted for that sampling and for loss to follow-up. Every figure in this report uses the weights. "
        f"Intervals come from {RESAMPLES} bootstrap resamples of patients, with the model held fixed."
    ]
    for design, caption in DESIGNS.items():
        if flows := [flow for flow in report["consort"] if flow["design"] == design]:
            blocks.append(_flow_table(flows, caption))
    blocks += [Heading("What was assumed"), Bullets([CENSORING, *report["assumptions"]])]
    return Section("Patients", blocks)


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
