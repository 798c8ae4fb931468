"""Copies a whole ledger from one kind of database to the other."""

from contextlib import closing, suppress
from pathlib import Path

import sqlalchemy as sa

from adjudge.errors import InvalidInput, LedgerError
from adjudge.ledger import chain, schema
from adjudge.ledger.database import Database
from adjudge.ledger.events import insert_many
from adjudge.ledger.sqlite import Sqlite
from adjudge.reports import Verification

ROWS_AT_ONCE = 1000
_CLOSE = """CREATE TRIGGER moved BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT,
    'it has moved to PostgreSQL. Set `ledger` in adjudge.yaml, or ADJUDGE_LEDGER'); END"""


def _copy(source: sa.Connection, target: Database) -> None:
    with target.writing() as connection:
        if _has_events(connection):
            raise InvalidInput(f"{target.name} is in use as a ledger. Give an empty database.")
        with target.without_triggers(connection):
            for table in schema.metadata.sorted_tables:
                connection.execute(table.delete())
                rows = source.execute(table.select().execution_options(yield_per=ROWS_AT_ONCE))
                for some in rows.mappings().partitions():
                    insert_many(connection, table, [dict(row) for row in some])


def _has_events(connection: sa.Connection) -> bool:
    return connection.execute(sa.select(schema.events.c.seq).limit(1)).first() is not None


def _has_moved(connection: sa.Connection) -> bool:
    query = "SELECT 1 FROM sqlite_master WHERE type = 'trigger' AND name = 'moved'"
    return connection.exec_driver_sql(query).first() is not None


def is_left_behind(file: Path, target: Database) -> bool:
    """Starting afresh in an empty database would hide what this file holds."""
    with target.reading() as connection:
        if not file.exists() or _has_events(connection):
            return False
    with closing(Sqlite(file)) as source, source.reading() as connection:
        return _has_events(connection) and not _has_moved(connection)


def move(source: Sqlite, target: Database) -> Verification:
    """The file stays, readable, but takes no more events: a server still on it must not fork."""
    chain.seal(source)
    if problem := chain.verify(source).problem:
        raise LedgerError(f"{source.name} was not moved, as it does not verify. {problem}")
    with source.learning_lock(), source.writing() as connection:
        if _has_moved(connection):
            raise InvalidInput(f"{source.name} has been moved already.")
        _copy(connection, target)
        for decision in connection.scalars(sa.select(schema.learning.c.decision)).all():
            shelf = source.shelf(decision)
            for name in shelf.names():
                target.shelf(decision).put(name, shelf.get(name) or b"")
        found = chain.verify(target, chain.head_of(connection))
        if not found.ok:
            raise LedgerError(f"The copy in {target.name} does not verify. {found.problem}")
        connection.exec_driver_sql(_CLOSE)
    return found


def back_up(source: Database, path: Path) -> None:
    """Always as a SQLite file, which opens anywhere and which `move` can restore."""
    if isinstance(source, Sqlite):
        return source.copy_to(path)
    try:
        with source.snapshot() as connection, closing(Sqlite(path)) as copy:
            _copy(connection, copy)
    finally:
        with suppress(OSError):
            path.with_suffix(".lock").unlink()
