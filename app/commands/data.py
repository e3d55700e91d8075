"""The DATA argument, and the reading options of every command that takes it."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from zcor.app.library.data import Data as Data
from zcor.models.readers.options import DateOrder, ReadOptions, parse_names

DataArgument = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A folder of tables, claims, OMOP, MEDS or FHIR; a .json, .ndjson, .dat, .xlsx or SAS file; "
        "or the SQLAlchemy URL of an OMOP database.",
    ),
]
AsOfOption = Annotated[
    str | None,
    typer.Option(
        metavar="DATE|last",
        help="Read nothing after this day; 'last' is each patient's last diagnosis. "
        "Default: the as_of column, else today.",
    ),
]
DateOrderOption = Annotated[
    DateOrder | None, typer.Option(help="How to read dates such as 01/02/2020, if the column cannot tell.")
]
ColumnMapOption = Annotated[
    Path | None, typer.Option(metavar="FILE.toml", help="Which files and columns hold what.")
]
SnomedMapOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Your site's map from SNOMED CT to ICD.")
]
LabelsOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="MEDS labels: take each at its prediction time.")
]
KeepOption = Annotated[
    str | None,
    typer.Option(metavar="A,B", help="Carry these attributes of the patients to the results."),
]
ScratchOption = Annotated[
    Path | None,
    typer.Option(
        envvar="ZCOR_SCRATCH",
        metavar="DIR",
        help="Where a large input is staged; shared storage with --cluster. Default: the temporary folder.",
    ),
]


def _data(
    location: DataArgument,
    date_order: DateOrderOption = None,
    column_map: ColumnMapOption = None,
    snomed_map: SnomedMapOption = None,
    scratch: ScratchOption = None,
    labels: LabelsOption = None,
    keep: KeepOption = None,
) -> Data:
    return Data(
        location,
        ReadOptions(None, date_order, column_map, snomed_map, scratch, labels=labels, keep=parse_names(keep)),
    )


def takes_data(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the parameters of `_data` in place of the command's `data`, which receives the `Data`."""
    reading = signature(_data).parameters
    own = [each for each in signature(command).parameters.values() if each.name != "data"]
    shown = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in (*own, *reading.values())]

    @wraps(command)
    def run(**given: Any) -> None:
        command(data=_data(**{name: given.pop(name) for name in reading}), **given)

    run.__signature__ = Signature(shown)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in shown}
    return run
