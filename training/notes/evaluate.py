"""A stored notes model on labelled stays, through the code that answers requests."""

from pathlib import Path

import numpy as np

from zcor.models.errors import CohortError
from zcor.models.files import atomically
from zcor.models.notes.classifier import load_classifier
from zcor.models.notes.folders import StayFolder
from zcor.models.notes.follow import follow
from zcor.models.notes.model import NotesModel
from zcor.models.notes.rules import Rule
from zcor.models.notes.stays import LAST_ELEMENT
from zcor.models.progress import Progress, silent
from zcor.models.store.artifact import REPORT
from zcor.training.notes.report import Outcomes, evaluation_report
from zcor.training.notes.train import fingerprint
from zcor.training.reports.numbers import to_json


def evaluate(data: StayFolder, model: NotesModel, output: Path, progress: Progress = silent) -> Outcomes:
    """Write `report.html` and `metrics.json` in `output`."""
    classifier, rows = model.classifier or load_classifier(None), []
    judges: list[NotesModel | Rule] = [
        model,
        Rule(model.phenotype, classifier, "assertion_majority"),
        Rule(model.phenotype, classifier),
    ]
    for place, (stay, labels) in enumerate(
        zip(progress(data.stays, "Reading notes"), data.labels, strict=True)
    ):
        if labels:
            answers = [follow(stay, judge, max(labels))["days"] for judge in judges]
            for day, label in labels.items():
                verdicts = [days[-1 if day == LAST_ELEMENT else day]["verdict"] for days in answers]
                rows.append((place, day, label, *(verdict == "positive" for verdict in verdicts)))
    if not rows:
        raise CohortError("the labels table has no rows")
    stays, days, *truths = np.array(rows, np.int64).T
    outcomes = Outcomes(stays, days, *(truth == 1 for truth in truths))

    manifest = model.artifact.manifest
    simulated, seen = data.simulated or manifest.demo, fingerprint(data) == manifest.details["fingerprint"]
    summary = {"model": model.artifact.reference, "demo": manifest.demo, "simulated": data.simulated}
    files = {
        REPORT: evaluation_report(model, outcomes, simulated=simulated, trained_on_these=seen),
        "metrics.json": to_json(summary | {"training_data": seen, **outcomes.metrics()}),
    }
    for name, content in files.items():
        with atomically(output / name) as draft:
            draft.write_text(content, encoding="utf-8")
    return outcomes
