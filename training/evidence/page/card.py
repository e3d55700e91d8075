"""The model card, and the place to sign."""

from collections.abc import Iterator

from zcor.training.cohorts.splits import FOLDS
from zcor.training.evidence.findings import Json
from zcor.training.evidence.page.words import SEX_NAMES, period, reference, target_name
from zcor.training.reports.document import Bullets, Facts, Section

USE = (
    "To choose whom a clinician should assess or follow more closely. It is not a diagnosis, and no ground "
    "for refusing care or insurance."
)
LIMITS = (
    "The outcome is a recorded diagnosis, so the model inherits who is diagnosed late or never. Fairness is "
    "tested only for the groups in this report. Figures from one site and period "
    "need not hold at another: evaluate it there first. Nothing here shows that acting on it helps patients."
)
MISSING_DATA = (
    "Nothing is imputed, and a diagnosis that is not on record counts as absent. A patient whose record is "
    "too short, out of date or largely unreadable gets no risk, and the answer says why."
)
RECIPES = {
    "default": "The ZCoR method (automata, p-scores and boosted trees), extended with age and the whole "
    "history, as a model of the time to diagnosis with death as a competing event: the default recipe.",
    "paper": "The ZCoR paper's recipe: automata, p-scores and two layers of boosted trees for each sex and "
    "horizon. Its score does not use age.",
}
SITE_SUPPLIES = (
    "Where the model fits in the care pathway, who acts on a flag, and known inequalities in that care (3).",
    "The source and setting of the data, whom it represents, and any treatment that bears on the outcome "
    "(5a, 6a, 6c). How the setting of use differs (16).",
    "How the extract was prepared, and who records the diagnosis, and whether both are alike across groups "
    "(7, 8).",
    "Why this many patients are enough for the decision (10).",
    "Ethical approval, funding, conflicts of interest, protocol, registration, access to the data, and the "
    "involvement of patients (17 to 19).",
    "What the results mean here, and the next steps (25, 27c).",
)
BLANK = "_" * 60


def model_card(report: Json) -> Section:
    return Section("Model card", [Facts(dict(_entries(report)))])


def _entries(report: Json) -> Iterator[tuple[str, str]]:
    settings, study = report["settings"], report["settings"]["study"]
    sexes = " and ".join(SEX_NAMES[sex] for sex in study["sexes"]).capitalize()
    oldest = f"to {study['max_age']}" if study["max_age"] else "or over"
    aged = f"aged {study['min_age']} {oldest}, with at least {study['min_history_weeks']} weeks of record"
    yield "Model", f"{reference(report)}. It gives a probability and a flag for each horizon above 0."
    yield "Use", USE
    yield "Population", f"{sexes} {aged}, who do not have the diagnosis yet. Others get no risk."
    yield "Outcome", _outcome(report)
    if excluded := _criteria(study["target"]["exclude"]):
        yield "Excluded", f"Patients with any of these on record: {excluded}."

    reads = f"It reads the record up to the day of screening, with a window of {study['window_weeks']} weeks."
    ablated = f" Features left out: {', '.join(settings['without'])}." if settings["without"] else ""
    yield "Method", f"{RECIPES[settings['recipe']]} {reads}{ablated}"
    yield "Flag", _flag(report)
    yield "Missing data", MISSING_DATA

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


def _flag(report: Json) -> str:
    settings = report["settings"]
    rule = {
        "f1": "gives the best F1",
        "specificity": f"{100 * settings['specificity']:g}% of those who will not be diagnosed stay under",
        "share": f"{100 * (settings.get('share') or 0):g}% of the patients are above",
    }[settings["threshold"]]
    among = "for each sex"
    if edges := settings.get("within_ages"):
        among += f" and age band (divided at {', '.join(map(str, edges))})"
    if data := report["threshold_data"]:
        on = f"the patients of {data['last_date']} (fingerprint {data['fingerprint'][:12]})"
    else:
        on = "the last day's patients" if report["threshold_on_last_day"] else "past index dates"
    return f"A score above the threshold that {rule}, set {among} on {on}. Other dates give other shares."


def _described(data: Json) -> str:
    return f"{period(data)} (fingerprint {data['fingerprint'][:12]})"


def _criteria(criteria: Json) -> str:
    kinds = {"icd9": "ICD-9", "icd10": "ICD-10", "drugs": "a prescription of"}
    return "; ".join(f"{name} {', '.join(criteria[kind])}" for kind, name in kinds.items() if criteria[kind])


def approval(report: Json) -> Section:
    introduction = (
        f"This report is of {reference(report)} alone. It is written from the data, and cannot know the "
        "following, which the site supplies. The numbers are those of the TRIPOD+AI checklist."
    )
    decision = {
        "Decision and conditions": BLANK,
        "Next review": BLANK,
        "Name, role and date": BLANK,
        "Signature": BLANK,
    }
    return Section("Approval", [introduction, Bullets(SITE_SUPPLIES), Facts(decision)])
