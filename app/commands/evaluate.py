"""`zcor evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from zcor.app.commands.data import Data, takes_data
from zcor.app.commands.options import DEFAULT_STORE, ClusterOption, DemoOption, ModelOption, StoreOption


@takes_data
def evaluate(
    data: Data,
    output: Annotated[Path, typer.Option(metavar="DIR", help="Gets report.html and report.json.")],
    demo: DemoOption = False,
    model: ModelOption = None,
    held_out: Annotated[
        bool, typer.Option("--held-out", help="Keep to the patients whom training's split rule holds out.")
    ] = False,
    recalibrate: Annotated[
        bool, typer.Option("--recalibrate", help="Also store a new version, calibrated to these patients.")
    ] = False,
    cluster: ClusterOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Judge a stored risk model on DATA, beside three baselines."""
    from zcor.app.commands.console import console, progress_bar
    from zcor.app.commands.demo import open_store
    from zcor.app.commands.promotion import advise_promotion
    from zcor.models.errors import CohortError, InputError
    from zcor.models.files import atomically
    from zcor.models.store.artifact import MANIFEST, REPORT
    from zcor.training.evidence.evaluation import Evaluation

    if recalibrate and demo:  # In the user's store, a demo version would answer without being asked for.
        raise InputError(
            "--recalibrate stores a new version, which --demo does not allow: train a model first"
        )
    if (output / MANIFEST).exists():
        raise InputError("--output is a stored model, whose report must stay as it is: choose another folder")
    models = open_store(store, demo)
    artifact = models.resolve("risk", model or ("demo" if demo else None))
    output.mkdir(parents=True, exist_ok=True)  # Before the long work, so that a bad path fails at once.
    with data.open() as dataset:
        evaluation = Evaluation(artifact, dataset, held_out, progress_bar, cluster)

    assessment = evaluation.assess()
    for name, content in assessment.files.items():
        with atomically(output / name) as draft:
            draft.write_bytes(content)
    if artifact.manifest.demo or dataset.simulated:
        console.print("These figures rest on simulated patients, and are no clinical evidence.")
    console.print(*assessment.verdicts, f"Report: {output / REPORT}", sep="\n")
    if all("not_evaluated" in metrics for metrics in assessment.metrics.values()):
        raise CohortError(
            "DATA has too few patients or cases for any horizon. The report shows who was left out."
        )

    if recalibrate:
        new = evaluation.save_recalibrated(models)
        console.print(f"Report of the recalibrated version: {new.folder / REPORT}")
        advise_promotion(models, new)
        typer.echo(new.reference)
