"""The default recipe against a known truth, on the last day of the data that it was trained on.

python -m benchmarks.known_hazards [--patients N] [--seed S] [--other-kinds] [SCENARIO ...]
"""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.known_hazards import draw
from tests.training.risk.judging import fit, judge, true_auc, true_share_of_causes

SCENARIOS = {
    "7 years": {},
    "12 years": {"years": 12},
    "dementia on entry": {"on_entry": True},
    "a third vascular": {"vascular": 1 / 3},
    "no dates, one visit a year": {"dates": False, "visits": 1},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=list(SCENARIOS))
    parser.add_argument("--patients", type=int, default=30_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--other-kinds", action="store_true", help="with drugs and measurements")
    arguments = parser.parse_args()
    if arguments.other_kinds:
        other_kinds(arguments.patients, arguments.seed)
        return
    print(
        "| Records | Predicted / true | Interval covers | High / low | Specificity | Codes that are causes |"
    )
    for name in arguments.scenarios:
        people = draw(arguments.patients, arguments.seed, **SCENARIOS[name])
        with TemporaryDirectory() as scratch:
            scorer = fit(people, Path(scratch))
            variants = {name: people} | (
                {"the same, cut to 2 years": people.cut(2)} if name == "7 years" else {}
            )
            for label, some in variants.items():
                found = judge(scorer, some, Path(scratch))
                cells = [", ".join(f"{each:.3f}" for each in figures) for figures in found]
                causes = true_share_of_causes(scorer, some, Path(scratch))
                print(f"| {label} |", " | ".join(cells), f"| {causes:.3f} |", flush=True)


def other_kinds(patients, seed):
    print("| Other tables | Scored | Predicted / true | 5-year AUC | Of the true risk |")
    for label, unseen in {"causes": 3, "noise": 1}.items():
        people = draw(patients, seed, unseen=unseen)
        with TemporaryDirectory() as scratch:
            scorer = fit(people, Path(scratch))
            for given, some in {"with them": people, "without": replace(people, others={})}.items():
                ratios = ", ".join(f"{each:.3f}" for each in judge(scorer, some, Path(scratch) / given)[0])
                model, best = true_auc(scorer, some, Path(scratch) / given)
                print(f"| {label} | {given} | {ratios} | {model:.4f} | {best:.4f} |", flush=True)


if __name__ == "__main__":
    main()
