"""What a drill is given."""

from dataclasses import dataclass
from pathlib import Path

from tests.servers import Postgres, Server

MODEL = "default"


@dataclass(frozen=True)
class Site:
    folder: Path
    store: Path
    """The drill's own, with one risk model, `MODEL`."""
    postgres: Postgres

    def server(self, name: str, *arguments: str, **settings: object) -> Server:
        return Server(self.store, self.folder / name, *arguments, **settings)

    def databases(self) -> dict[str, str]:
        return {"SQLite": f"sqlite:///{self.folder}/zcor.sqlite", "PostgreSQL": self.postgres.new_database()}
