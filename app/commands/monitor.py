"""`zcor monitor`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import zcor
from zcor.app.commands.data import ColumnMapOption, Data, DateOrderOption, ScratchOption, SnomedMapOption
from zcor.app.commands.options import DEFAULT_STORE, ExcludeOption, OnsetsOption, StoreOption, UntilOption
from zcor.models.readers.options import ReadOptions


def monitor(
    outcomes: Annotated[str, typer.Option(metavar="DATA", help="The patients' records as they are now.")],
    output: Annotated[Path, typer.Option(metavar="DIR", help="Gets report.html and report.json.")],
    scores: Annotated[
        list[Path] | None, typer.Argument(metavar="SCORES...", help="Files from `zcor score`.")
    ] = None,
    audit: Annotated[
        bool,
        typer.Option("--audit", help="Read the audit in ZCOR_STATE or ZCOR_DATABASE_URL, with its cards."),
    ] = False,
    by: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Also judge by age, sex or these attributes.")
    ] = None,
    period: Annotated[
        Literal["month", "quarter", "year"] | None,
        typer.Option(help="Default: the shortest that gives at most 12."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME[@VERSION]", help="Judge only its scores.")
    ] = None,
    horizon: Annotated[int | None, typer.Option(metavar="YEARS", help="Judge only this horizon.")] = None,
    since: Annotated[
        str | None, typer.Option("--from", metavar="DATE", help="Judge no earlier score.")
    ] = None,
    until: UntilOption = None,
    onsets: OnsetsOption = None,
    exclude: ExcludeOption = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the rows behind the figures: .csv or .parquet.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="The outcome of versions that the store lacks.")
    ] = None,
    demo: Annotated[bool, typer.Option("--demo", help="The scores are the demo model's.")] = False,
    store: StoreOption = DEFAULT_STORE,
    date_order: DateOrderOption = None,
    column_map: ColumnMapOption = None,
    snomed_map: SnomedMapOption = None,
    scratch: ScratchOption = None,
) -> None:
    """Judge the scores that were issued by what happened since. Exits 1 if the model has failed."""
    from zcor.app.library.reports import check_folder, check_predictions_file

    check_folder(output)
    if predictions:
        check_predictions_file(predictions, Path(outcomes))
        if predictions.resolve() in [each.resolve() for each in scores or []]:
            raise zcor.InputError("--predictions would overwrite a score file: choose another")
    report = zcor.monitor(
        scores or [],
        outcomes=Data(outcomes, ReadOptions(None, date_order, column_map, snomed_map, scratch)),
        by=",".join(by or []),
        audit=audit,
        period=period,
        model=model,
        horizon=horizon,
        since=since,
        until=until,
        onsets=onsets,
        exclude=exclude,
        target=target,
        date_order=date_order,
        store=store,
        demo=demo,
    )
    typer.echo(f"Report: {report.save(output)}", err=True)
    if predictions:
        report.write_predictions(predictions)
    typer.echo(report.verdict)
    raise typer.Exit(int(report.failed))
