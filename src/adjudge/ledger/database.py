"""Transactions on the ledger's database. One writer at a time, whatever the kind."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import ClassVar

import sqlalchemy as sa

from adjudge.errors import LedgerError
from adjudge.ledger.schema import REVISION, unsealed
from adjudge.ledger.shelves import Shelf

LOCK_WAIT_SECONDS = 5
LOCKED = "Another program is writing to it: in an SQL editor, commit or roll back."
_MIGRATING = threading.Lock()  # Alembic keeps its connection in a global


class Database(ABC):
    version_table: ClassVar[str]
    begin_snapshot: ClassVar[str]
    beyond_erasure: ClassVar[tuple[str, ...]] = ()

    def __init__(self, engine: sa.Engine, name: str):
        self.name = name  # for messages, so with no password
        self.after_commit: Callable[[], None] = lambda: None
        self._engine = engine
        # Threads queue here, which is quicker than waiting in the database.
        self._writer = threading.Lock()
        try:
            with self.reading() as connection:
                found = self._revision(connection)
            if found > REVISION:
                raise LedgerError(
                    f"The ledger {name} has format {found}, from a newer Adjudge: upgrade."
                )
            if found != REVISION:
                with _MIGRATING:
                    self._migrate()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            cause = self._explain(error.orig)
            raise LedgerError(f"Cannot use the ledger {self.name}: {cause}") from error
        except sa.exc.TimeoutError:
            raise LedgerError(f"Every connection to the ledger {self.name} is busy.") from None

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Reads that all see the same moment, and can stream. They hold up no writer."""
        with self.reading() as connection:
            connection.exec_driver_sql(self.begin_snapshot)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction that holds the write lock from the start, and is on disk at the end."""
        if not self._writer.acquire(timeout=2 * LOCK_WAIT_SECONDS):
            raise LedgerError(f"Cannot use the ledger {self.name}: it is locked. {LOCKED}")
        try:
            with self.reading() as connection:
                self._begin_writing(connection)
                yield connection
                connection.commit()
        finally:
            self._writer.release()
        self.after_commit()

    def close(self) -> None:
        self._engine.dispose()

    def _revision(self, connection: sa.Connection) -> str:
        if not sa.inspect(connection).has_table(self.version_table):
            return ""
        query = f"SELECT version_num FROM {self.version_table}"
        return connection.exec_driver_sql(query).scalar() or ""

    def _alembic(self, connection: sa.Connection, *, only_stamp: bool = False) -> None:
        from alembic import command  # slow to import, and needed once per release
        from alembic.config import Config

        config = Config(attributes={"connection": connection, "version_table": self.version_table})
        scripts = str(Path(__file__).with_name("migrations"))
        config.set_main_option("script_location", scripts.replace("%", "%%"))
        (command.stamp if only_stamp else command.upgrade)(config, "head")

    @abstractmethod
    def _begin_writing(self, connection: sa.Connection) -> None: ...

    @abstractmethod
    def _explain(self, error: BaseException | None) -> str: ...

    @abstractmethod
    def _migrate(self) -> None: ...

    @abstractmethod
    def learning_lock(self) -> AbstractContextManager[object]:
        """Held by one fit at a time, of all the processes that share the ledger."""

    @abstractmethod
    def shelf(self, decision: str) -> Shelf:
        """Where a decision's learned models are kept."""

    @abstractmethod
    def without_triggers(self, connection: sa.Connection) -> AbstractContextManager[None]:
        """For copying in rows that already hold everything that triggers would add."""

    @abstractmethod
    def empty_log(self) -> bool:
        """A log can keep deleted text. False if a reader still needs that text."""

    @abstractmethod
    def rewrite(self) -> None:
        """Leaves no free page or gap in which deleted text could linger."""

    def check(self) -> None:
        """Raises unless it is sound and writable."""
        with self.writing() as connection:
            # A replica, or a role that may only read, can still take the lock.
            connection.execute(unsealed.delete().where(sa.false()))
