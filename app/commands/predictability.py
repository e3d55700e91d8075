"""`zcor predictability`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from zcor.app.commands.data import AsOfOption, Data, takes_data
from zcor.app.commands.options import DEFAULT_STORE, ClusterOption, SeedOption, StoreOption
from zcor.models.errors import InputError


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
    store: StoreOption = DEFAULT_STORE,
    seed: SeedOption = 0,
    as_of: AsOfOption = None,
    cluster: ClusterOption = None,
) -> None:
    """Study how predictable a population's diagnoses are."""
    from zcor.app.commands.console import console, progress_bar
    from zcor.app.commands.promotion import advise_promotion
    from zcor.models.store.artifact import REPORT
    from zcor.models.store.store import Store
    from zcor.training.predictability.next_diagnoses import save_next_diagnoses
    from zcor.training.predictability.settings import StudySettings
    from zcor.training.predictability.study import run_study

    if delta is not None and smoothing != "additive":
        raise InputError("--delta needs --smoothing additive")
    if output.exists() and not output.is_dir():
        raise InputError(f"--output must be a folder, and {output} is a file")
    settings = StudySettings(
        paper_filters,
        smoothing,
        StudySettings.delta if delta is None else delta,
        StudySettings.max_codes if max_codes is None else max_codes,
        seed,
    )
    if name is not None:
        Store(store).check_name(name, "next-diagnoses")
    with data.open(as_of) as dataset:
        study = run_study(dataset, output, settings, cluster, progress_bar)
    counts = ", ".join(f"{count:,} {status}" for status, count in study.statuses.items())
    console.print(f"Patients: {counts}. The report is {output / REPORT}.")
    if name is not None:
        artifact = save_next_diagnoses(study.corpus, dataset, settings, Store(store), name, progress_bar)
        console.print(f"Saved {artifact.reference}.")
        advise_promotion(Store(store), artifact)
