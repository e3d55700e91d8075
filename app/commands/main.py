"""The command tree, and the one place where an error becomes an exit status."""

import gc
import logging
import signal
import sys
from typing import Annotated

import typer

from zcor.app.commands.check import check
from zcor.app.commands.evaluate import evaluate
from zcor.app.commands.keys import keys
from zcor.app.commands.models import models
from zcor.app.commands.monitor import monitor
from zcor.app.commands.notes import notes
from zcor.app.commands.predictability import predictability
from zcor.app.commands.score import score
from zcor.app.commands.serve import serve
from zcor.app.commands.simulate import simulate
from zcor.app.commands.train import train
from zcor.app.commands.worklist import worklist
from zcor.models.errors import ZcorError

# Imports make many objects and free few. It is set here since the service's workers do not call `main`.
gc.set_threshold(50_000)

cli = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # Its tracebacks can show local variables, and so patient data.
)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # Looked up each time, since a progress bar replaces it.


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"zcor {version('zcor')}")
        raise typer.Exit


@cli.callback()
def zcor(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the release and exit."),
    ] = False,
) -> None:
    """Dementia risk, years ahead, from the diagnosis codes a clinic already has."""
    log = logging.getLogger("zcor.library")
    log.handlers = [_Messages()]
    log.setLevel(logging.INFO)


cli.command()(check)
cli.command()(train)
cli.command()(evaluate)
cli.command()(score)
cli.command()(serve)
cli.command()(worklist)
cli.command()(monitor)
cli.command()(predictability)
cli.command()(simulate)
cli.add_typer(notes, name="notes")
cli.add_typer(models, name="models")
cli.add_typer(keys, name="keys")


def main() -> None:
    # By default these skip every clean-up, which would leave staged patient data on the disk.
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) != signal.SIG_IGN:  # As under nohup.
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        cli()
    except (ZcorError, OSError) as error:
        print(f"error: {error.for_command if isinstance(error, ZcorError) else error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # Collecting Numba's objects on the way out would take a fifth of a short run.
