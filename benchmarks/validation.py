"""The default recipe on simulated diagnoses: beside the baselines, with parts left out, and under censoring.

    python -m benchmarks.validation [--patients N] [--target NAME] [--default-only]

Every model is judged on one fresh sample. No figure from it is clinical evidence.
"""

import argparse
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks.harness import WORK
from zcor.models.readers.dataset import Dataset, open_dataset
from zcor.models.records.histories import NO_DATE, Events, Histories
from zcor.training.cohorts.draw import draw_cohort_sets, draw_cohorts
from zcor.training.cohorts.sampling import Request
from zcor.training.evidence.baselines import BASELINES, baseline_risks
from zcor.training.risk.fitting import fit_model
from zcor.training.risk.settings import read_settings
from zcor.training.simulator import SimulatorSettings, simulate

HORIZONS = (1, 5)


def simulated(patients, seed):
    folder = WORK / f"validation-{patients}-{seed}"
    if not folder.exists():
        simulate(patients, seed, folder, SimulatorSettings(kinds=()))
    with open_dataset(str(folder)) as dataset:
        return Histories.concatenate([shard.load() for shard in dataset.shards])


def censor_a_third(histories):
    """A third of the patients leave at a random moment of their observation, and nothing later is known."""
    random, patients = np.random.default_rng(0), histories.patients
    # Drawn without regard to the true end, which death would make informative.
    exit_day = patients.observation_start + random.exponential(4 * 365, len(histories)).astype(np.int32)
    early = exit_day < patients.observation_end
    leaves = early & (random.random(len(histories)) < 1 / 3 / early.mean())
    end = np.where(leaves, exit_day, patients.observation_end)
    offsets, days, codes = histories.diagnoses
    kept = days <= np.repeat(end, np.diff(offsets))
    return replace(
        histories,
        patients=patients._replace(observation_end=end, death=np.where(leaves, NO_DATE, patients.death)),
        diagnoses=Events(np.append(0, kept.cumsum())[offsets], days[kept], codes[kept]),
    )


def row(label, judged, probability):
    cells = []
    for h in range(len(HORIZONS)):
        rows = np.isfinite(probability[:, h])  # A model gives no risk beyond the ages that it learnt from.
        case, weight, chance = (
            each[rows, h] for each in (judged.rows.outcome, judged.rows.weight, probability)
        )
        line = LogisticRegression(C=np.inf).fit(np.log(chance / (1 - chance))[:, None], case, weight)
        auc = roc_auc_score(case, chance, sample_weight=weight)
        cells += [f"{auc:.4f}", f"{line.coef_.item():.2f}", f"{weight @ case / (weight @ chance):.2f}"]
    print(f"| {label} |", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=200_000)
    parser.add_argument("--target", default="dementia")
    parser.add_argument("--default-only", action="store_true")
    arguments = parser.parse_args()
    patients, settings = arguments.patients, read_settings(horizons=HORIZONS, target=arguments.target)
    training, fresh = simulated(patients, 11), Dataset.of([simulated(100_000, 12)])
    (judged,) = draw_cohorts(fresh, settings.study, 0, [Request("screening", "all", HORIZONS, 150_000)])
    print("Patients with an event:", [judged.count_patients(case) for case in judged.rows.outcome.T])
    print("| Model |", " | ".join(f"{years}-year AUC | Slope | O/E" for years in HORIZONS), "|")

    def recipe(label, histories, **changes):
        chosen = settings.model_copy(update=changes)
        (development,) = draw_cohort_sets(
            Dataset.of([histories]), chosen.study, 0, [chosen.requests("development")]
        )
        risks = fit_model(development, chosen).risks(judged.histories, *judged.rows[:2])
        row(label, judged, risks.probability)
        return development["screening"]

    development = recipe("Default recipe", training)
    if arguments.default_only:
        return
    for name, probability in baseline_risks(development, judged, 0).items():
        row(BASELINES[name], judged, probability)
    recipe("Default, a third of the patients censored", censor_a_third(training))
    recipe("Default without the automata", training, without=("automata",))
    recipe("Default without the automata or sequence features", training, without=("automata", "sequence"))
    recipe("The paper's recipe", training, recipe="paper")
    recipe("Default on 1,400 patients (about 100 cases)", training.take(np.arange(1_400)))


if __name__ == "__main__":
    main()
