"""Five-year AUC of both recipes and the baselines on the Delphi lifetimes, cross-validated by patient.

python -m benchmarks.delphi FOLDER [--seed S] [--without-paper]
"""

import argparse
from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score

from zcor.models.icd.targets import Target
from zcor.models.readers.dataset import open_dataset
from zcor.models.risk.study import Study
from zcor.training.cohorts.cohort import compact
from zcor.training.cohorts.draw import draw_cohorts
from zcor.training.cohorts.splits import FOLDS, split_patients
from zcor.training.evidence.baselines import BASELINES, baseline_risks
from zcor.training.evidence.predictions import answerable
from zcor.training.risk.fitting import fit_model
from zcor.training.risk.settings import TrainingSettings

TARGETS = {
    "Dementia": ("F00", "F01", "F02", "F03", "G30"),
    "Heart failure": ("I50",),
    "Type 2 diabetes": ("E11",),
    "Kidney disease": ("N18",),
    "COPD": ("J44",),
}


def split(cohort, fold, seed):
    """The rows outside a fold and those inside, each with only its own patients' histories."""
    # Another seed than the recipes', which make their own folds of what they are given.
    inside = split_patients(cohort.histories.ids, seed + 1000).fold[cohort.rows.patient] == fold
    parts = (compact(cohort.histories, cohort.rows.take(rows)) for rows in (~inside, inside))
    return [replace(cohort, histories=histories, rows=rows) for histories, rows in parts]


def cross_validate(dataset, codes, seed, recipes):
    study = Study(target=Target(name="target", icd10=codes), horizons=(5,))
    settings = TrainingSettings(study=study, seed=seed, max_rows=40_000)
    paper, screening = draw_cohorts(dataset, study, seed, settings.requests("all"))
    aucs = []
    for fold in range(FOLDS):
        learning, judged = split(screening, fold, seed)
        cohorts = {"paper": split(paper, fold, seed)[0], "screening": learning}
        models = {each: fit_model(cohorts, settings.model_copy(update={"recipe": each})) for each in recipes}
        judged = answerable(models["default"], judged.take(judged.rows.weight[:, 0] > 0))
        scores = {BASELINES[name]: risks for name, risks in baseline_risks(learning, judged, seed).items()}
        for recipe, model in models.items():
            risks = model.risks(judged.histories, judged.rows.patient, judged.rows.index_date)
            scores[f"{recipe.capitalize()} recipe"] = risks.score
        case, weight = judged.rows.outcome[:, 0], judged.rows.weight[:, 0]
        aucs.append([roc_auc_score(case, score[:, 0], sample_weight=weight) for score in scores.values()])
    return screening.consort[5].cases, dict(zip(scores, np.mean(aucs, axis=0), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--without-paper", action="store_true")
    arguments = parser.parse_args()
    recipes = ["default"] if arguments.without_paper else ["paper", "default"]

    rows = []
    with open_dataset(arguments.folder) as dataset:
        for target, codes in TARGETS.items():
            cases, aucs = cross_validate(dataset, codes, arguments.seed, recipes)
            if not rows:
                print("| Target | Cases |", " | ".join(aucs), "|\n" + "|---" * (len(aucs) + 2) + "|")
            rows.append(list(aucs.values()))
            print(f"| {target} | {cases} |", " | ".join(f"{auc:.3f}" for auc in rows[-1]), "|", flush=True)
    print("| Mean | |", " | ".join(f"{auc:.3f}" for auc in np.mean(rows, axis=0)), "|")


if __name__ == "__main__":
    main()
