"""The ledger in PostgreSQL, which several servers can share."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from adjudge.errors import ConfigError, LedgerError, needs
from adjudge.ledger import database, schema
from adjudge.ledger.events import follow_clock
from adjudge.ledger.shelves import TableShelf, models

with needs("postgres"):
    import psycopg
    from psycopg.adapt import Buffer, Loader
    from psycopg.conninfo import conninfo_to_dict
    from psycopg.types.numeric import IntLoader
    from psycopg.types.string import StrDumperUnknown

CONNECTIONS = 10  # and as many again under load
WRITING, LEARNING = 1, 2  # advisory locks. postgres.sql takes the first too
_LOCK = "hashtext('adjudge ' || current_schema()), {}"
_BEGIN_WRITING = f"""BEGIN; SET LOCAL idle_in_transaction_session_timeout = '60s';
    SELECT pg_advisory_xact_lock({_LOCK.format(WRITING)});
    SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint"""
# So that a server that has vanished is noticed, by either end, in about half a minute.
_CONNECTION = {"connect_timeout": 5, "keepalives_idle": 15, "keepalives_interval": 5}
_CONNECTION |= {"keepalives_count": 3, "tcp_user_timeout": 30_000}
_SESSION = """SET lock_timeout = {}; SET default_transaction_isolation = 'read committed';
    SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'"""
# The locks are named after the current schema, so that has to be the ledger's on every server.
_OWN_SCHEMA = """SELECT set_config('search_path', relnamespace::regnamespace::text, false)
    FROM pg_class WHERE oid = to_regclass(%s)"""
_OLDER_READERS = """SELECT 1 FROM pg_stat_activity WHERE datname = current_database()
    AND pid <> pg_backend_pid() AND age(backend_xmin) > age(%s::xid)"""
# PostgreSQL's text cannot hold a NUL, so that is stored as a non-character and a 0.
_MARK = "\uffff"


class _TextOut(StrDumperUnknown):
    def dump(self, obj: str) -> bytes:
        return obj.replace(_MARK, f"{_MARK}1").replace("\0", f"{_MARK}0").encode()


class _TextIn(Loader):
    def load(self, data: Buffer) -> str:
        text = str(data, "utf-8")
        if _MARK in text:
            return text.replace(f"{_MARK}0", "\0").replace(f"{_MARK}1", _MARK)
        return text


