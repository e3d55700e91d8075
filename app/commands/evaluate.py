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
    ModelOption,
    StoreOption,
    UntilOption,
)


@takes_data
def evaluate(
    data: Data,
    output: Annotated[Path, typer.Option(metavar="DIR", help="Gets report.html and report.json.")],
    demo: DemoOption = False,
    model: ModelOption = None,
    held_out: Annotated[
        bool, typer.Option("--held-out", help="Keep to the patients whom training's split rule holds out.")
    ] = False,
    since: Annotated[
        str | None, typer.Option("--from", metavar="DATE", help="Screen nobody before this day.")
    ] = None,
    until: UntilOption = None,
    recalibrate: Annotated[
        bool, typer.Option("--recalibrate", help="Also store a new version, calibrated to these patients.")
    ] = False,
    cluster: ClusterOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Judge a stored risk model on DATA, beside three baselines."""
    from zcor.app.library.reports import check_folder

    if recalibrate and demo:
        raise zcor.InputError(
            "--recalibrate stores a new version, which --demo does not allow: train a model first"
        )
    check_folder(output)
    loaded = zcor.load(model, store=store, demo=demo)
    output.mkdir(parents=True, exist_ok=True)  # Before the long work, so that a bad path fails at once.
    report = loaded.evaluate(data, held_out=held_out, since=since, until=until, cluster=cluster)
    typer.echo(f"Report: {report.save(output)}", err=True)
    if all(found["not_evaluated"] for found in report.results["horizons"]):
        raise zcor.CohortError(
            "DATA has too few patients or cases for any horizon. The report shows who was left out."
        )
    if recalibrate:
        typer.echo(report.recalibrate().reference)
