"""`zcor simulate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import zcor
from zcor.app.commands.options import SeedOption


def simulate(
    patients: Annotated[int, typer.Option(min=1, metavar="N", help="How many people to invent.")],
    output: Annotated[
        Path, typer.Option(metavar="DIR", help="A new or empty folder, or an earlier simulation.")
    ],
    seed: SeedOption = 0,
    file_format: Annotated[
        Literal["parquet", "csv"], typer.Option("--format", help="The tables' format.")
    ] = "parquet",
    use: Annotated[
        float,
        typer.Option(min=0.1, max=100, help="Multiply the use of care: 1 gives about 58 codes a patient."),
    ] = 1.0,
    signal: Annotated[
        bool,
        typer.Option(help="With --no-signal, dementia is unrelated to history and age: a negative control."),
    ] = True,
) -> None:
    """Write simulated patients, to try zcor on."""
    zcor.simulate(patients, output, seed=seed, format=file_format, use=use, signal=signal)
