"""Daily running totals, such as what each upstream has cost."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from adjudge.ledger.database import Database
from adjudge.ledger.events import now
from adjudge.ledger.schema import tallies

_ADD = sa.text(
    """INSERT INTO tallies (scope, name, day, amount) VALUES (:scope, :name, :day, :amount)
       ON CONFLICT (scope, name, day) DO UPDATE SET amount = tallies.amount + excluded.amount"""
)
_ON_DAY = sa.text("SELECT amount FROM tallies WHERE scope = :scope AND name = :name AND day = :day")


class Tallies:
    """Amounts ride on the next verdict's commit, so that counting costs no wait for the disk."""

    def __init__(self, database: Database):
        self._database = database
        self._lock = threading.Lock()
        self._unwritten: defaultdict[tuple[str, str, str], float] = defaultdict(float)

    def add(self, scope: str, **amounts: float) -> None:
        day = now()[:10]
        with self._lock:
            for name, amount in amounts.items():
                if amount:
                    self._unwritten[scope, name, day] += amount

    def today(self, scope: str, name: str) -> float:
        key = {"scope": scope, "name": name, "day": now()[:10]}
        with self._database.reading() as connection:
            written = connection.execute(_ON_DAY, key).scalar() or 0.0
        return written + self._unwritten.get((scope, name, key["day"]), 0.0)

    def totals(self, scope: str) -> defaultdict[str, float]:
        self.flush()
        query = sa.select(tallies.c.name, sa.func.sum(tallies.c.amount)).group_by(tallies.c.name)
        with self._database.reading() as connection:
            rows = connection.execute(query.where(tallies.c.scope == scope))
            return defaultdict(float, {row[0]: row[1] for row in rows})

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction that also writes what has been counted."""
        taken: dict[tuple[str, str, str], float] = {}
        try:
            with self._database.writing() as connection:
                yield connection
                with self._lock:
                    taken, self._unwritten = self._unwritten, defaultdict(float)
                if taken:
                    names = ("scope", "name", "day", "amount")
                    rows = [dict(zip(names, (*k, v), strict=True)) for k, v in taken.items()]
                    connection.execute(_ADD, rows)
        except BaseException:
            with self._lock:
                for key, amount in taken.items():
                    self._unwritten[key] += amount
            raise

    def flush(self) -> None:
        if self._unwritten:
            with self.writing():
                pass
