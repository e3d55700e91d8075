"""`zcor worklist`."""

from pathlib import Path
from typing import Annotated

import typer

import zcor
from zcor.app.commands.data import DateOrderOption


def worklist(
    scores: Annotated[Path, typer.Argument(metavar="SCORES", help="A file from `zcor score`.")],
    output: Annotated[Path, typer.Option(metavar="FILE", help="Ends in .csv, .xlsx or .html.")],
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A list for each value of this column, from --keep.")
    ] = None,
    top: Annotated[int | None, typer.Option(min=1, metavar="N", help="At most this many in a list.")] = None,
    previous: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="An earlier list or score file: mark who is new. Repeatable."),
    ] = None,
    skip: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A table of patients to leave out. Repeatable.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME[@VERSION]", help="Whose scores, if the file has several.")
    ] = None,
    horizon: Annotated[
        int | None, typer.Option(metavar="YEARS", help="Of the flag and the ranking. Default: the first.")
    ] = None,
    date_order: DateOrderOption = None,
) -> None:
    """List each doctor's flagged patients, highest score first."""
    from zcor.training.programme.sheets import writer_for

    writer_for(output)
    previous, skip = previous or [], skip or []
    if output.exists() and any(
        each.exists() and output.samefile(each) for each in (scores, *previous, *skip)
    ):
        raise zcor.InputError("--output would overwrite a file that the list is made from: choose another")
    listed = zcor.worklist(
        scores,
        by=by,
        top=top,
        previous=previous,
        skip=skip,
        model=model,
        horizon=horizon,
        date_order=date_order,
    )
    typer.echo(f"Wrote {len(listed.patients):,} patients to {listed.save(output)}", err=True)
