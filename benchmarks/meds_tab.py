"""Five-year AUC of the default recipe and of MEDS-Tab, trained and judged on the same patients.

    python -m benchmarks.meds_tab [--delphi FOLDER] [--patients N] [--trials N]

`--patients 0` leaves the simulator out. No figure from it is clinical evidence.
Both sides are also timed on it.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from joblib import cpu_count

from benchmarks.delphi import TARGETS
from benchmarks.harness import WORK, ZCOR, peer_python, run, simulated
from benchmarks.meds_tab_inputs import WINDOWS, check_counts, write_inputs
from zcor.models.icd.targets import Target
from zcor.models.readers.dataset import open_dataset
from zcor.models.risk.study import Study
from zcor.training.cohorts.draw import draw_cohorts
from zcor.training.cohorts.splits import split_patients
from zcor.training.evidence.discrimination import Ranking
from zcor.training.evidence.predictions import answerable, score_rows
from zcor.training.evidence.sample import Estimate, Sample, resample
from zcor.training.risk.fitting import fit_model
from zcor.training.risk.settings import TrainingSettings, read_settings

REQUIREMENTS = ["meds-tab==0.2.0"]
MAX_ROWS = 40_000
TUNING_SHARE = 0.2
# Narrower than MEDS-Tab's own space, where most draws leave hardly a code or learn too slowly to finish.
SEARCH = (
    "+model_launcher.model.eta=tag(log,interval(0.04,0.2))",
    "+model_launcher.model.max_depth=range(2,6)",
    "+model_launcher.model.min_child_weight=tag(log,interval(3,100))",
    "model_launcher.training_params.num_boost_round=1000",
    "model_launcher.training_params.early_stopping_rounds=20",
    "tabularization.min_code_inclusion_count=tag(log,interval(10,500))",
)


def meds_tab(learning, judged, trials, folder):
    """MEDS-Tab's risk for each judged row, and the seconds that its commands take on every core."""
    python = peer_python("meds-tab", REQUIREMENTS)
    # Another seed than the one that chose the held-out patients.
    tuning = split_patients(learning.histories.ids, 1000).draw[learning.rows.patient] < TUNING_SHARE
    splits = {"train": learning.take(~tuning), "tuning": learning.take(tuning), "held_out": judged}
    write_inputs(splits, folder)

    def command(name, data, *options):
        places = f"input_dir={folder / data}", f"output_dir={folder / 'output'}"
        return run(python.with_name(f"meds-tab-{name}"), *options, *places).wall_seconds

    features = (
        f"tabularization.window_sizes=[{','.join(WINDOWS)}]",
        "tabularization.aggs=[static/first,code/count]",
    )
    seconds = command("describe", "data")
    # Given the labels, these make the index dates' rows alone, which leaves `cache-task` nothing to do.
    for part in ("static", "time-series"):
        options = f"input_label_dir={folder / 'labels' / part}", "tabularization.min_code_inclusion_count=1"
        seconds += command(f"tabularize-{part}", f"data/{part}", *features, *options)
    for split in splits:
        check_counts(folder, split)
    seconds += command(
        "model",
        "data",
        "--multirun",
        *features,
        *SEARCH,
        "model_launcher=xgboost",
        f"model_launcher.model.nthread={cpu_count()}",
        "task_name=onset",
        f"input_tabularized_cache_dir={folder / 'output/tabularize'}",
        f"input_label_cache_dir={folder / 'labels/time-series'}",
        f"output_model_dir={folder / 'models'}",
        "prediction_splits=[held_out]",
        f"hydra.sweeper.n_trials={trials}",
        "hydra.sweeper.sampler.seed=0",
        "hydra.sweeper.n_jobs=1",
        "hydra.launcher.n_jobs=1",
    )
    (path,) = folder.glob("models/*/best_trial/held_out_predictions.parquet")
    predictions = pl.read_parquet(path)
    np.testing.assert_array_equal(predictions["subject_id"], judged.rows.patient)
    np.testing.assert_array_equal(predictions["prediction_time"].dt.epoch("d"), judged.rows.index_date)
    return predictions["predicted_boolean_probability"].to_numpy(), seconds


def compare(label, dataset, study, trials):
    """Prints both AUCs, and gives MEDS-Tab's seconds."""
    settings = TrainingSettings(study=study, max_rows=MAX_ROWS)
    requests = [settings.requests(part)[-1] for part in ("development", "test")]
    learning, held_out = draw_cohorts(dataset, study, settings.seed, requests)

    model = fit_model({"screening": learning}, settings)
    judged = answerable(model, held_out.known())
    ours = score_rows(model, judged).score[:, 0]
    with TemporaryDirectory(dir=WORK) as folder:
        theirs, their_seconds = meds_tab(learning.known(), judged, trials, Path(folder))

    rows = judged.rows
    sample = Sample(rows.patient, rows.outcome[:, 0], rows.weight[:, 0], resample(len(judged.histories), 0))
    our_auc, their_auc = (Ranking(sample, score).auc() for score in (ours, theirs))
    lead = Estimate.of(our_auc - their_auc)
    print(
        f"| {label} | {sample.patients(sample.case)} | {our_auc[0]:.3f} | {their_auc[0]:.3f} "
        f"| {lead.value:+.3f} ({lead.low:+.3f} to {lead.high:+.3f}) |",
        flush=True,
    )
    return their_seconds


def time_training(folder):
    """The whole command, from the tables to the report. MEDS-Tab is handed its cohort and labels."""
    with TemporaryDirectory(dir=WORK) as store:
        return run(ZCOR, "train", folder, "--horizons", 5, "--store", store).wall_seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delphi", metavar="FOLDER")
    parser.add_argument("--delphi-targets", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--patients", type=int, default=15_000)
    parser.add_argument("--trials", type=int, default=8, help="of MEDS-Tab's search")
    arguments = parser.parse_args()

    WORK.mkdir(exist_ok=True)
    print("| Data | Held-out cases | zcor | MEDS-Tab | Difference (95% interval) |\n" + "|---" * 5 + "|")
    if arguments.patients:
        folder, study = simulated(arguments.patients, "--seed", 11), read_settings(horizons=(5,)).study
        with open_dataset(str(folder)) as dataset:
            theirs = compare("Simulator, dementia", dataset, study, arguments.trials)
        print(
            f"`zcor train` took {time_training(folder):.1f} s, and MEDS-Tab {theirs:.1f} s.", file=sys.stderr
        )
    if arguments.delphi:
        with open_dataset(arguments.delphi) as dataset:
            for name in arguments.delphi_targets:
                study = Study(target=Target(name="target", icd10=TARGETS[name]), horizons=(5,))
                compare(f"Delphi, {name.lower()}", dataset, study, arguments.trials)


if __name__ == "__main__":
    main()
