"""`zcor simulate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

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
    """Write invented patients whose records resemble insurance claims."""
    from zcor.app.commands.console import console, progress_bar
    from zcor.training import simulator

    settings = simulator.SimulatorSettings(use=use, signal=signal)
    totals = simulator.simulate(patients, seed, output, settings, file_format, progress_bar)
    console.print(
        f"Wrote {totals.patients:,} simulated patients, {totals.diagnoses:,} diagnoses"
        f" and {totals.prescriptions:,} prescriptions to {output}"
    )
