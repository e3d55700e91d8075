"""`zcor train`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import zcor
from zcor.app.commands.data import Data, takes_data
from zcor.app.commands.options import DEFAULT_STORE, ClusterOption, FairnessOption, StoreOption, UntilOption


@takes_data
def train(
    data: Data,
    name: Annotated[str | None, typer.Option(help="The model's name. Default: the target's.")] = None,
    target: Annotated[
        str | None,
        typer.Option(help="dementia (the default), adrd, adrd-paper, adrd-expanded, mci or FILE.toml."),
    ] = None,
    drugs: Annotated[bool, typer.Option("--drugs", help="A dementia drug counts as the diagnosis.")] = False,
    horizons: Annotated[
        str | None, typer.Option(metavar="YEARS", help="From 0 to 10, with commas. Default: 1,5.")
    ] = None,
    recipe: Annotated[Literal["default", "paper"] | None, typer.Option(help="Which model to fit.")] = None,
    window_weeks: Annotated[int | None, typer.Option(help="The inference window. Default: 104.")] = None,
    until: UntilOption = None,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same model. Default: 0.")] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="These and further settings.")
    ] = None,
    by: FairnessOption = None,
    cluster: ClusterOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Train a risk model on DATA, and store it with its report."""
    model = zcor.train(
        data,
        name,
        target=target,
        drugs=drugs or None,
        horizons=None if horizons is None else horizons.split(","),
        recipe=recipe,
        window_weeks=window_weeks,
        until=until,
        seed=seed,
        by=by,
        config=config,
        store=store,
        cluster=cluster,
    )
    typer.echo(model.reference)
