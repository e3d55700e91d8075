"""Accuracy of the notes code, as the tables of docs/notes.md: `python -m benchmarks.notes_accuracy [DATA]`.

DATA holds notes/negex.jsonl, notes/e3c.jsonl and notes/openi.jsonl, and defaults to ZCOR_REFERENCE_DATA.
"""

import os
import sys
from pathlib import Path

import numpy as np

from tests.corpora import (
    FINDINGS,
    SET_ASIDE_SENTENCES,
    TASKS,
    class_scores,
    finding_outcomes,
    mention_outcomes,
    ward_outcomes,
)
from zcor.models.compiled import Bools
from zcor.models.notes.cues import ASSERTIONS
from zcor.training.notes.search import f1


def _print_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells), "|")


def _parts(truth: Bools, verdicts: Bools, aside: Bools) -> list[float]:
    return [f1(truth[rows], verdicts[rows]) for rows in (np.ones_like(aside), ~aside, aside)]


def main(data: Path) -> None:
    print("| Hard ward sentences | Number | Classifier, share right | Cue rules alone |\n|---|--:|--:|--:|")
    labels, classifier, cues = ward_outcomes()
    for name, rows in ({f"`{name}`": labels == name for name in ASSERTIONS} | {"All": labels != ""}).items():
        _print_row(name, rows.sum(), classifier[rows].mean(), cues[rows].mean())

    print("\n| Corpus | Label | Mentions | With the label (set aside) | F1, all | Tuning part | Set aside |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for corpus, label, assertion in TASKS:
        truth, verdicts, aside = mention_outcomes(data, corpus, label, assertion)
        _print_row(
            corpus,
            label,
            len(truth),
            f"{truth.sum()} ({truth[aside].sum()})",
            *_parts(truth, verdicts, aside),
        )

    print("\n| Class | Sentences | F1 |\n|---|--:|--:|")
    for name, scores in class_scores(SET_ASIDE_SENTENCES).items():
        _print_row(f"`{name}`", *scores)

    print("\n| Finding | Reports with it | Model F1, all | Tuning part | Set aside | Majority | Recent |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    table = []
    for term in FINDINGS:
        truth, model, rule, recent, aside = finding_outcomes(data, term)
        table.append([*_parts(truth, model, aside), f1(truth, rule), f1(truth, recent)])
        _print_row(term, truth.sum(), *table[-1])
    _print_row("Mean", "", *np.mean(table, axis=0).tolist())


if __name__ == "__main__":
    if not (folder := sys.argv[1] if sys.argv[1:] else os.environ.get("ZCOR_REFERENCE_DATA")):
        sys.exit(__doc__)
    main(Path(folder))