class Postgres(database.Database):
    version_table = "adjudge_version"  # the database may hold another program's migrations
    begin_snapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    beyond_erasure = ("PostgreSQL's write-ahead log, and its replicas and backups.",)

    def __init__(self, url: str):
        try:
            given = conninfo_to_dict(url)
        except (psycopg.ProgrammingError, UnicodeError):  # whose message can quote the password
            raise ConfigError(
                "The ledger's URL is malformed. Write postgresql://USER:PASSWORD@HOST/DATABASE, "
                "with %40 for an @ in the password, %2F for a / and %25 for a %."
            ) from None
        # Part of the password may have been read as one of these, which messages show.
        if "@" in f"{given.get('host')}{given.get('port')}{given.get('dbname')}":
            raise ConfigError("In the ledger's password, write %40 for an @ and %2F for a /.")
        if not re.fullmatch(r"[\d,]*", str(given.get("port", ""))):
            raise ConfigError("The ledger's port is not a number. Write USER:PASSWORD@HOST:PORT.")
        self._learner = threading.Lock()
        options: dict[str, Any] = {"application_name": "adjudge", **_CONNECTION, **given}
        engine = sa.create_engine(
            "postgresql+psycopg://",
            creator=lambda: _connect(options | {"client_encoding": "utf8"}),
            isolation_level="AUTOCOMMIT",  # transactions are begun by hand, as with SQLite
            pool_size=CONNECTIONS,
            max_overflow=CONNECTIONS,
            pool_timeout=2 * database.LOCK_WAIT_SECONDS,
            pool_pre_ping=True,
            hide_parameters=True,  # they hold states
        )
        place = ":".join(str(given[part]) for part in ("host", "port") if part in given)
        super().__init__(engine, f"postgresql://{place}/{given.get('dbname', '')}")

    def _begin_writing(self, connection: sa.Connection) -> None:
        connection.begin()
        driver: Any = connection.connection.driver_connection
        try:
            cursor = driver.execute(_BEGIN_WRITING, prepare=False)  # one round trip
            follow_clock(cursor.set_result(-1).fetchone()[0])
        except psycopg.Error as error:
            if driver.broken:
                connection.invalidate()
            raise sa.exc.DBAPIError(None, None, error) from error

    def _explain(self, error: BaseException | None) -> str:
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return f"it is locked. {database.LOCKED}"
        return str(error).partition("\n")[0].rstrip(".") + "."  # the rest can quote a row

    def _migrate(self) -> None:
        with self.writing() as connection:
            if self._revision(connection):
                return self._alembic(connection)
            tables = [*schema.metadata.sorted_tables, models]
            inspector = sa.inspect(connection)
            if taken := [each.name for each in tables if inspector.has_table(each.name)]:
                raise LedgerError(
                    f"{self.name} has another program's table {taken[0]!r}. Give Adjudge a "
                    "database or a schema of its own."
                )
            if connection.exec_driver_sql("SHOW server_encoding").scalar() != "UTF8":
                raise LedgerError(f"Create the database {self.name} with the encoding UTF8.")
            schema.metadata.create_all(connection, tables, checkfirst=False)
            script = Path(__file__).with_suffix(".sql").read_text("utf-8")
            # Its functions keep this path, on which a caller's temporary tables come last.
            path = "format('%%I, pg_temp', current_schema())"
            connection.exec_driver_sql(f"SELECT set_config('search_path', {path}, true)")
            connection.exec_driver_sql(script, execution_options={"no_parameters": True})
            self._alembic(connection, only_stamp=True)

    @contextmanager
    def learning_lock(self) -> Iterator[None]:
        lock = _LOCK.format(LEARNING)
        # Threads queue without a connection, or they would take all that verdicts have.
        with self._learner, self.reading() as connection:
            connection.exec_driver_sql(
                f"BEGIN; SET LOCAL lock_timeout = 0; SET LOCAL statement_timeout = 0; "
                f"SELECT pg_advisory_lock({lock}); COMMIT"
            )
            try:
                yield
            finally:
                with suppress(sa.exc.DBAPIError):  # a lost connection has let go already
                    connection.exec_driver_sql(f"SELECT pg_advisory_unlock({lock})")

    def shelf(self, decision: str) -> TableShelf:
        return TableShelf(self, decision)

    @contextmanager
    def without_triggers(self, connection: sa.Connection) -> Iterator[None]:
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        for name in schema.metadata.tables:
            connection.exec_driver_sql(f"ALTER TABLE {name} DISABLE TRIGGER USER")
        yield
        for name in schema.metadata.tables:
            connection.exec_driver_sql(f"ALTER TABLE {name} ENABLE TRIGGER USER")
        connection.exec_driver_sql(
            "SELECT setval(pg_get_serial_sequence('events', 'seq'), max(seq)) FROM events"
        )
        connection.exec_driver_sql(f"ANALYZE {', '.join(schema.metadata.tables)}")

    def empty_log(self) -> bool:
        return True

    def rewrite(self) -> None:
        deadline = time.monotonic() + database.LOCK_WAIT_SECONDS
        with self._writer, self.reading() as connection:
            since = connection.exec_driver_sql("SELECT pg_current_xact_id()::xid").scalar()
            while connection.exec_driver_sql(_OLDER_READERS, (since,)).first():
                if time.monotonic() > deadline:
                    raise LedgerError("An open transaction can still read what was erased. End it.")
                time.sleep(0.05)
            connection.exec_driver_sql("VACUUM FULL contents, standing, replies, models")


def _connect(options: dict[str, Any]) -> "psycopg.Connection[Any]":
    try:
        connection = psycopg.connect(autocommit=True, **options)
    except UnicodeError:
        raise psycopg.OperationalError("that is not a host's name") from None
    connection.adapters.register_dumper(str, _TextOut)
    connection.adapters.register_loader("text", _TextIn)
    connection.adapters.register_loader("numeric", IntLoader)  # only ever sums of counts
    connection.execute(_SESSION.format(round(database.LOCK_WAIT_SECONDS * 1000)))
    connection.execute(_OWN_SCHEMA, [Postgres.version_table])
    return connection
