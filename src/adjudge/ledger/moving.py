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


def _copy(source: sa.Connection, target: Database, into: sa.Connection) -> None:
    with target.without_triggers(into):
        for table in schema.metadata.sorted_tables:
            into.execute(table.delete())
            rows = source.execute(table.select().execution_options(yield_per=ROWS_AT_ONCE))
            for some in rows.mappings().partitions():
                insert_many(into, table, [dict(row) for row in some])


def _has_own_events(target: sa.Connection, source: sa.Connection) -> bool:
    """What an interrupted move left ends with an event of the source's, and can be replaced."""
    events = schema.events.c
    query = sa.select(events.seq, events.id)
    last = target.execute(query.order_by(events.seq.desc()).limit(1)).first()
    return last is not None and last != source.execute(query.where(events.seq == last.seq)).first()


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
        with target.writing() as into:
            if _has_own_events(into, connection):
                raise InvalidInput(f"{target.name} is in use as a ledger. Give an empty database.")
            _copy(connection, target, into)
            # Before the commit, so that no server finds a certificate without its model.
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
        with source.snapshot() as connection, closing(Sqlite(path)) as copy, copy.writing() as into:
            _copy(connection, copy, into)
    finally:
        with suppress(OSError):
            path.with_suffix(".lock").unlink()
