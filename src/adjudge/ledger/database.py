"""Opens the ledger's database, migrates it, and gives out transactions."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock

from adjudge.errors import LedgerError
from adjudge.ledger.schema import REVISION

LOCK_WAIT_SECONDS = 5
_LOCKED = " Another program is writing to it: in an SQL editor, commit or roll back."
_MIGRATING = threading.Lock()  # Alembic keeps its connection in a global


class Database:
    def __init__(self, path: Path):
        self._path = path
        self.after_commit: Callable[[], None] = lambda: None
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
            hint = _LOCKED if "locked" in str(error.orig) else ""
            raise LedgerError(f"Cannot use the ledger {self._path}: {error.orig}.{hint}") from error

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Reads that all see the same moment. They hold up no writer."""
        with self.reading() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction that holds the write lock from the start, and is on disk at the end."""
        if not self._writer.acquire(timeout=2 * LOCK_WAIT_SECONDS):
            raise LedgerError(f"Cannot use the ledger {self._path}: it is locked.{_LOCKED}")
        try:
            with self.reading() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
                connection.commit()
        finally:
            self._writer.release()
        self.after_commit()

    def empty_log(self) -> bool:
        """The write-ahead log keeps old pages. False if a reader still needs them."""
        with self.reading() as connection:
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()

    def rewrite(self) -> None:
        """Leaves no free page or gap in which deleted text could linger."""
        with self._writer, self.reading() as connection:
            connection.exec_driver_sql("VACUUM")

    def copy_to(self, path: Path) -> None:
        with self.reading() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(path),))
        with closing(sqlite3.connect(path)) as copy:
            copy.execute("PRAGMA journal_mode = WAL")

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
