from typer.testing import CliRunner

from zcor.app.commands.main import cli


def invoke(*arguments):
    """Run `zcor` in this process, where its errors are raised and not turned into an exit status."""
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
