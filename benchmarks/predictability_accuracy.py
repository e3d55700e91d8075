"""The accuracy figures of docs/predictability.md: `python -m benchmarks.predictability_accuracy DATA`."""

import sys

from zcor.models.readers.dataset import open_dataset
from zcor.training.predictability.settings import StudySettings
from zcor.training.predictability.study import run_study


def main(data: str) -> None:
    with open_dataset(data) as dataset:
        levels = run_study(dataset, StudySettings()).results["levels"]
    print(
        "| Level | Bits, mixed | Bits, n-gram | Top 5, mixed | Top 5, n-gram | Top 5, commonest "
        "| Top 1, mixed | Bound | Shuffled |"
    )
    print("|---" + "|--:" * 8 + "|")
    for level, found in levels.items():
        ngrams = found["predictors"]
        mixed, commonest = ngrams.pop("mixed"), ngrams.pop("commonest")
        bits = (
            mixed["cross_entropy"]["mean"],
            min(each["cross_entropy"]["mean"] for each in ngrams.values()),
        )
        shares = (
            mixed["top_5"]["mean"],
            max(each["top_5"]["mean"] for each in ngrams.values()),
            commonest["top_5"]["mean"],
            mixed["top_1"]["mean"],
            *(found["predictability"][name]["mean"] for name in ("correlated", "shuffled")),
        )
        cells = (level, *(f"{each:.2f}" for each in bits), *(f"{each:.1%}" for each in shares))
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main(sys.argv[1])
