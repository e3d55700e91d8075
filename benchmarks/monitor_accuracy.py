"""The monitor's verdicts on patients with known hazards, and its figures beside lifelines'.

python -m benchmarks.monitor_accuracy [--patients N] [--seeds N] [--lifelines]
"""

import argparse
import logging
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.harness import peer_python, run_peer
from tests.training.programme.clinics import clinic, day

MONTHS = (1, 11 / 12, 10 / 12)


def trials(patients, seed):
    """Each scenario's report."""
    sound = clinic(patients, seed)
    monthly = [sound.scores(each) for each in MONTHS]
    yield "Sound, three monthly scores", sound.monitor(monthly, by="language")
    yield "Sound, a 5-year chance after 1 year", sound.monitor(sound.scores(1, [5]), by="language")
    threshold = pl.when(language="Spanish").then(0.06).otherwise(0.03)
    unfair = monthly[0].with_columns(flagged_1y=pl.col("score_1y") > threshold)
    yield "Sound, with twice the threshold in one group", sound.monitor(unfair, by="language")

    halved = clinic(patients, seed, (0.5, 0.5, 0.5), years=4)
    yield "Halved overall", halved.monitor(halved.scores(1), by="language")
    yield "Halved, a 5-year chance after 1 year", halved.monitor(halved.scores(1, [5]), by="language")
    yearly = [halved.scores(each, [1]) for each in (4, 3, 2)]
    yield "Halved in the latest of three years", halved.monitor(yearly, until=day(1), by="language")
    third = clinic(patients, seed, (1, 1, 0.5))
    yield "Halved in one group of a third", third.monitor(third.scores(1), by="language")


def verdicts(patients, seeds):
    tallies = defaultdict(Counter)
    for seed in range(seeds):
        for scenario, report in trials(patients, seed):
            cells = report.results["models"][0]["horizons"][0]["cells"]
            tallies[scenario][report.verdict] += 1
            tallies[scenario]["gap"] += any("sensitivity" in cell["fairness"]["gaps"] for cell in cells[-3:])
    columns = ("passed", "too early", "in doubt", "failed", "gap")
    print("| Scenario | Passed | Too early | In doubt | Failed | Gap in sensitivity |")
    for scenario, tally in tallies.items():
        print(f"| {scenario} |", *(f"{tally[each]} |" for each in columns))


def beside_lifelines(patients):
    sound = clinic(patients)
    report = sound.monitor(sound.scores(2), by="language")
    with TemporaryDirectory() as scratch:
        report.predictions.filter("flagged").write_csv(rows := Path(scratch, "rows.csv"))
        theirs = run_peer(peer_python("lifelines", ["lifelines==0.30.3"]), "lifelines_incidence.py", rows)
    ours = report.metrics.drop_nulls("ppv").select("horizon_years", "name", "ppv").rows()
    worst = max(abs(ppv / theirs[f"{years} {name}"] - 1) for years, name, ppv in ours)
    print(
        f"PPV in {len(ours)} cells is within {worst:.1e} of lifelines' Aalen-Johansen incidence, relatively."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=45_000, help="at entry; about two thirds are scored")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--lifelines", action="store_true", help="only compare with it")
    arguments = parser.parse_args()
    logging.getLogger("zcor.library").setLevel(logging.ERROR)
    if arguments.lifelines:
        beside_lifelines(arguments.patients)
    else:
        verdicts(arguments.patients, arguments.seeds)


if __name__ == "__main__":
    main()
