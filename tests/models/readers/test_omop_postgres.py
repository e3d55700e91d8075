import socket
import traceback

import polars as pl
import pytest
import sqlalchemy as sa

from tests.models.readers.reading import example_bodies, read
from tests.models.readers.writers import omop
from zcor.models.errors import InputError
from zcor.models.readers.omop import database

TYPES = {pl.Int64: sa.BigInteger, pl.Date: sa.Date, pl.String: sa.Text}


@pytest.fixture
def url(request):
    return sa.make_url(request.getfixturevalue("postgres_url"))


def upload(folder, url):
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    with engine.begin() as connection:
        connection.execute(sa.schema.CreateSchema("cdm"))
        for file in folder.glob("*.csv"):
            frame = pl.read_csv(file, infer_schema=False).with_columns(
                pl.col("^.*_date$").str.to_date(),
                pl.col("^(person_id|.*concept_id|.*_of_birth)$").cast(pl.Int64),
            )
            columns = (sa.Column(name, TYPES[dtype]) for name, dtype in frame.schema.items())
            table = sa.Table(file.stem.lower(), sa.MetaData(), *columns, schema="cdm")
            table.create(connection)
            connection.execute(table.insert(), frame.to_dicts())
    return url.update_query_dict({"schema": "cdm"}).render_as_string(hide_password=False)


def test_postgres_equals_the_files(url, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "FETCH_ROWS", 10)
    folder, _ = omop(example_bodies()[0] | {"patient_id": "1947"}, tmp_path)
    assert read(upload(folder, url)) == read(folder)
    with pytest.raises(InputError, match=r"no person table.*\?schema="):
        read(url.render_as_string(hide_password=False))


def test_materialized_views_and_a_url_without_a_driver(url, tmp_path):
    folder, _ = omop(example_bodies()[0] | {"patient_id": "1947"}, tmp_path)
    address = upload(folder, url)
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql("ALTER TABLE cdm.person RENAME TO people")
        connection.exec_driver_sql("CREATE MATERIALIZED VIEW cdm.person AS SELECT * FROM cdm.people")
    assert read(address.replace("+psycopg", "")) == read(folder)


def test_the_public_sample_from_postgres(url, reference_data):
    from_files = sorted(read(reference_data / "omop"), key=lambda patient: int(patient["id"]))
    assert read(upload(reference_data / "omop", url)) == from_files


def test_no_failure_shows_the_password(url):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = url.set(host="127.0.0.1", port=unused.getsockname()[1], query={})
        for wrong, cause in ((closed, "nothing is listening"), (url.set(username="nobody"), "user")):
            address = wrong.set(password="SECRET").render_as_string(hide_password=False)
            with pytest.raises(InputError, match=cause) as caught:
                read(address)
            assert "SECRET" not in "".join(traceback.format_exception(caught.value))
