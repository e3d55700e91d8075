"""A database's tables as sheets. No message repeats the URL or the driver, lest it show a password."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from zcor.models.errors import InputError
from zcor.models.readers.tables.sheets import ROW

FETCH_ROWS = 100_000

_CAUSES = {
    "password": "it refused the user name or password",
    "permission denied": "this user may not read it",
    "does not exist": "the database, user or table does not exist",
    "refused": "nothing is listening at that address",
    "resolve": "its host name is unknown",
    "timeout": "it did not answer in time",
    "closed the connection": "it closed the connection",
    "not a database": "that file is no database",
}


class Database:
    def __init__(self, connection: sa.Connection, schema: str | None) -> None:
        self._connection, self._schema = connection, schema
        self._inspector = sa.inspect(connection)
        names = [*self._inspector.get_table_names(schema), *self._inspector.get_view_names(schema)]
        with suppress(NotImplementedError):  # SQLite has none.
            names += self._inspector.get_materialized_view_names(schema)
        self._names = {name.lower(): name for name in names}

    def sheet(self, name: str, only: Mapping[str, Sequence[str]]) -> "_Query | None":
        """`only` gives values of which a row must have one, so that the server can skip the others."""
        if name not in self._names:
            return None
        header = [column["name"] for column in self._inspector.get_columns(self._names[name], self._schema)]
        table = sa.table(self._names[name], *map(sa.column, header), schema=self._schema)
        columns = {column.name.lower(): column for column in table.columns}
        query = sa.select(table)
        if only and set(only) <= set(columns):
            query = query.where(
                sa.or_(*(sa.cast(columns[key], sa.String(20)).in_(only[key]) for key in only))
            )
        if name == "person" and "person_id" in columns:  # A table has no order of its own.
            query = query.order_by(columns["person_id"])
        return _Query(self._connection, query, f"table {name}", header)


class _Query:
    def __init__(
        self, connection: sa.Connection, query: sa.Select[Any], label: str, header: Sequence[str]
    ) -> None:
        self._connection, self._query = connection, query
        self.label, self.header = label, header

    def batches(self, places: Sequence[int]) -> Iterator[pl.DataFrame]:
        query = self._query.with_only_columns(*(self._query.selected_columns[place] for place in places))
        first = 1
        with self._connection.execute(query.execution_options(yield_per=FETCH_ROWS)) as result:
            for rows in result.partitions(FETCH_ROWS):
                columns = zip(places, zip(*rows, strict=True), strict=True)
                frame = pl.DataFrame([pl.Series(str(place), cells, strict=False) for place, cells in columns])
                yield frame.with_row_index(ROW, first)
                first += len(rows)


@contextmanager
def connected(address: str) -> Iterator[Database]:
    """`?schema=NAME` in the URL names the schema that holds the tables."""
    try:
        url = sa.make_url(address)
        schema = url.normalized_query.get("schema", (None,))[0]
        if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
            raise InputError("the SQLite file that the URL names does not exist")
        if url.drivername in ("postgresql", "postgres"):  # SQLAlchemy 2.0 would look for psycopg2.
            url = url.set(drivername="postgresql+psycopg")
        engine = sa.create_engine(url.difference_update_query(["schema"]), poolclass=sa.NullPool)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError("DATA is no SQLAlchemy URL, such as postgresql://user@host/database") from None
    except ImportError:
        raise InputError(
            "the database's driver is missing; for PostgreSQL, pip install 'zcor[postgres]'"
        ) from None
    if engine.name == "postgresql":  # One snapshot, so that the tables agree while a load is running.
        engine = engine.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
    try:
        with engine.connect() as connection:
            yield Database(connection, schema)
    except sa.exc.DBAPIError as error:
        said = str(error.orig).lower()
        cause = next((cause for sign, cause in _CAUSES.items() if sign in said), type(error.orig).__name__)
        raise InputError(f"the database cannot be read: {cause}") from None
