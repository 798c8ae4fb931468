"""Opens a project's ledger, wherever that is."""

import re
from pathlib import Path

from adjudge.errors import ConfigError
from adjudge.ledger import moving
from adjudge.ledger.database import Database
from adjudge.ledger.sqlite import Sqlite

FILE = "ledger.db"


def open_postgres(url: str) -> Database:
    url = re.sub(r"^postgresql\+\w+:", "postgresql:", url)  # as SQLAlchemy's users write it
    if not url.startswith(("postgresql://", "postgres://")):
        raise ConfigError("The ledger's URL must start with postgresql://.")
    from adjudge.ledger.postgres import Postgres

    return Postgres(url)


def open_database(private: Path, url: str | None) -> Database:
    if not url:
        return Sqlite(private / FILE)
    database = open_postgres(url)
    if moving.is_left_behind(private / FILE, database):
        database.close()
        raise ConfigError(
            f"{database.name} is empty, and {private / FILE} is not. Run `adjudge ledger move`, "
            "or put that file aside to start afresh."
        )
    return database
