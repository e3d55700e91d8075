"""`zcor evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

import zcor
from zcor.app.commands.data import Data, takes_data
from zcor.app.commands.options import (
    DEFAULT_STORE,
    ClusterOption,
    DemoOption,
    ExcludeOption,
    FairnessOption,
    HeldOutOption,
    ModelOption,
    OnsetsOption,
    SinceOption,
    StoreOption,
    UntilOption,
)


@takes_data
def evaluate(
    data: Data,
    output: Annotated[Path, typer.Option(metavar="DIR", help="Gets report.html and report.json.")],
    demo: DemoOption = False,
    model: ModelOption = None,
    held_out: HeldOutOption = False,
    since: SinceOption = None,
    until: UntilOption = None,
    onsets: OnsetsOption = None,
    exclude: ExcludeOption = None,
    by: FairnessOption = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the rows judged, as .csv or .parquet.")
    ] = None,
    recalibrate: Annotated[
        bool, typer.Option("--recalibrate", help="Also store a new version, calibrated to these patients.")
    ] = False,
    cluster: ClusterOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Judge a stored risk model on DATA, beside three baselines."""
    from zcor.app.library.reports import check_folder, check_predictions_file

    if recalibrate and demo:
        raise zcor.InputError(
            "--recalibrate stores a new version, which --demo does not allow: train a model first"
        )
    check_folder(output)
    if predictions:
        check_predictions_file(predictions, data.path)
    loaded = zcor.load(model, store=store, demo=demo)
    output.mkdir(parents=True, exist_ok=True)  # Before the long work, so that a bad path fails at once.
    report = loaded.evaluate(
        data,
        held_out=held_out,
        since=since,
        until=until,
        onsets=onsets,
        exclude=exclude,
        by=by,
        cluster=cluster,
    )
    typer.echo(f"Report: {report.save(output)}", err=True)
    if predictions:
        report.write_predictions(predictions)
    if all(found["not_evaluated"] for found in report.results["horizons"]):
        raise zcor.CohortError(
            "DATA has too few patients or cases for any horizon. The report shows who was left out."
        )
    if recalibrate:
        typer.echo(report.recalibrate().reference)
