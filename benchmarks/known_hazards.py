"""The default recipe against a known truth, on the last day of the data that it was trained on.

python -m benchmarks.known_hazards [--patients N] [--seed S] [SCENARIO ...]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.known_hazards import draw
from tests.training.risk.judging import fit, judge, true_share_of_causes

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
    arguments = parser.parse_args()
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


if __name__ == "__main__":
    main()
