"""`zcor train`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from zcor.app.commands.data import Data, takes_data
from zcor.app.commands.options import DEFAULT_STORE, ClusterOption, StoreOption


@takes_data
def train(
    data: Data,
    name: Annotated[str, typer.Option(help="The model's name in the store.")],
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
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same model. Default: 0.")] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="These and further settings.")
    ] = None,
    cluster: ClusterOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Train a risk model on DATA, and store it with its report."""
    from zcor.app.commands.console import console, progress_bar
    from zcor.app.commands.promotion import advise_promotion
    from zcor.models.store.artifact import REPORT
    from zcor.models.store.store import Store
    from zcor.training.risk.settings import read_settings
    from zcor.training.risk.train import train as train_model

    settings = read_settings(
        config,
        target=target,
        drugs=drugs or None,
        horizons=None if horizons is None else horizons.split(","),
        recipe=recipe,
        window_weeks=window_weeks,
        seed=seed,
    )
    models = Store(store)
    models.check_name(name, "risk")
    with data.open() as dataset:
        artifact, summary = train_model(dataset, models, name, settings, progress_bar, cluster)

    for line in summary:
        console.print(line)
    console.print(f"Report: {artifact.folder / REPORT}")
    advise_promotion(models, artifact)
    typer.echo(artifact.reference)
