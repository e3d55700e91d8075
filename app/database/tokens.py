"""Single-use tokens, remembered in the database so that no worker accepts a replay."""

from datetime import UTC, datetime
from hashlib import sha256

from sqlalchemy import Engine
from sqlalchemy.exc import IntegrityError

from zcor.app.database.schema import spent_tokens


def first_use(database: Engine, key: str, expires: datetime) -> bool:
    digest = sha256(key.encode(errors="backslashreplace")).hexdigest()
    try:
        with database.begin() as connection:
            connection.execute(spent_tokens.insert().values(digest=digest, expires=expires))
    except IntegrityError:
        return False
    return True


def forget_expired_tokens(database: Engine) -> None:
    with database.begin() as connection:
        connection.execute(spent_tokens.delete().where(spent_tokens.c.expires < datetime.now(UTC)))
