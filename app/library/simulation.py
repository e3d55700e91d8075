"""Simulated patients."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

from zcor.app.console import log, progress_bar
from zcor.app.library.data import Data, as_data, read
from zcor.models.errors import InputError
from zcor.training import simulator
from zcor.training.simulator.folder import FileFormat


def simulate(
    patients: int,
    output: str | Path | None = None,
    *,
    seed: int = 0,
    format: FileFormat = "parquet",
    use: float = 1.0,
    signal: bool = True,
) -> Data:
    """Invent patients whose records resemble insurance claims. `output` keeps their tables in a folder.

    `use` multiplies the use of care. Without `signal`, dementia is unrelated to history and age.
    """
    if patients < 1 or seed < 0 or not 0.1 <= use <= 100:
        raise InputError("patients must be at least 1, seed at least 0, and use between 0.1 and 100")
    if format not in get_args(FileFormat):
        raise InputError("format must be parquet or csv")
    settings = simulator.SimulatorSettings(use=use, signal=signal)
    if output is None:
        with TemporaryDirectory() as folder:
            simulator.simulate(patients, seed, Path(folder), settings, format, progress_bar)
            return read(folder)
    totals = simulator.simulate(patients, seed, Path(output), settings, format, progress_bar)
    log.info(
        f"Wrote {totals.patients:,} simulated patients, {totals.diagnoses:,} diagnoses"
        f" and {totals.others:,} other events to {output}"
    )
    return as_data(output)
