"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from zcor.models.store import DEFAULT_STORE as DEFAULT_STORE

StoreOption = Annotated[Path, typer.Option(envvar="ZCOR_STORE", metavar="DIR", help="The model store.")]
SeedOption = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
DemoOption = Annotated[
    bool, typer.Option("--demo", help="Use the demo model, trained on simulated patients at first use.")
]
ModelOption = Annotated[
    str | None, typer.Option(envvar="ZCOR_MODEL", metavar="NAME[@VERSION]", help="The risk model to use.")
]
ClusterOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Share the work among the workers of this Dask scheduler."),
]
UntilOption = Annotated[str | None, typer.Option(metavar="DATE", help="Read nothing after this day.")]
SinceOption = Annotated[
    str | None, typer.Option("--from", metavar="DATE", help="Screen nobody before this day.")
]
HeldOutOption = Annotated[
    bool, typer.Option("--held-out", help="Judge only the patients whom training holds out.")
]
FairnessOption = Annotated[
    str | None,
    typer.Option(metavar="A,B", help="Judge fairness by these: sex, age or attributes. Default: sex,age."),
]
OnsetsOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="The outcome, as a table of patient_id and onset_date, in place of codes."
    ),
]
ExcludeOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Leave out the patients in this table's patient_id column."),
]
