"""`zcor score`."""

from pathlib import Path
from typing import Annotated

import typer

import zcor
from zcor.app.commands.data import AsOfOption, Data, takes_data
from zcor.app.commands.options import DEFAULT_STORE, ClusterOption, DemoOption, StoreOption


@takes_data
def score(
    data: Data,
    output: Annotated[Path, typer.Option(metavar="FILE", help="Ends in .csv, .parquet or .ndjson.")],
    demo: DemoOption = False,
    model: Annotated[
        list[str] | None,
        typer.Option(
            envvar="ZCOR_MODEL", metavar="NAME[@VERSION]", help="The risk model. Repeat it for several."
        ),
    ] = None,
    as_of: AsOfOption = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add what drives each risk.")] = False,
    risk_only: Annotated[
        bool,
        typer.Option("--risk-only", help="Leave out the defects, entropies and bounds, which is quicker."),
    ] = False,
    meds: Annotated[
        int | None,
        typer.Option(metavar="HORIZON", help="Write MEDS predictions for this horizon, as Parquet."),
    ] = None,
    parts: Annotated[
        bool,
        typer.Option("--parts", help="Make the output a folder of files, which workers write themselves."),
    ] = False,
    cluster: ClusterOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Write the risk of every patient in DATA to a file.

    It has one row for each patient and model, in input order.
    """
    from zcor.models.risk.results import writer_for

    writer_for(output)  # Before the demo is trained, so that a wrong ending fails at once.
    loaded = zcor.load(model or None, store=store, demo=demo)
    loaded.write_scores(
        data,
        output,
        as_of=as_of,
        explain=explain,
        risk_only=risk_only,
        meds=meds,
        parts=parts,
        cluster=cluster,
    )
