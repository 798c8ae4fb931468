"""Opens the ledger's database, migrates it, and gives out transactions."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock

from adjudge.errors import LedgerError
from adjudge.ledger.schema import REVISION

LOCK_WAIT_SECONDS = 5
_MIGRATING = threading.Lock()  # Alembic keeps its connection in a global


class Database:
    def __init__(self, path: Path):
        self._path = path
        self._engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(path)),
            connect_args={"timeout": LOCK_WAIT_SECONDS, "isolation_level": None},
            max_overflow=-1,
            hide_parameters=True,  # they hold states
        )
        sa.event.listen(self._engine, "connect", _configure)
        # Threads queue here, which is quicker than SQLite's sleeping between tries.
        self._writer = threading.Lock()
        if self._revision() != REVISION:
            with _MIGRATING, FileLock(path.with_suffix(".lock")):
                self._migrate()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            raise LedgerError(f"Cannot use the ledger {self._path}: {error.orig}.") from error

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction that holds the write lock from the start, and is on disk at the end."""
        with self._writer, self.reading() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def close(self) -> None:
        self._engine.dispose()

    def _revision(self) -> str | None:
        with self.reading() as connection:
            if not sa.inspect(connection).has_table("alembic_version"):
                return None
            return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()

    def _migrate(self) -> None:
        from alembic import command  # slow to import, and needed once per release
        from alembic.config import Config

        if (found := self._revision() or "") > REVISION:
            raise LedgerError(
                f"The ledger {self._path} has format {found}, from a newer Adjudge: upgrade."
            )
        with self.reading() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with self.writing() as connection:
            config = Config(attributes={"connection": connection})
            scripts = str(Path(__file__).with_name("migrations"))
            config.set_main_option("script_location", scripts.replace("%", "%%"))
            command.upgrade(config, "head")


def _configure(connection: Any, _: Any) -> None:
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA secure_delete = ON")
