"""`zcor predictability`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import zcor
from zcor.app.commands.data import AsOfOption, Data, takes_data
from zcor.app.commands.options import DEFAULT_STORE, ClusterOption, SeedOption, StoreOption


@takes_data
def predictability(
    data: Data,
    output: Annotated[
        Path, typer.Option(metavar="DIR", help="Where report.html, report.json and patients.csv go.")
    ],
    paper_filters: Annotated[
        bool,
        typer.Option(
            "--paper-filters", help="Drop visits of over 2 codes, then patients with under 20 codes."
        ),
    ] = False,
    smoothing: Annotated[
        Literal["witten-bell", "additive"], typer.Option(help="How the study's n-grams are smoothed.")
    ] = "witten-bell",
    delta: Annotated[
        float | None, typer.Option(help="What additive smoothing adds to each count. Default: 1.")
    ] = None,
    max_codes: Annotated[
        int | None,
        typer.Option(
            help="Past this many codes, the n-grams use a random sample of patients. Default: 20000000."
        ),
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="Also save a next-diagnosis model in the store, under this name.")
    ] = None,
    patient: Annotated[
        str | None, typer.Option(metavar="ID", help="Also draw this patient's transitions, in patient.html.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    seed: SeedOption = 0,
    as_of: AsOfOption = None,
    cluster: ClusterOption = None,
) -> None:
    """Study how predictable a population's diagnoses are."""
    zcor.predictability(
        data,
        output,
        paper_filters=paper_filters,
        smoothing=smoothing,
        delta=delta,
        max_codes=max_codes,
        seed=seed,
        as_of=as_of,
        name=name,
        store=store,
        cluster=cluster,
        patient=patient,
    )
