"""`zcor train`."""

import ctypes
import platform
from pathlib import Path
from typing import Annotated, Literal

import typer

import zcor
from zcor.app.commands.data import Data, takes_data
from zcor.app.commands.options import (
    DEFAULT_STORE,
    ClusterOption,
    ExcludeOption,
    FairnessOption,
    OnsetsOption,
    StoreOption,
    UntilOption,
)
from zcor.models.icd.sources import OWN_TABLES

_BUILT_IN = ", ".join(sorted(path.stem for path in (OWN_TABLES / "targets").glob("*.toml")))


@takes_data
def train(
    data: Data,
    name: Annotated[str | None, typer.Option(help="The model's name. Default: the target's.")] = None,
    target: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME|FILE.toml", help=f"Repeat it for several: {_BUILT_IN}. Default: dementia."
        ),
    ] = None,
    drugs: Annotated[
        bool, typer.Option("--drugs", help="A drug given for little else counts as the diagnosis.")
    ] = False,
    confirm_days: Annotated[
        int | None, typer.Option(metavar="DAYS", help="A case needs a second code at least this much later.")
    ] = None,
    horizons: Annotated[
        str | None, typer.Option(metavar="YEARS", help="How far ahead, from 0 to 10. Default: 1,5.")
    ] = None,
    recipe: Annotated[
        Literal["default", "paper"] | None, typer.Option(help="zcor's model, or the paper's.")
    ] = None,
    window_weeks: Annotated[int | None, typer.Option(help="Weeks read in detail. Default: 104.")] = None,
    until: UntilOption = None,
    onsets: OnsetsOption = None,
    exclude: ExcludeOption = None,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same model. Default: 0.")] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="These and further settings.")
    ] = None,
    by: FairnessOption = None,
    cluster: ClusterOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Train a risk model on DATA, and store it with its report.

    With several targets, each gets a model of its own.
    """
    _share_one_heap()
    trained = zcor.train(
        data,
        name,
        target=target or None,
        confirm_days=confirm_days,
        onsets=onsets,
        exclude=exclude,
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
    for model in trained if isinstance(trained, zcor.Panel) else [trained]:
        typer.echo(model.reference)


def _share_one_heap() -> None:
    """glibc gives each thread a heap that keeps what it frees, which adds a quarter to the memory."""
    if platform.libc_ver()[0] == "glibc":
        m_arena_max = -8
        ctypes.CDLL(None).mallopt(m_arena_max, 1)
