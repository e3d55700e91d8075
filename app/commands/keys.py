"""`zcor keys`: API keys, in the database that `ZCOR_DATABASE_URL` or `ZCOR_STATE` selects."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from sqlalchemy import Engine

keys = typer.Typer(no_args_is_help=True, help="Make, list and revoke API keys.")


def _database() -> "Engine":
    from zcor.app.database.engine import open_database
    from zcor.app.settings import load_settings

    return open_database(load_settings())


def _let_services_notice() -> None:
    from zcor.app.database.keys import REFRESH_SECONDS

    time.sleep(2 * REFRESH_SECONDS)


@keys.command()
def create(
    name: Annotated[str, typer.Argument(help="The caller, as the audit will name it.")],
    auditor: Annotated[bool, typer.Option("--auditor", help="Let it read every caller's records.")] = False,
) -> None:
    """Print a new key. It is stored hashed, and so is shown only now."""
    from zcor.app.database.keys import KEYED_MARKER, create_key
    from zcor.app.settings import load_settings

    token = create_key(_database(), name, auditor)
    (load_settings().state / KEYED_MARKER).touch(0o600)
    _let_services_notice()
    print(token)


@keys.command("list")
def list_all() -> None:
    """Every key's id, caller and role."""
    from zcor.app.commands.columns import print_columns
    from zcor.app.database.keys import list_keys

    rows = [
        (
            key["id"],
            key["name"],
            "auditor" if key["auditor"] else "caller",
            *(f"{moment:%Y-%m-%dT%H:%MZ}" if moment else "" for moment in (key["created"], key["revoked"])),
        )
        for key in list_keys(_database())
    ]
    print_columns(("ID", "NAME", "ROLE", "CREATED", "REVOKED"), rows)


@keys.command()
def revoke(key: Annotated[str, typer.Argument(metavar="ID|NAME")]) -> None:
    """Revoke one key by its id, or all the keys of a name."""
    from zcor.app.database.keys import revoke_keys

    count = revoke_keys(_database(), key)
    _let_services_notice()
    print(f"Revoked {count} {'key' if count == 1 else 'keys'}.")
