"""The ledger as a SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock

from adjudge.errors import LedgerError
from adjudge.ledger import database
from adjudge.ledger.shelves import FolderShelf


class Sqlite(database.Database):
    version_table = "alembic_version"
    begin_snapshot = "BEGIN"

    def __init__(self, path: Path):
        self._path = path
        engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(path)),
            connect_args={"timeout": database.LOCK_WAIT_SECONDS, "isolation_level": None},
            max_overflow=-1,
            hide_parameters=True,  # they hold states
        )
        sa.event.listen(engine, "connect", _configure)
        super().__init__(engine, str(path))

    def _begin_writing(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def _explain(self, error: BaseException | None) -> str:
        hint = f" {database.LOCKED}" if "locked" in str(error) else ""
        return f"{str(error).rstrip('.')}.{hint}"

    def _migrate(self) -> None:
        with FileLock(self._path.with_suffix(".lock")):
            with self.reading() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            with self.writing() as connection:
                self._alembic(connection)

    def learning_lock(self) -> FileLock:
        return FileLock(self._path.with_name("learning.lock"))

    def shelf(self, decision: str) -> FolderShelf:
        return FolderShelf(self._path.with_name("models") / decision)

    @contextmanager
    def without_triggers(self, connection: sa.Connection) -> Iterator[None]:
        query = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger'"
        triggers = connection.exec_driver_sql(query).all()
        for name, _ in triggers:
            connection.exec_driver_sql(f"DROP TRIGGER {name}")
        yield
        for _, definition in triggers:
            connection.exec_driver_sql(definition)

    def empty_log(self) -> bool:
        with self.reading() as connection:
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()

    def rewrite(self) -> None:
        with self._writer, self.reading() as connection:
            connection.exec_driver_sql("VACUUM")

    def check(self) -> None:
        super().check()
        with self.reading() as connection:
            found = connection.exec_driver_sql("PRAGMA quick_check(1)").scalar()
        if found != "ok":
            raise LedgerError(f"{self.name} is damaged ({found}). Restore it from a backup.")

    def copy_to(self, path: Path) -> None:
        with self.reading() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(path),))
        with closing(sqlite3.connect(path)) as copy:
            copy.execute("PRAGMA journal_mode = WAL")


def _configure(connection: Any, _: Any) -> None:
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA secure_delete = ON")
