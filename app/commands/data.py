"""The DATA argument, and the reading options of every command that takes it."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from zcor.models.readers.options import DateOrder, ReadOptions, parse_as_of

if TYPE_CHECKING:
    from zcor.models.readers.dataset import Dataset

DataArgument = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A folder of tables, claims, OMOP, MEDS or FHIR; a .json, .ndjson, .dat or .xlsx file; "
        "or the SQLAlchemy URL of an OMOP database.",
    ),
]
AsOfOption = Annotated[
    str | None,
    typer.Option(
        metavar="DATE|last",
        help="Read nothing after this day; 'last' is each patient's last diagnosis. "
        "Default: the as_of column, else the last date in the data.",
    ),
]
DateOrderOption = Annotated[
    DateOrder | None, typer.Option(help="How to read dates such as 01/02/2020, if the column cannot tell.")
]
ColumnMapOption = Annotated[
    Path | None, typer.Option(metavar="FILE.toml", help="Which files and columns hold what.")
]
SnomedMapOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Your site's map from SNOMED CT to ICD, for FHIR.")
]
ScratchOption = Annotated[
    Path | None,
    typer.Option(
        envvar="ZCOR_SCRATCH",
        metavar="DIR",
        help="Where a large input is staged; shared storage with --cluster. Default: the temporary folder.",
    ),
]


@dataclass(frozen=True, repr=False)  # A database's URL can hold a password.
class Data:
    """DATA, and how to read it."""

    location: DataArgument
    date_order: DateOrderOption = None
    column_map: ColumnMapOption = None
    snomed_map: SnomedMapOption = None
    scratch: ScratchOption = None

    @contextmanager
    def open(self, as_of: str | None = None, *, quiet: bool = False) -> Iterator["Dataset"]:
        """Read it with a progress bar, and say what was assumed and left out."""
        from zcor.app.commands.console import console, progress_bar
        from zcor.models.readers.dataset import open_dataset

        options = ReadOptions(
            parse_as_of(as_of), self.date_order, self.column_map, self.snomed_map, self.scratch
        )
        # By default `kill` skips every clean-up, which would leave staged patient data on the disk.
        previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            with open_dataset(self.location, options, progress_bar) as dataset:
                for remark in () if quiet else dataset.remarks:
                    console.print(remark)
                yield dataset
        finally:
            signal.signal(signal.SIGTERM, previous)


def takes_data(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `Data` in place of the command's first parameter, which receives them."""
    fields = signature(Data).parameters
    _, *own = signature(command).parameters.values()
    shown = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in (*own, *fields.values())]

    @wraps(command)
    def run(**given: Any) -> None:
        command(Data(**{name: given.pop(name) for name in fields}), **given)

    run.__signature__ = Signature(shown)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in shown}
    return run
