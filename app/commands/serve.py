"""`zcor serve`."""

from typing import Annotated

import typer

from zcor.app.commands.options import DEFAULT_STORE, DemoOption, ModelOption, StoreOption

DEFAULT_PORT = 8000


def _port(given: str | int) -> int:
    if "://" in str(given):  # Kubernetes sets ZCOR_PORT=tcp://… for a Service named zcor. It is no setting.
        return DEFAULT_PORT
    if not (str(given).isdecimal() and 0 < int(given) < 65536):
        raise typer.BadParameter("a port is a number from 1 to 65535")
    return int(given)


def serve(
    demo: DemoOption = False,
    host: Annotated[
        str, typer.Option(envvar="ZCOR_HOST", help="Any address but loopback needs an API key.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(envvar="ZCOR_PORT", parser=_port, metavar="PORT", help="To listen on.")
    ] = DEFAULT_PORT,
    workers: Annotated[
        int, typer.Option(envvar="ZCOR_WORKERS", min=1, max=256, help="Each uses one core.")
    ] = 1,
    check: Annotated[
        bool, typer.Option("--check", help="Only open the database and load the models, then exit.")
    ] = False,
    model: ModelOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Serve the models over HTTP."""
    from zcor.app.library.store import open_store

    demo_store = open_store(store, demo).roots[-1] if demo else None
    from zcor.app.api.server import run

    run(port, workers, check, host=host, store=store, demo_store=demo_store, model=model)
